"""Mistakes in how a command is typed: a missing program, a refused option, a shell's quirk, a wrong route or path."""

# ruff: noqa: E501

import pytest

from tests.runs import PASSED, call, edit, run, sh

NOT_FOUND = "gh: Not Found (HTTP 404)"
LOOKS = sh("git status", "clean"), sh("cat README.md", "Shop")


def pitfalls(memory, status="active"):
    return memory.records.list(kinds="pitfall", statuses=[status])


def missing(path):
    return call("Read", "File does not exist.", True, file_path=f"/srv/shop/{path}")


def read(path):
    return call("Read", "text", file_path=f"/srv/shop/{path}")


CORRECTED_AT_ONCE = {
    "a runner": (
        [sh("lefthook install && git commit -m x", "zsh:1: command not found: lefthook", None), *LOOKS,
         sh("mise x lefthook -- lefthook install && git commit -m x", "sync hooks: ok", None)],
        ["`lefthook` fails on", "run it as `mise x lefthook -- lefthook`"],
    ),
    "a toolchain's runner": (
        [sh("alembic upgrade head", "bash: alembic: command not found", 127), sh("uv run alembic upgrade head", "ok")],
        ["`alembic` fails here", "run it as `uv run alembic`"],
    ),
    "another name": (
        [sh("pip download x", "bash: pip: command not found", 127), sh("pip3 download x", "Saved")],
        ["run it as `pip3`"],
    ),
    "another name on Windows": (
        [sh("python3 gen.py", "The term 'python3' is not recognized as a name of a cmdlet", 1), sh("py gen.py", "ok")],
        ["run it as `py`"],
    ),
    "a shell in German": (
        [sh("pytest -q", "bash: Zeile 1: pytest: Kommando nicht gefunden.", 127), sh("uv run pytest -q", PASSED)],
        ["`pytest` fails here", "run it as `uv run pytest`"],
    ),
    "a shell in Japanese, behind a pipe": (
        [sh("python a.py | head", "bash: python: コマンドが見つかりません"), sh("python3 a.py | head", "ok")],
        ["`python` fails on", "run it as `python3`"],
    ),
    "PowerShell in Spanish": (
        [sh("python a.py", "python : El término 'python' no se reconoce como nombre de un cmdlet", 1), sh("py a.py", "ok")],
        ["`python` fails on", "run it as `py`"],
    ),
    "a plug-in": (
        [sh("cargo audit", "error: no such command: `audit`", 101), sh("mise x cargo:audit -- cargo audit", "ok")],
        ["`cargo audit` fails", "`mise x cargo:audit -- cargo audit`"],
    ),
    "a binary that is not built": (
        [sh("target/debug/till sum 3", "zsh:1: no such file or directory: target/debug/till", 127),
         sh("cargo run -- sum 3", "3")],
        ["`target/debug/till` fails here", "run it as `cargo run --`"],
    ),
    "a flag, behind a pipe": (
        [sh("till report 7 --verbose 2>&1 | head", "unknown flag: --verbose"), sh("till report 7 -v 2>&1 | head", "7")],
        ["`till report --verbose` fails here", "use `-v`"],
    ),
    "a flag that the error only alludes to": (
        [sh("cargo test --doc cart", "error: no documentation tests in package `till`", 101),
         sh("cargo test --bins cart", "test result: ok. 2 passed; 0 failed")],
        ["`cargo test --doc` fails here", "use `--bins`"],
    ),
    "a field that another sub-command has": (
        [sh("gh issue view 412 --json title,timelineItems", 'Unknown JSON field: "timelineItems"', 1),
         sh("git checkout --detach FETCH_HEAD", "HEAD is now at"), sh("gh issue view 412 --json title", "{}"),
         sh("gh api graphql -F number=412 -f query='{ issue { timelineItems { id } } }'", '{"data": {}}')],
        ["`gh issue view --json timelineItems` fails here", "use `gh api graphql`"],
    ),
    "an option that a route stands in for": (
        [sh("glab ci view 5512 --trace", "the trace of job 5512 cannot be shown while it runs", 1),
         sh("glab api projects/88/jobs/5512/trace", "Running with runner")],
        ["`glab ci view --trace` fails here", "use `glab api projects/<id>/jobs/<id>/trace`"],
    ),
    "a route": (
        [sh("gh api repos/acme/shop/issues/90/comments/55501 | jq .body", f"null\n{NOT_FOUND}"),
         sh("gh api repos/acme/shop/issues/comments/55501 --jq '.created_at > \"2026-01-23\"'", "true")],
        ["`gh api repos/<owner>/<repo>/issues/<id>/comments/<id>` fails", "use `gh api repos/<owner>/<repo>/issues/comments/<id>` ("],
    ),
    "a glob": (
        [sh("curl https://api.test/carts?page=2", "zsh: no matches found: https://api.test/carts?page=2", 1),
         sh("curl 'https://api.test/carts?page=2'", "[]")],
        ["quote URLs and other arguments"],
    ),
    "a folder that the shell is in already": (
        [sh("cd src && go test", "(eval):cd:1: no such file or directory: src", 1), sh("go test", "ok  \tshop\t0.1s")],
        ["the shell keeps its folder", "absolute path"],
    ),
    "a module below the root": (
        [sh("go vet ./...", "go: cannot find main module, but found .git/config in /srv/shop", 1), sh("cd api && go vet ./...")],
        ["`go` fails here (`go: cannot find main module, but found .git/config in .`)", "run `go` in `api`"],
    ),
    "a main branch of another name": (
        [sh("git diff main", "fatal: ambiguous argument 'main': unknown revision or path", 128), sh("git diff trunk", "diff")],
        ["the main branch is `trunk`"],
    ),
    "a program that is off the path": (
        [sh("sqlc generate", "bash: sqlc: command not found", 127), sh("PATH=$PATH:~/go/bin sqlc generate")],
        ["run it after `export PATH=$PATH:~/go/bin`"],
    ),
    "the Python stub of Windows": (
        [sh("python3 gen.py", "Python was not found; run without arguments to install from the Store", 49), sh("python gen.py", "ok")],
        ["`python3` fails on", "run it as `python`"],
    ),
    "a cmdlet in bash": (
        [sh("go list ./... | Select-Object -First 3", "/usr/bin/bash: line 1: Select-Object: command not found", 127),
         sh("go list ./... | head -3", "shop")],
        ["commands run in bash"],
    ),
    "a Windows path in bash": (
        [sh(r"cd D:\work\shop && go build", "/usr/bin/bash: line 1: cd: D:workshop: No such file or directory", 1),
         sh("cd D:/work/shop && go build")],
        ["forward slashes"],
    ),
    "PowerShell's variables in bash": (
        [sh('pwsh -Command "ls | % { $_.Name }"', "extglob.Name: The term 'extglob.Name' is not recognized as a name of a cmdlet", 1),
         sh("pwsh -Command 'ls | % { $_.Name }'", "go.mod")],
        ["single quotes"],
    ),
    "&& in Windows PowerShell": (
        [sh("dotnet restore && dotnet build", "The token '&&' is not a valid statement separator in this version.", 1),
         sh("dotnet restore; dotnet build", "Build succeeded.")],
        ["separate commands with `;`"],
    ),
}  # fmt: skip


