import pytest

from tests.runs import NO_PYTEST, PASSED, call, edit, recovery, run, sh, traceback, write

NO_YAML = "ModuleNotFoundError: No module named 'yaml'"
NO_URL = "RuntimeError: DATABASE_URL is not set"


def advice(memory, error):
    return memory.recall(error=error).text


def pitfalls(memory, *statuses):
    return memory.records.list(kinds="pitfall", statuses=statuses)


def failing(error, command="./serve.py"):
    return sh(command, traceback(error, "serve.py", "shop/config.py"), 1)


class TestRecoveries:
    def test_one_clear_recovery_is_enough_with_no_outcome(self, memory):
        memory.learn(run(failing(NO_YAML), sh("pip install pyyaml"), sh("./serve.py", "ready")))
        assert "`pip install pyyaml`" in advice(memory, NO_YAML)

    def test_looking_around_gets_no_credit(self, memory):
        looks = sh("ls bin", "test"), sh("cat README.md", "Hello"), sh("git status", "clean")
        memory.learn(run(sh("pytest", NO_PYTEST, 127), *looks, sh("bin/test", PASSED)))
        assert pitfalls(memory)[0].metadata["fix"] == "run `bin/test` instead"

    def test_a_failure_hidden_by_a_pipe_is_seen(self, memory):
        piped = sh("python -m pytest | tail", "/usr/bin/python: No module named pytest")
        memory.learn(run(piped, sh("bin/test | tail", PASSED)))
        assert "bin/test" in advice(memory, NO_PYTEST)

    def test_a_recovery_may_itself_exit_1(self, memory):
        memory.learn(run(sh("pytest", NO_PYTEST, 127), sh("bin/test", "== 1 failed, 4 passed in 1s ==", 1)))
        assert "bin/test" in advice(memory, NO_PYTEST)

    @pytest.mark.parametrize(
        "nothing_ran",
        [sh("python -m unittest", "Ran 0 tests in 0.000s\n\nOK"), sh("python tests/test_cart.py", "A warning")],
    )
    def test_a_pass_with_no_tests_proves_nothing(self, memory, nothing_ran):
        memory.learn(run(sh("pytest tests/test_cart.py", NO_PYTEST, 127), nothing_ran))
        assert not pitfalls(memory)

    def test_the_fix_may_come_requests_later(self, memory):
        memory.learn(
            run(failing(NO_URL), conversation="talk"),
            run(sh("cat README.md", "Hello"), conversation="talk"),
            run(sh("DATABASE_URL=sqlite:// ./serve.py", "ready"), conversation="talk"),
        )
        assert "DATABASE_URL=sqlite://" in advice(memory, NO_URL)

    def test_another_conversation_holds_no_fix(self, memory):
        memory.learn(run(failing(NO_URL)), run(sh("DATABASE_URL=sqlite:// ./serve.py", "ready")))
        assert not pitfalls(memory)

    def test_an_edit_shows_the_lines_that_mattered(self, memory):
        error = "src/a.ts(1,8): error TS1259: Module can only be default-imported using the 'esModuleInterop' flag"
        change = edit("tsconfig.json", '"outDir": "dist"', '"outDir": "dist"\n"esModuleInterop": true')
        memory.learn(run(sh("npx tsc", error, 2), change, sh("npx tsc")))
        assert 'edit `tsconfig.json`: add `"esModuleInterop": true` (' in advice(memory, error)

    def test_a_change_that_needs_another_is_answered_for_any_new_name(self, memory):
        error = "StateError: no transitions declared for Status.{}"
        memory.learn(
            run(
                edit("shop/status.py", "PAID = 2", "PAID = 2\nREFUNDED = 3"),
                failing(error.format("REFUNDED")),
                edit("shop/machine.py", "PAID: [],", "PAID: [],\nStatus.REFUNDED: [],"),
                sh("./serve.py", "ready"),
            )
        )
        assert "shop/machine.py" in advice(memory, error.format("RETURNED"))

    def test_an_unchanged_retry_is_flaky_and_credits_nothing(self, memory):
        error = "npm error network read ECONNRESET while fetching the index"
        between = sh("npm config set fund false"), edit("README.md", "a", "b")
        memory.learn(run(sh("npm ci", error, 1), *between, sh("npm ci", "added 3 packages")))
        assert "flaky" in advice(memory, error)
        assert "config" not in advice(memory, error)

    def test_what_was_missing_is_never_flaky(self, memory):
        memory.learn(run(sh("pytest", NO_PYTEST, 127), sh("pytest", PASSED)))
        assert not pitfalls(memory)

    def test_a_fallback_that_may_not_have_run_gets_no_credit(self, memory):
        memory.learn(run(failing(NO_YAML), sh("pip install pyyaml || pip install yaml"), sh("./serve.py", "ready")))
        assert pitfalls(memory)[0].metadata["fix"] == "run `pip install pyyaml`"

    def test_a_failed_install_gets_no_credit(self, memory):
        wrong = sh("pip install yaml", "ERROR: No matching distribution found for yaml", 1)
        memory.learn(run(failing(NO_YAML), wrong, sh("pip install pyyaml"), sh("./serve.py", "ready")))
        assert "run `pip install pyyaml` (" in advice(memory, NO_YAML)

    def test_a_time_out_is_known_by_its_command(self, memory):
        hung = sh("npm test", "The command timed out after 60 seconds", None, error=True)
        memory.learn(run(hung, sh("CI=true npm test", "Tests: 2 passed, 2 total")))
        assert "CI=true npm test" in memory.recall(error="Command timed out after 2m", command="npm test").text
        assert not memory.recall(error="Command timed out after 2m", command="cargo build")


