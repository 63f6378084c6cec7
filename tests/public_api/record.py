"""Records a release's public surface in released.json. Give it a checkout of the release:

    HOME=$(mktemp -d) PYTHONPATH=CHECKOUT/src python -m tests.public_api.record

A surface maps each entry, such as a call, a command or a route, to its members, and each member to a list of traits.
"""

import json
import re
import tempfile
from pathlib import Path

import hardwon
from tests.public_api import process_surface, python_surface

RELEASED = Path(__file__).with_name("released.json")


def import_paths(checkout):
    """The exports, the program's entry point, and the paths that the docs and the examples name."""
    examples = [file for suffix in ("md", "py", "toml") for file in checkout.glob(f"examples/**/*.{suffix}")]
    text = "\n".join(file.read_text() for file in (checkout / "README.md", *checkout.glob("docs/*.md"), *examples))
    named = set(re.findall(r"\bhardwon\.(?!example\.)\w+(?:[.:]\w+)+", text))
    return [*(f"hardwon.{name}" for name in hardwon.__all__), "hardwon.cli:main", *sorted(named)]


def on_a_new_machine(describe):
    with tempfile.TemporaryDirectory() as folder:
        return describe(process_surface.Machine(Path(folder).resolve()))


def main():
    paths = import_paths(Path(hardwon.__file__).parents[2])
    sections = {
        "import_paths": {"all": paths},
        "python": python_surface.describe(paths),
        **{name: on_a_new_machine(describe) for name, describe in process_surface.SECTIONS.items()},
        "hooks": on_a_new_machine(process_surface.installed_hooks),
    }
    RELEASED.write_text(_object({name: _object(_as_json(entries)) for name, entries in sections.items()}) + "\n")


def _as_json(entries):
    return {name: json.dumps(entry) for name, entry in sorted(entries.items())}


def _object(members):
    """One member to a line, so that the file can be read and compared."""
    return "{\n" + ",\n".join(f"{json.dumps(name)}: {text}" for name, text in members.items()) + "\n}"


if __name__ == "__main__":
    main()