@pytest.mark.parametrize(("steps", "words"), CORRECTED_AT_ONCE.values(), ids=CORRECTED_AT_ONCE)
def test_one_evident_correction_is_advice(memory, steps, words):
    memory.learn(run(*steps))
    [record] = pitfalls(memory)
    assert [text for text in words if text not in record.content] == []


CORRECTED_TWICE = {
    "a flag that is left out": (
        [sh("git log -3 --no-body", "fatal: unrecognized argument: --no-body", 128), sh("git log -3", "commit")],
        "`git log --no-body` fails here (`unrecognized argument: --no-body`): run it without `--no-body`",
    ),
    "a search tool that is missing": (
        [sh("rg coupon src", "bash: rg: command not found", 127), sh("grep -rn coupon src", "src/a.py:1:coupon")],
        "(`rg: command not found`): use `grep` (",
    ),
    "a second filter": (
        [sh("cargo test cart tax", "error: unexpected argument 'tax' found", 1), sh("cargo test cart", PASSED)],
        "it takes one filter",
    ),
    "a file's extension": (
        [missing("compose.yml"), read("compose.yaml")],
        "There is no `compose.yml`: open `compose.yaml`",
    ),
    "a folder": (
        [missing("app/handlers/cart.rb"), call("Glob", "app/cart.rb", pattern="**/cart.rb"), read("app/cart.rb")],
        "There is no `app/handlers`: those files are directly in `app`",
    ),
}


