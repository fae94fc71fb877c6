"""The one rule for names: of models, galleries, subjects, keys and tenants."""

import re
from typing import Annotated

from pydantic import AfterValidator

from inkveil.errors import BadInput

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+-]{0,127}")
_RULE = "must be 1 to 128 of A-Z a-z 0-9 . _ @ + -, starting with a letter or digit"


def _valid(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(f"a name {_RULE}")
    return name


Name = Annotated[str, AfterValidator(_valid)]


def check_name(name: str, what: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadInput("invalid_name", f"the name of a {what} {_RULE}")
    return name
