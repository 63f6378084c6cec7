"""The libraries that only some uses need."""

from collections.abc import Iterator
from contextlib import contextmanager

from hardwon.core.errors import UsageError


@contextmanager
def requiring_extra(extra: str, purpose: str) -> Iterator[None]:
    """Around an import."""
    try:
        yield
    except ModuleNotFoundError as error:
        python = " on Python 3.12 or later" if extra == "harbor" else ""
        raise UsageError(f"{purpose} needs {error.name}. Install the extra `hardwon[{extra}]`{python}.") from error