@pytest.mark.parametrize(("steps", "words"), CORRECTED_TWICE.values(), ids=CORRECTED_TWICE)
def test_an_obvious_correction_is_advice_once_the_mistake_recurs(memory, steps, words):
    memory.learn(run(*steps))
    assert not memory.records.list(kinds="pitfall")
    memory.learn(run(*steps))
    [record] = pitfalls(memory)
    assert words in record.content


def test_one_cause_is_one_record_whatever_the_path(memory):
    for path in ("repos/a/b/pulls?page=2", "search/code?q=cart"):
        memory.learn(run(sh(f"gh api {path}", f"zsh:1: no matches found: {path}", 1), sh(f'gh api "{path}"', "[]")))
    [record] = pitfalls(memory)
    assert record.metadata["cost"] == 2
    assert "quote" in memory.recall(error="(eval):1: no matches found: app/[id]/page.tsx").text


def test_a_conversation_that_moves_to_a_worktree_is_still_learned_from(memory):
    steps = CORRECTED_AT_ONCE["a module below the root"][0]
    memory.learn(run(*LOOKS, conversation="talk"), run(*steps, cwd="/srv/trees/7/shop", conversation="talk"))
    assert "run `go` in `api`" in pitfalls(memory)[0].content


def test_a_route_is_not_told_on_every_404(memory):
    memory.learn(run(*CORRECTED_AT_ONCE["a route"][0]))
    assert not memory.recall(error=NOT_FOUND)


def test_a_missing_object_is_no_wrong_route(memory):
    steps = sh("gh api repos/a/b/issues/404404", NOT_FOUND, 1), sh("gh api repos/a/b/issues/12", "{}")
    memory.learn(run(*steps), run(*steps))
    assert not memory.records.list(kinds="pitfall")


def test_a_route_that_writes_waits_for_review_without_what_was_written(memory):
    wrong = sh("gh api repos/a/b/comments/7001/reactions -f content=rocket", NOT_FOUND, 1)
    memory.learn(run(wrong, sh("gh api repos/a/b/issues/comments/7001/reactions -f content=rocket", "{}")))
    [record] = pitfalls(memory, "pending")
    assert "rocket" not in record.content
    assert not pitfalls(memory)


def test_a_fact_of_a_machine_is_one_record_for_each_and_told_only_there(memory, monkeypatch):
    steps, error = CORRECTED_AT_ONCE["another name"][0], "bash: pip: command not found"
    memory.learn(run(*steps, machine="attic"), run(*steps, machine="attic"), run(*steps, machine="shed"))
    assert {(record.metadata["machine"], record.metadata["cost"]) for record in pitfalls(memory)} == {
        ("attic", 2),
        ("shed", 1),
    }
    monkeypatch.setenv("HARDWON_MACHINE", "shed")
    assert ["on shed" in item.content for item in memory.recall(error=error).items] == [True]
    monkeypatch.setenv("HARDWON_MACHINE", "porch")
    assert not memory.recall(error=error)


