from datetime import UTC, datetime

import pytest

from tests.runs import call, edit, run, sh


def rules(memory, *runs):
    memory.learn(list(runs))
    return [record for record in memory.records.list(kinds=["pitfall"]) if record.topic.startswith("lint:")]


def told(memory, *runs):
    return [record.content for record in rules(memory, *runs)]


def mended(command, output, path, old, new, **more):
    return run(sh(command, output, 1), edit(path, old, new), sh(command), **more)


def golangci(rule, message, path, source, line=9):
    return f"{path}:{line}:2: {message} ({rule})\n\t{source}\n\t^\n"


def go(rule, message, old, new, path="cart/sum.go", **more):
    return mended("make lint", golangci(rule, message, path, old), path, old, new, **more)


def unwrapped(name, new=None, **more):
    old = f"return {name}()"
    new = new or f'return fmt.Errorf("calling {name}: %w", err)'
    return go("wrapcheck", f"error of another package is unwrapped: sig: func {name}() error", old, new, **more)


WRAP = 'Lint fails with "error of another package is unwrapped" (wrapcheck).'


def test_a_rule_that_bit_twice_is_told_with_what_its_fixes_share(memory):
    later = datetime(2026, 3, 2, tzinfo=UTC)
    runs = unwrapped("db.Open", started=datetime(2026, 3, 1, tzinfo=UTC)), unwrapped("tax.Load", started=later)
    [record] = rules(memory, *runs)
    assert record.content == WRAP + ' Write `return fmt.Errorf("…%w", err)`.'
    assert record.status == "active"
    assert list(record.cues) == ["file: *.go", "error: wrapcheck"]
    assert (record.metadata["cost"], record.metadata["last_paid"]) == (2, later.timestamp())


def test_a_rule_names_its_error_and_its_fix_for_reports(memory):
    [record] = rules(memory, unwrapped("db.Open"), unwrapped("tax.Load"))
    assert record.metadata["error"] == "wrapcheck: error of another package is unwrapped"
    assert record.metadata["fix"] == 'Write `return fmt.Errorf("…%w", err)`.'


def test_one_conversation_is_not_enough(memory):
    assert told(memory, unwrapped("db.Open", conversation="a"), unwrapped("tax.Load", conversation="a")) == []


def test_one_conversation_is_enough_when_the_edit_makes_the_swap_that_the_message_names(memory):
    message = "os.Setenv() could be replaced by t.Setenv() in TestTotal"
    [record] = rules(memory, go("usetesting", message, "os.Setenv(k, v)", "t.Setenv(k, v)", "cart/sum_test.go"))
    assert record.content == 'Lint fails with "os.Setenv() could be replaced by t.Setenv()" (usetesting).'
    assert list(record.cues) == ["file: *_test.go"]


def test_fixes_that_share_nothing_leave_the_message_alone(memory):
    assert told(memory, unwrapped("db.Open", "return explain(db.Open)"), unwrapped("tax.Load")) == [WRAP]


def test_a_usual_suppression_comes_after_the_real_fix(memory):
    suppressed = [unwrapped(name, f"return {name}() //nolint:wrapcheck // {name} says it") for name in ("a.B", "c.D")]
    [text] = told(memory, unwrapped("db.Open"), unwrapped("tax.Load"), *suppressed)
    assert text.endswith('%w", err)`. Only if deliberate, add `//nolint:wrapcheck // reason`.')


def test_a_single_suppression_is_not_passed_on(memory):
    assert told(memory, unwrapped("db.Open"), unwrapped("a.B", "return a.B() //nolint:wrapcheck")) == [WRAP]


def test_a_message_of_nothing_but_particulars_makes_no_record(memory):
    runs = [
        go("maintidx", f"Name: run{n}, Complexity: 3{n}, Volume: 4{n}, Index: 1{n}", f"func run{n}() {{", "func a() {")
        for n in (1, 2)
    ]
    assert told(memory, *runs) == []


def test_each_forbidden_name_is_a_rule_of_its_own(memory):
    runs = [
        go("forbidigo", f"use of `{name}` forbidden", f"{name}(x{n})", f"{better}(x{n})")
        for name, better in (("fmt.Println", "log.Info"), ("time.Sleep", "clock.Wait"))
        for n in (1, 2)
    ]
    assert sorted(told(memory, *runs)) == [
        'Lint fails with "use of `fmt.Println` forbidden" (forbidigo). Write `log.Info`, not `fmt.Println`.',
        'Lint fails with "use of `time.Sleep` forbidden" (forbidigo). Write `clock.Wait`, not `time.Sleep`.',
    ]


def test_an_edit_that_the_linter_still_rejects_is_no_fix(memory):
    def tried(name):
        output = golangci("mnd", "Magic number detected", "a.go", f"{name}(30)")
        useless = edit("a.go", f"{name}(30)", f"{name}(30) // seconds")
        return run(sh("make lint", output, 1), useless, sh("make lint", output, 1))

    assert told(memory, tried("wait"), tried("sleep")) == []


