"""Report a missing optional dependency, with the extra that installs it."""

from collections.abc import Iterator
from contextlib import contextmanager

from hardwon.core.errors import UsageError


@contextmanager
def requiring_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import within the block into a UsageError that names the extra to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        python = " on Python 3.12 or later" if extra == "harbor" else ""
        raise UsageError(f"{purpose} needs {error.name}. Install the extra `hardwon[{extra}]`{python}.") from error
