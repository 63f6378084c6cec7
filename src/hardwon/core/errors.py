"""Every error that hardwon raises on purpose. Each message names the cause and what to do next.

HardwonError
├── UsageError      an argument or a setting is wrong
├── NotFoundError   no such record or run, as far as the caller may see
├── AccessError     the caller may not do this
│   └── TokenError  the token is missing, unknown, expired or revoked
├── RefusedError    the action would do harm, or is not valid in the current state
├── LogError        a log, a result file, a document or an export cannot be read
├── StoreError      the store cannot be opened, read or written
├── ServerError     the team's server cannot be reached, or cannot answer now
├── SandboxError    a sandbox cannot be made, or a file cannot be copied in or out
└── ModelError      a model cannot be fetched or run
    └── BudgetError the next call would spend more than is allowed

A few narrower subclasses are defined next to the only code that needs them.
"""


class HardwonError(Exception):
    """The root of hardwon's errors."""


class UsageError(HardwonError, ValueError):
    """An argument or a setting is wrong."""


class NotFoundError(HardwonError, LookupError):
    """There is no such record or run, as far as the caller may see."""


class AccessError(HardwonError):
    """The caller may not do this."""


class TokenError(AccessError):
    """The token is missing, unknown, expired or revoked."""


class RefusedError(HardwonError):
    """The action would do harm, or is not valid in the current state."""


class LogError(HardwonError):
    """A log, a result file, a document or an export cannot be read."""


class StoreError(HardwonError):
    """The store cannot be opened, read or written."""


class ServerError(HardwonError):
    """The team's server cannot be reached, or cannot answer now."""


class SandboxError(HardwonError):
    """A sandbox cannot be made, or a file cannot be copied in or out."""


class ModelError(HardwonError):
    """A model cannot be fetched or run."""


class BudgetError(ModelError):
    """The next call to a model would spend more than is allowed."""


def describe_without_message(error: BaseException) -> str:
    """Return an exception's type and location, without its message.

    This is for files that `forget` does not erase from, since a message could quote anything.
    """
    import traceback

    frames = traceback.extract_tb(error.__traceback__)[-1:]
    return type(error).__name__ + "".join(f" in {each.name}, line {each.lineno} of {each.filename}" for each in frames)
