"""What the recall benchmarks store and ask: one large project, made from Django's real issues and files."""

import random
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from hardwon import Run, Step
from hardwon.lab.retrieval_set import RetrievalSet

PASSED = "===== 3 passed in 0.1s ====="
# A project grows as it is worked on: after so many runs it has another package of the size of Django.
RUNS_PER_PACKAGE = 400
SHARE_WITH_ERROR = 0.3
SOURCES = "sources"
SENTENCE = re.compile(r"(?:^|(?<=[.?] ))[A-Z][^\n\t]{25,160}?[a-z)][.?](?= |$)", re.MULTILINE)


class Workload:
    """The issues of the test split are the queries, and nothing of them is stored."""

    def __init__(self, data: Path) -> None:
        self._set = RetrievalSet.read(data / "eval" / "code-django")
        self._sentences = sorted({found for task in self._set.past for found in SENTENCE.findall(task.question)})
        self._files = sorted(path for path, text in self._set.texts.items() if "\n" in text.strip())
        self.issues = [task.question for task in self._set.test]
        self.titles = [title(issue) for issue in self.issues]

    def runs(self, root: Path) -> Iterator[Run]:
        """Without end. Each run's files are written into the checkout."""
        return (self._run(number, root) for number in count())

    def notes(self) -> Iterator[str]:
        """Without end: the issues' sentences, each said of some file."""
        lot = random.Random(0)
        while True:
            module = lot.choice(self._files).removesuffix(".py").replace("/", ".")
            yield f"{module}: {lot.choice(self._sentences)}"

    def _run(self, number: int, root: Path) -> Run:
        """The real issues come first. Later ones are a real title with sentences drawn from all of them."""
        lot, package = random.Random(number), number // RUNS_PER_PACKAGE
        real = self._set.past[number % len(self._set.past)]
        sentences = lot.sample(self._sentences, lot.randint(1, 5))
        task = real.question if number < len(self._set.past) else f"{title(real.question)}\n{' '.join(sentences)}"
        read, changed = lot.sample(self._files, 2), [*real.gold[:2], *lot.sample(self._files, 1)]
        steps = []
        for file in (*read, *changed):
            path = f"{SOURCES}/{file.replace('django', word(package), 1) if package else file}"
            text = "".join(f"def {name}():\n    pass\n" for name in re.findall(r"\w+", self._set.texts[file])[-12:])
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
            if file in changed:
                steps += [Step(tool="Edit", arguments={"file_path": path, "old_string": "pass", "new_string": text})]
            else:
                steps += [Step(action=f"cat {path}", observation=text, exit_code=0)]
        if lot.random() < SHARE_WITH_ERROR:
            # Half of the errors are new, and a few of the others come again and again.
            module = word(number if lot.random() < 0.5 else int(lot.paretovariate(0.5)))
            error = f"ModuleNotFoundError: No module named '{module}'"
            steps += [
                Step(action="python -m pytest", observation=error, exit_code=1),
                Step(action=f"pip install {module}", observation="Successfully installed", exit_code=0),
            ]
        steps += [Step(action="python -m pytest", observation=PASSED, exit_code=0)]
        return Run(id=f"run-{number}", task=task, steps=steps, cwd=str(root), outcome="success")


def title(issue: str) -> str:
    return issue.strip().splitlines()[0]


def word(number: int) -> str:
    """Letters, since an error's signature leaves out numbers."""
    return "".join(chr(ord("g") + int(digit)) for digit in f"{number:06}")
