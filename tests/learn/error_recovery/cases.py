"""Errors of several toolchains, and short ways to learn a recovery and ask for it."""

from tests.runs import run, sh

JEST = "Tests:       12 passed, 12 total"
STALE = "Error: schema of the local database is out of date"
NO_URL = "Error: API_URL is not set"
GRADLE = (
    "FAILURE: Build failed with an exception.\n\n* What went wrong:\n"
    "Could not determine the dependencies of task ':app:compileDebugJavaWithJavac'.\n> {}\n\nBUILD FAILED in 1s"
)
NO_SDK = "SDK location not found. Define a valid SDK location with an ANDROID_HOME environment variable."


def answer(memory, error, *steps, ask=None, **more):
    """What is recalled after a run with these steps."""
    memory.learn(run(*steps, **more))
    return memory.recall(error=ask or error).text


def retried(memory, command, error, *between, then=None, output=JEST, code=1, ask=None):
    middle = [sh(step) if isinstance(step, str) else step for step in between]
    return answer(memory, error, sh(command, error, code), *middle, sh(then or command, output), ask=ask)


def contents(memory, kind):
    return " ".join(record.content for record in memory.records.list(kinds=[kind]))