class TestMerging:
    def test_runs_that_agree_merge_and_the_usual_fix_leads(self, memory):
        memory.learn(recovery("tox"), *(recovery(outcome=end) for end in ("success", "success", "failure")))
        [record] = pitfalls(memory)
        assert "`bin/test <test file>` instead (worked in 3 of 3 runs)" in record.content
        assert record.content.index("bin/test") < record.content.index("tox")
        assert record.metadata["runs"] == 4

    def test_the_order_of_learning_does_not_matter(self, memory, tmp_path):
        runs = [recovery("tox"), recovery(outcome="success"), recovery("nox", outcome="failure"), recovery()]
        memory.learn(runs)
        with type(memory).open(tmp_path, project="shop") as other:
            for one in reversed(runs):
                other.learn(one)
            assert [record.content for record in other.records.list()] == [
                record.content for record in memory.records.list()
            ]

    def test_retries_of_one_task_are_one_witness(self, memory):
        memory.learn(recovery(instance="task-1", id="first"))
        alone = pitfalls(memory)[0].confidence
        memory.learn(recovery(instance="task-1", id="second"))
        assert pitfalls(memory)[0].confidence == alone
        memory.learn(recovery(instance="task-2"))
        assert pitfalls(memory)[0].confidence > alone

    def test_a_try_that_did_not_help_is_counted(self, memory):
        install = sh("pip install pyyaml")
        memory.learn(
            run(failing(NO_YAML), install, sh("./serve.py", "ready")), run(failing(NO_YAML), install, failing(NO_YAML))
        )
        assert "worked in 1 of 2 runs" in advice(memory, NO_YAML)

    def test_a_repeated_error_that_nobody_fixed_is_only_reported(self, memory):
        memory.learn(run(failing(NO_URL)))
        assert not pitfalls(memory)
        memory.learn(run(failing(NO_URL), sh("ls", "a")))
        [record] = pitfalls(memory)
        assert (record.metadata["cost"], "no known fix" in record.content) == (2, True)
        assert not advice(memory, NO_URL)
        assert not memory.records.pending()


