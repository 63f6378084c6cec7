"""What follows an error is often not its fix. None of this may become advice, however many conversations show it."""

# ruff: noqa: E501

import pytest

from hardwon import learn
from hardwon.core.evidence import Evidence
from hardwon.learn import pitfall
from hardwon.signals.error_parsing import find_errors
from tests.runs import PASSED, call, edit, run, sh, write

GO_FAILS = "?   \tshop/cmd\t[no test files]\n--- FAIL: TestTotal (0.00s)\n    cart_test.go:9: total is 3\nFAIL\nFAIL\tshop/cart\t0.1s"
GO_PASSES = "ok  \tshop/cart\t0.1s"
CRASH = "Error: worker process exited unexpectedly"

NO_ADVICE = {
    "a failed test that then passes": [sh("go test ./...", GO_FAILS, 1), sh("go test ./...", GO_PASSES)],
    "a compiler's error and a rewrite": [
        sh("go build ./...", "cart/cart.go:4:2: undefined: rate", 1),
        write("cart/cart.go", "package cart\nvar rate = 1"),
        sh("go build ./..."),
    ],
    "a compiler's error that goes by itself": [
        sh("cargo build", "error[E0425]: cannot find value `rate`\n --> src/cart.rs:4:2", 101),
        sh("cargo build", "Finished"),
    ],
    "a linter's finding": [
        sh("golangci-lint run", "cart/cart.go:4:2: Error return value is not checked (errcheck)", 1),
        sh("gofmt -w cart"),
        sh("golangci-lint run", "0 issues."),
    ],
    "a merge conflict": [
        sh("git merge topic", "CONFLICT (content): in a.go\nAutomatic merge failed; fix conflicts and then commit the result.", 1),
        edit("a.go", "<<<<<<<", ""),
        sh("git commit -am merged", "[main 1a2b3c4] merged"),
    ],
    "a rejected push": [
        sh("git push", "error: failed to push some refs to 'example.test:shop.git'", 1),
        sh("git pull --rebase origin ana/coupons", "Successfully rebased"),
        sh("git push", "To example.test"),
    ],
    "a call that the harness dropped": [
        sh("gh pr comment 4 --body done", "<tool_use_error>Sibling tool call errored</tool_use_error>", None, error=True),
        sh("gh pr comment 4 --body done", "https://example.test/4"),
    ],
    "another process's output": [
        call("read_process", "Error: segmentation fault in the worker", True, sessionId="a", wait=5),
        call("read_process", "listening", sessionId="b", wait=5),
    ],
    "one look for another": [sh("xxd logo.ppm", "sh: 1: xxd: not found", 127), sh("head -10 logo.ppm", "P3")],
    "a guessed password": [
        sh('7z x books.7z -p"1234"', "ERROR: Wrong password : books.csv", 2),
        sh('7z x books.7z -p"7731"', "Everything is Ok"),
    ],
    "backticks in a message": [
        sh('git commit -m "Call `roundTotal` once"', "zsh:1: command not found: roundTotal", None),
        sh("git commit --amend -m 'Call `roundTotal` once'", "[main 1a2b3c4]"),
    ],
    "a message written anew": [
        sh('git commit -m "Round the prices"', "error: subject must begin with a type", 1),
        sh('git commit -m "fix: round the prices"', "[main 1a2b3c4] fix"),
    ],
    "a temporary file": [
        sh("/tmp/till-4 sum", "bash: /tmp/till-4: No such file or directory", 127),
        sh("go build -o /tmp/till-4 ./cmd/till"),
        sh("/tmp/till-4 sum", "3"),
    ],
    "an error in a page that was fetched": [
        sh("gh api repos/a/b/issues/7 --jq .body | head", "It says\nError: the cache folder is locked"),
        sh("make cache"),
        sh("gh api repos/a/b/issues/7 --jq .title | head", "Cache"),
    ],
}  # fmt: skip


def pitfalls(memory):
    return [record for record in memory.records.list(kinds="pitfall") if not record.topic.startswith("lint:")]


@pytest.mark.parametrize("steps", NO_ADVICE.values(), ids=NO_ADVICE)
def test_this_makes_no_record(memory, steps):
    memory.learn(run(*steps) for _ in range(3))
    assert [record.content for record in pitfalls(memory)] == []


