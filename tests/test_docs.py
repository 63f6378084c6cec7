import re
import runpy
import shlex
import shutil
from dataclasses import fields
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.main import get_command

from hardwon import Settings
from hardwon import __all__ as exported
from hardwon.cli.app import build
from hardwon.clients import all_clients
from hardwon.traces import formats
from tests.repository import Repository
from tests.traces.logs import read, write

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


RUNNABLE = [
    page for page in PAGES if any(code.startswith("from hardwon import") for code in blocks(page, "python")[:1])
]


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.name)
def test_a_page_s_code_runs_and_prints_what_it_shows(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})
    printed = capsys.readouterr().out
    assert printed
    assert [shown for shown in blocks(page, "text") if shown not in printed] == []


def test_the_example_of_a_log_format_reads_a_log(tmp_path, monkeypatch):
    names = dict(vars(formats.opencode))
    exec(blocks(ROOT / "docs" / "logs.md", "python")[0], names)
    monkeypatch.setattr(formats, "FORMATS", (SimpleNamespace(**names),))
    call = {"tool": "bash", "arguments": {"command": "make"}, "output": "no rule", "status": 2}
    [run] = read(write(tmp_path / "log.json", {"acme_version": 1, "prompt": "Build the shop", "calls": [call]}))
    assert (run.task, [(step.action, step.exit_code) for step in run.steps]) == ("Build the shop", [("make", 2)])


def commands(page):
    """The arguments of each `hardwon` command in a page's shell examples."""
    shell = "\n".join(blocks(page, "sh") + re.findall(r"^\$ (.*)", "".join(blocks(page, "console")), re.MULTILINE))
    lines = re.findall(r"^(?:\w+=\S+ )*hardwon (.*)", shell.replace("\\\n", " "), re.MULTILINE)
    return [shlex.split(re.split(r" [|<>&] ?", line)[0], comments=True) for line in lines]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_a_page_s_commands_and_options_exist(page):
    for arguments in commands(page):
        command = get_command(build(arguments[0]))
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        assert command.make_context("hardwon", arguments).args == []


def test_the_readme_s_first_example_prints_what_it_shows(hardwon):
    [session] = blocks(PAGES[0], "console")
    for example in session.split("$ hardwon ")[1:]:
        line, _, shown = example.partition("\n")
        assert shown and hardwon(*shlex.split(line), cwd=ROOT).stdout.startswith(shown)


def test_the_readme_s_first_steps_work_in_a_new_repository(hardwon, tmp_path, monkeypatch):
    shop = Repository(tmp_path / "shop")
    shop.commit("Add orders", {"orders.py": "OPEN = 1\n"})
    (tmp_path / ".claude").mkdir()
    (tmp_path / "git").symlink_to(shutil.which("git"))
    for name in ("HOME", "PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in (
        *filter(None, (client.home_variable for client in all_clients())),
        "GEMINI_CLI_HOME",
        "XDG_CONFIG_HOME",
    ):
        monkeypatch.delenv(name, raising=False)

    installing, steps = blocks(PAGES[0], "sh")[:2]
    lines = (line for line in (installing + steps).splitlines() if line.startswith("hardwon "))
    init, *others = (shlex.split(line, comments=True)[1:] for line in lines)
    hardwon(*init, "--yes", cwd=shop.root)
    printed = [hardwon(*arguments, cwd=shop.root).stdout for arguments in others]
    assert "CI runs on PostgreSQL" in printed[-2]
    assert shop.git("status", "--porcelain") == ""


def test_the_page_of_the_library_names_every_error():
    errors = {name for name in exported if name.endswith("Error")}
    assert set(re.findall(r"`(\w+Error)`", (ROOT / "docs" / "library.md").read_text())) >= errors


def test_the_command_reference_is_what_make_docs_writes():
    assert (ROOT / "docs" / "cli.md").read_text() == runpy.run_path(ROOT / "docs" / "write_cli.py")["page"]()


def test_the_page_of_settings_has_them_all_and_its_example_loads(tmp_path):
    page = ROOT / "docs" / "settings.md"
    names = {field.name for field in fields(Settings)} - {"projects"}
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", page.read_text(), re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == names
    (tmp_path / "config.toml").write_text(blocks(page, "toml")[0])
    assert Settings.load(tmp_path).for_project("acme/shop").ignores("vendor/left-pad.js")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"^\| \[.*?\]\(docs/(.*?)\)", PAGES[0].read_text(), re.MULTILINE))
    assert listed == {page.name for page in PAGES[1:]}