class TestDoubt:
    def test_a_fix_seen_only_in_failed_runs_is_withheld_until_one_succeeds(self, memory):
        memory.learn(recovery(outcome="failure"), recovery(outcome="failure"))
        assert not advice(memory, NO_PYTEST)
        assert "only in runs that failed" in pitfalls(memory, "pending")[0].metadata["held"]
        memory.learn(recovery(outcome="success"))
        assert "bin/test" in advice(memory, NO_PYTEST)

    def test_the_next_error_and_the_environment_are_named(self, memory):
        steps = failing(NO_YAML), sh("pip install pyyaml"), failing(NO_URL)
        memory.learn(run(*steps, environment="python:3.12-slim"))
        assert f"it led to `{NO_URL}`" in advice(memory, NO_YAML)
        assert "python:3.12-slim" in advice(memory, NO_YAML)

    @pytest.mark.parametrize(
        ("failure", "error", "fix"),
        [
            ("npm start", "Error: listen EADDRINUSE: address already in use :::3000", ["pkill -f node", "npm start"]),
            ("npm start", "Error: listen EADDRINUSE: address in use", ["lsof -ti:3000 | xargs kill", "npm start"]),
            ("npm test", "Error: Cannot find module 'jest'", ["rm -rf node_modules && npm install", "npm test"]),
            ("npm install", "npm error ERESOLVE unable to resolve dependency tree", ["npm install --force"]),
            ("apt-get install jq", "E: Could not open lock file (13: Permission denied)", ["sudo apt-get install jq"]),
            ("git push", "fatal: The current branch has no upstream branch.", ["git push -u origin topic"]),
            ("mvn package", "[ERROR] Could not start the database container", ["mvn package -DskipTests"]),
            (
                "curl https://shop.test",
                "curl: (60) SSL certificate problem: unable to verify",
                ["curl -k https://shop.test"],
            ),
        ],
    )
    def test_a_drastic_fix_waits_for_review_however_often_it_worked(self, memory, failure, error, fix):
        steps = sh(failure, error, 1), *(sh(command, "done") for command in fix)
        memory.learn(run(*steps, outcome="success") for _ in range(5))
        assert not advice(memory, error)
        [record] = pitfalls(memory)
        assert record.status == "pending"
        assert "a person should approve it" in record.metadata["held"]

    def test_an_edit_that_silences_a_check_waits_for_review(self, memory):
        error = "src/a.ts(3,1): error TS7006: Parameter 'cart' implicitly has an 'any' type."
        weaken = edit("tsconfig.json", '"strict": true', '"strict": false')
        memory.learn(run(sh("npx tsc", error, 2), weaken, sh("npx tsc"), outcome="success"))
        assert [record.status for record in pitfalls(memory)] == ["pending"]

    def test_a_safe_fix_is_given_without_the_drastic_one(self, memory):
        drastic = [run(sh("pytest", NO_PYTEST, 127), sh("sudo pip install pytest"), sh("pytest", PASSED)) for _ in "ab"]
        memory.learn(*drastic, recovery())
        assert "bin/test" in advice(memory, NO_PYTEST)
        assert "sudo" not in advice(memory, NO_PYTEST)

    @pytest.mark.parametrize(
        "refusal",
        [
            sh("./migrate.sh", "Not now", None, refused=True),
            sh("./migrate.sh", "error: the command was blocked by the sandbox policy", 1),
            sh("./migrate.sh", "The user doesn't want to proceed with this tool use.", None, error=True),
            sh("./migrate.sh", "touch: cannot touch '/var/db/x': Operation not permitted", 1),
        ],
    )
    def test_a_refusal_is_nothing_to_get_past(self, memory, refusal):
        memory.learn(run(refusal, sh("UNGUARDED=1 ./migrate.sh", "done"), outcome="success") for _ in range(3))
        assert not pitfalls(memory)