@pytest.mark.parametrize(
    ("more", "line"), [("", "total is 3"), ("\n    cart_test.go:9: a line" * 3, "--- FAIL: TestTotal (0.00s)")]
)
def test_the_failed_test_is_the_error(more, line):
    assert [error.line for error in find_errors(GO_FAILS + more)] == [line]


def test_a_look_is_no_fix_and_rebuilding_the_index_waits_for_review(memory):
    broken = sh("git status", "fatal: index file smaller than expected", 128)
    memory.learn(run(broken, sh("md5 -q .git/index", "0cc1"), sh("git read-tree HEAD"), sh("git status", "clean")))
    [record] = memory.records.pending()
    assert record.metadata["fix"] == "run `git read-tree HEAD`"


def test_an_argument_that_discards_waits_for_review(memory):
    refused = call("leave_worktree", "Error: the worktree has 2 commits", True, name="a1")
    memory.learn(run(refused, call("leave_worktree", name="a1", discard_changes=True)))
    assert [record.status for record in pitfalls(memory)] == ["pending"]


def test_a_remote_write_is_not_retried_unread(memory):
    post = "gh issue comment 4 --body done"
    memory.learn(run(sh(post, "HTTP 503: Service Unavailable", 1), sh(post, "https://example.test/4")))
    assert [record.status for record in pitfalls(memory)] == ["pending"]


def test_a_fix_holds_no_branch_or_home_folder(memory):
    error = "Error: no toolchain is set for /home/ana/.cache/till"
    memory.learn(run(sh("npm test", error, 1), sh("TILL_HOME=/home/ana/till npm test", PASSED)))
    memory.learn(
        run(sh("git pull", "fatal: Need to specify how to reconcile", 128), sh("git pull --rebase origin ana/x"))
    )
    assert pitfalls(memory)
    assert not [record.content for record in pitfalls(memory) if "ana" in record.content]


DOUBTFUL = {
    "a build before a wrong path is corrected": [
        sh("go test ./api/...", "pattern ./api/...: lstat ./api/: no such file or directory", 1),
        sh("cd /srv/shop/server && go build ./... && go test ./api/...", GO_PASSES),
    ],
    "a path on one machine's drive": [
        sh("npm test", "Error: no engine is set", 1),
        sh("ENGINE=/d/tools/engine.exe npm test", PASSED),
    ],
    "several columns for one": [
        sh('sqlite3 shop.db "select name from stats limit 5"', "Error: in prepare, no such column: name", 1),
        sh('sqlite3 shop.db "select tbl, idx from stats limit 5"', "orders|by_date"),
    ],
}  # fmt: skip


class TestOneWitness:
    LUCKY = sh("npm test", CRASH, 1), sh("npm test", PASSED)

    def test_a_lucky_retry_waits_for_a_second_conversation_out_of_the_queue(self, memory):
        memory.learn(run(*self.LUCKY))
        assert not pitfalls(memory)
        memory.learn(run(*self.LUCKY))
        assert "flaky" in memory.recall(error=CRASH).text

    @pytest.mark.parametrize("steps", DOUBTFUL.values(), ids=DOUBTFUL)
    def test_a_fix_that_may_be_chance_waits_for_a_second_conversation(self, memory, steps):
        memory.learn(run(*steps))
        assert not pitfalls(memory)
        memory.learn(run(*steps))
        assert len(pitfalls(memory)) == 1

    @pytest.mark.parametrize(("holds", "records"), [(True, 1), (False, 0)])
    def test_a_models_judgement_stands_in_for_it(self, holds, records):
        [analysis] = learn.analyse_threads([run(*self.LUCKY, id="one")])
        [doubted] = pitfall.unconfirmed(analysis)
        known = {"task": "t", "owner": "o", "witness": "w", "environment": "", "time": None}
        ended = {"outcome": analysis.runs[0].outcome, "outcome_source": analysis.runs[0].outcome_source}
        evidence = [
            Evidence(kind=each.kind, topic=each.topic, run=each.run, detail=each.detail, **known, **ended)
            for each in (*pitfall.extract(analysis), pitfall.judged(doubted, holds))
        ]
        assert len(learn.summarise(evidence)) == records