class TestCues:
    def test_an_earlier_use_of_the_tool_is_the_cue(self, memory):
        steps = sh("gh pr diff 9 --stat", "unknown flag: --stat", 1), sh("gh pr diff 9 --name-only", "a.go")
        memory.learn(run(sh("gh pr view 9", "Title"), *steps))
        assert pitfalls(memory)[0].cues == ("command: gh pr diff", "command: gh pr")

    def test_a_check_is_cued_by_the_files_that_it_checks(self, memory):
        memory.learn(run(edit("src/cart.rs", "a", "b"), *CORRECTED_AT_ONCE["a flag that the error only alludes to"][0]))
        assert "file: *.rs" in pitfalls(memory)[0].cues

    def test_a_build_tag_is_cued_by_its_folder(self, memory):
        error = "package shop/e2e: build constraints exclude all Go files in /srv/shop/e2e"
        retry = sh("go test -tags=e2e ./e2e", "ok  \tshop/e2e\t0.1s")
        memory.learn(run(read("e2e/pay_test.go"), sh("go test ./e2e", error, 1), retry))
        [record] = pitfalls(memory)
        assert "file: e2e/" in record.cues
        assert record.content.startswith("`go test ./e2e` fails here")

    def test_what_nothing_foretells_is_told_at_the_start(self, memory):
        memory.learn(run(*CORRECTED_AT_ONCE["another name"][0]))
        assert "pip3" in memory.recall("Add a coupon field").text

    def test_the_words_of_the_requests_that_lead_to_it_are_a_cue(self, memory):
        steps = CORRECTED_AT_ONCE["a field that another sub-command has"][0]
        memory.learn(run(*steps, task="Triage the backlog"), run(*steps, task="please triage our backlog again"))
        assert "request: backlog triage" in pitfalls(memory)[0].cues

    def test_a_fix_that_no_command_foretells_is_not_told_after_every_run_of_that_command(self, memory):
        steps = sh("pytest tests/test_all.py", "....", 124), sh("pytest tests/test_all.py -k cart", PASSED)
        memory.learn(run(*steps), run(*steps))
        assert pitfalls(memory)[0].cues == ("start",)


def test_a_wrong_path_is_warned_of_after_the_command_that_leads_to_it(memory):
    work = [sh(f"cat app/{name}.rb", "class Cart") for name in "abcdefg"]
    steps = *work, sh("docker compose up", "Started"), missing("compose.yml"), read("compose.yaml")
    memory.learn(run(*steps) for _ in range(2))
    talk = memory.conversation("one")
    assert "compose.yaml" not in talk.request("Translate the imprint").text
    assert "compose.yaml" in talk.observe(sh("docker compose up", "Started")).text


@pytest.mark.parametrize(("option", "records"), [("--pr 4711", 0), ("--port 4711", 1)])
def test_a_fix_names_no_pull_request(memory, option, records):
    command = f"./bin/checks {option}"
    steps = sh(command, "error: no forge is configured", 1), sh(f"FORGE=gitea {command}", "ok")
    memory.learn(run(*steps), run(*steps))
    assert len(pitfalls(memory)) == records


def test_a_linter_that_misses_its_settings_in_a_subfolder_teaches_that_and_not_its_complaint(memory):
    complaint = "intro.md:4:81 error MD013/line-length Line length [Expected: 80; Actual: 97]"
    below = sh("cd handbook && npx markdownlint intro.md | tail", complaint)
    memory.learn(run(below, sh("npx markdownlint handbook/intro.md", "Summary: 0 issues")) for _ in range(2))
    [record] = pitfalls(memory)
    assert "run it from the repository's root" in record.content


def test_a_script_that_a_batch_file_cuts_short_belongs_in_a_file(memory):
    cut = '  File "<string>", line 1\n    ||  goto :error\nIndentationError: unexpected indent'
    memory.learn(run(sh('python -c "\nimport json\nprint(1)\n"', cut, 1), sh("python /tmp/sum.py", "1")))
    [record] = pitfalls(memory)
    assert "put the script in a file" in record.content


@pytest.mark.parametrize(
    "steps",
    [
        [
            sh("cd lib && bash -n lib/setup.sh", "bash: lib/setup.sh: No such file or directory", 127),
            sh("bash -n lib/setup.sh", "ok"),
        ],
        [
            call(
                "browser_eval",
                "SyntaxError: 'tag' is declared",
                error=True,
                tab=1,
                text="const tag = a + b; show(tag, 1)",
            ),
            call("browser_eval", "3", tab=1, text="{ const tag = a + b; show(tag, 1) }"),
        ],
    ],
)
def test_one_slip_in_a_path_or_a_script_is_no_advice(memory, steps):
    memory.learn(run(*steps))
    assert not pitfalls(memory)
