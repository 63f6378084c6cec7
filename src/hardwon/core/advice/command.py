"""A command's advice: how a project is tested, built, linted or formatted, and what not to try."""

from collections.abc import Iterable
from dataclasses import dataclass

from hardwon.core.advice import Counts, count_name, runs, worked_in


@dataclass(frozen=True, slots=True)
class WorkingCommand:
    form: str
    """A command, with placeholders such as `<test file>`."""
    setup: str = ""
    """A command that often had to be run first."""


@dataclass(frozen=True, slots=True)
class FailingCommand:
    form: str
    error: str


@dataclass(frozen=True, slots=True, kw_only=True)
class CommandAdvice:
    purpose: str
    """A verb: test, build, lint or format."""
    ways: tuple[WorkingCommand, ...]
    """One working command for each toolchain or folder, the most used first."""
    avoid: tuple[FailingCommand, ...] = ()

    def text(self, counts: Counts) -> str:
        first, *others = (_describe_command(way, counts) for way in self.ways)
        sentences = [f"{self.purpose.capitalize()} with {first}", *(f"Also {way}" for way in others)]
        for wrong in self.avoid:
            failed = runs(counts.get(count_name("failed", wrong.form), 1))
            sentences.append(f"Avoid `{wrong.form}`: it failed in {failed} (`{wrong.error}`).")
        return " ".join(sentences)

    def rule(self) -> str:
        ways = " and ".join(f"`{way.form}`" for way in self.ways)
        return " ".join(
            (f"{self.purpose.capitalize()} with {ways}.", *(f"Avoid `{failing.form}`." for failing in self.avoid))
        )

    def quotes(self) -> Iterable[str]:
        pairs = [
            *((way.form, way.setup) for way in self.ways),
            *((failing.form, failing.error) for failing in self.avoid),
        ]
        return [text for pair in pairs for text in pair if text]


def _describe_command(way: WorkingCommand, counts: Counts) -> str:
    needed = f"; {counts.get(count_name('setup', way.form), 'some')} first needed `{way.setup}`" if way.setup else ""
    return f"`{way.form}` ({worked_in(counts, way.form)}{needed})."