def test_the_fix_of_a_similar_line_is_not_taken_for_the_rules_own(memory):
    def swallowed(name):
        return run(
            sh("make lint", golangci("nilerr", "it returns nil for an error", f"{name}.go", "return nil"), 1),
            edit(f"{name}.go", "return nil", "return err"),
            edit(f"{name}.go", "return nil, lookUp(id)", "return nil, cache.Get(id)"),
            sh("make lint"),
        )

    [text] = told(memory, swallowed("cart"), swallowed("tax"))
    assert text.endswith("Write `err`, not `nil`.")


def test_a_rule_is_told_with_the_call_at_which_it_usually_fires(memory):
    message = "G304: Potential file inclusion via variable"
    runs = [go("gosec", message, f"os.ReadFile({name})", f"os.ReadFile(filepath.Clean({name}))") for name in "abc"]
    assert told(memory, *runs) == [
        'Lint fails on `os.ReadFile` with "Potential file inclusion via variable" (gosec/G304). Write `filepath.Clean`.'
    ]


def test_slips_make_no_record(memory):
    assert told(memory, *(go("unused", f"var x{n} is unused", f"var x{n} int", "") for n in (1, 2))) == []


@pytest.mark.parametrize("look", ["cat docs/plan.md", "cat ~/plans/lint.md", "grep -r wrapcheck notes", "git log -3"])
def test_output_that_a_file_only_quotes_is_no_bite(memory, look):
    quoted, *rest = unwrapped("tax.Load").steps
    assert told(memory, unwrapped("db.Open"), run(sh(look, quoted.observation), *rest)) == []


def test_an_old_finding_in_code_that_the_agent_never_wrote_is_no_bite(memory):
    assert told(memory, unwrapped("db.Open"), run(unwrapped("tax.Load").steps[0])) == []


def test_a_rust_rule_from_ci_is_learned_though_the_log_is_read_again(memory):
    def in_ci(name):
        old, new = f"let {name} = find().unwrap();", f'let {name} = find().expect("{name} is set");'
        lines = [
            "error: used `unwrap()` on an `Option` value",
            " --> src/cart.rs:7:5",
            f"7 |     {old}",
            "  = help: for further information visit https://rust-lang.github.io/rust-clippy/master/index.html#unwrap_used",
        ]
        log = sh("gh run view 7 --log-failed", "".join(f"ci\tlint\t2026-03-01T10:00:00.1Z {line}\n" for line in lines))
        patch = f"*** Begin Patch\n*** Update File: src/cart.rs\n@@\n-    {old}\n+    {new}\n*** End Patch"
        return run(log, call("apply_patch", input=patch), log, sh("git push"))

    [record] = rules(memory, in_ci("price"), in_ci("tax"))
    assert record.content == (
        'Lint fails with "used `unwrap()` on an `Option` value" (clippy::unwrap_used). Write `expect`, not `unwrap`.'
    )
    assert list(record.cues) == ["file: *.rs", "error: unwrap_used"]


def test_a_python_rule_is_placed_by_the_file_that_the_agent_read(memory):
    def naive(name):
        old = f"{name} = datetime.now()"
        output = "shop/a.py:2:5: DTZ005 Called without a `tz` argument\nshop/a.py:3:1: T201 `print` found"
        return run(
            sh("uv run ruff check | tail", output),
            call("Read", f"     1→import os\n     2→{old}\n     3→print({name})", file_path="/srv/shop/shop/a.py"),
            edit("shop/a.py", old, f"{name} = datetime.now(UTC)"),
            edit("shop/a.py", f"print({name})", f"logger.info({name})"),
            sh("uv run ruff check", "All checks passed!"),
        )

    assert sorted(told(memory, naive("start"), naive("end"))) == [
        'Lint fails with "Called without a `tz` argument" (DTZ005). Write `datetime.now(UTC)`.',
        'Lint fails with "`print` found" (T201). Write `logger.info`, not `print`.',
    ]


def test_a_typescript_rule_in_a_git_hook_names_its_replacement(memory):
    def loose(path, name):
        output = f"/srv/shop/{path}\n  4:9  error  Unexpected any. Specify a different type  ts/no-explicit-any\n"
        return mended("git commit -m wip", output, path, f"let {name}: any;", f"let {name}: unknown;")

    [record] = rules(memory, loose("web/cart.ts", "body"), loose("web/Cart.tsx", "props"))
    assert record.content.endswith("(ts/no-explicit-any). Write `unknown`, not `any`.")
    assert list(record.cues) == ["file: *.ts", "file: *.tsx", "error: no-explicit-any"]


def test_a_rule_on_commit_messages_is_told_as_a_commit_is_prepared(memory):
    def too_long(length):
        output = f"✖   header must not be longer than 72 characters, current length is {length} [header-max-length]"
        return run(sh("git commit -m long", output, 1), sh("git commit -m short"))

    [record] = rules(memory, too_long(80), too_long(91))
    assert "longer than 72 characters, current length is …" in record.content
    assert list(record.cues) == ["command: git add", "command: git commit"]