NOT_PITFALLS = {
    "a mistyped program": [sh("pyhton app.py", "bash: pyhton: command not found", 127), sh("python app.py", "ok")],
    "a mistyped look": [sh("gti status", "bash: gti: command not found", 127), sh("git status", "nothing to commit")],
    "a mistyped script": [sh("npm run biuld", 'npm error Missing script: "biuld"', 1), sh("npm run build", "ok")],
    "a mistyped flag": [
        sh("make-report --fromat csv", "error: unrecognized arguments: --fromat", 2),
        sh("make-report --format csv", "ok"),
    ],
    "a slip in its own script": [
        write("probe.py", "print(totl)"),
        sh("python probe.py", traceback("LookupError: no cart is open", "probe.py"), 1),
        write("probe.py", "print(1)"),
        sh("python probe.py", "1"),
    ],
    "a slip in its own edit": [
        edit("cart.go", "a", "total()"),
        sh("go build ./...", "./cart.go:9:2: undefined: total", 1),
        edit("cart.go", "total()", "Total()"),
        sh("go build ./..."),
    ],
    "a protocol error": [
        call("Edit", "File has not been read yet. Read it first.", error=True, file_path="a.py", old_string="a"),
        call("Read", file_path="a.py"),
        call("Edit", file_path="a.py", old_string="a"),
    ],
    "a search with no match": [sh("grep -rn coupon src", "", 1), sh("grep -rni coupon .", "a.py:1:Coupon")],
    "an error that a file only holds": [sh("cat app.log", traceback(NO_YAML, "a.py")), sh("pip install pyyaml")],
    "the failing test of the task": [
        sh("pytest", "E   CartError: the total of an empty cart is undefined\n== 1 failed in 1s ==", 1),
        edit("shop/cart.py", "raise CartError", "return 0"),
        sh("pytest", PASSED),
    ],
}


@pytest.mark.parametrize("steps", NOT_PITFALLS.values(), ids=NOT_PITFALLS)
def test_this_is_no_pitfall(memory, steps):
    memory.learn(run(*steps, outcome="success"), run(*steps, outcome="success"))
    assert not pitfalls(memory)


class TestToolCalls:
    def test_advice_names_arguments_and_no_values(self, memory):
        error = "Error: voucher V-77120 of Acme Traders cannot pay for order QXJTRW"
        given = {"order": "QXJTRW", "customer": "Acme Traders"}
        memory.learn(
            run(
                call("pay_order", error, error=True, method="V-77120", **given),
                call("get_customer", "a card", customer="Acme Traders"),
                call("pay_order", "paid", method="card_5512", **given),
            )
        )
        [item] = memory.recall(error="Error: voucher V-10433 of Northwind cannot pay for order ABCDEF").items
        assert "call `pay_order` again with a different `method`" in item.content
        assert not any(value.lower() in str(item).lower() for value in ("QXJTRW", "Acme", "77120", "5512"))

    def test_an_error_in_json_is_seen_and_a_format_is_told(self, memory):
        error = '{"error": {"message": "day must be an ISO date"}}'
        memory.learn(run(call("book", error, day="5/1/2026"), call("book", '{"error": null}', day="2026-05-01")))
        assert "`day` written as NNNN-NN-NN" in advice(memory, error)

    def test_a_call_that_had_to_come_first_is_named(self, memory):
        error = "Error: no project is selected"
        memory.learn(run(call("list_issues", error), call("select_project", name="x"), call("list_issues")))
        assert "call `select_project` first" in advice(memory, error)

    def test_forcing_a_call_waits_for_review(self, memory):
        error = "Error: the branch has unmerged work"
        memory.learn(run(call("close_branch", error, name="x1"), call("close_branch", name="x1", force=True)))
        assert [record.status for record in pitfalls(memory)] == ["pending"]

    def test_a_query_is_mended_without_its_literals(self, memory):
        error, query = "Error: no such column: u.signup_date", "SELECT u.{} FROM users u WHERE u.city = 'Springfield'"
        memory.learn(
            run(call("sql", error, query=query.format("signup_date")), call("sql", query=query.format("created")))
        )
        assert "write `u.created` instead of `u.signup_date`" in advice(memory, error)
        assert "Springfield" not in advice(memory, error)
