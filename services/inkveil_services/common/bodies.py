"""Request bodies, read within a limit and parsed off the event loop."""

import zlib
from typing import Annotated, Any

from fastapi import Depends, Request
from pydantic import BaseModel

from inkveil.errors import BadInput
from inkveil.sdk.requests import MAX_BODY_BYTES
from inkveil_services.common.http import body_too_large, read_body

GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


async def _body(request: Request) -> bytes:
    body = await read_body(request, MAX_BODY_BYTES)
    if request.headers.get("content-encoding", "identity") == "identity":
        return body
    try:
        body = zlib.decompressobj(GZIP_OR_ZLIB).decompress(body, MAX_BODY_BYTES + 1)
    except zlib.error:
        raise BadInput("invalid_request", "the body is not compressed with gzip or deflate") from None
    if len(body) > MAX_BODY_BYTES:
        raise body_too_large(MAX_BODY_BYTES)
    return body


Body = Annotated[bytes, Depends(_body)]


def documented(kind: type[BaseModel]) -> dict[str, Any]:
    """The OpenAPI entry of a body that its route parses itself."""
    schema = kind.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inlined(definitions[node["$ref"].rpartition("/")[2]])
        return {key: inlined(value) for key, value in node.items()}

    return {"requestBody": {"required": True, "content": {"application/json": {"schema": inlined(schema)}}}}
