"""The check of every command that needs more than serving does."""

from importlib.util import find_spec


def require(module: str, remedy: str = 'pip install ".[lab]"') -> None:
    from inkveil.errors import NotFound

    if find_spec(module) is None:
        raise NotFound("not_installed", f"this command needs {module}; in the checkout, run {remedy}")
