"""Record the example's runs: the real mini-swe-agent, with a scripted model, in copies of the service."""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent, indent

HERE = Path(__file__).resolve().parent
# The logs show this path, so it is the same on every machine.
CHECKOUT = Path("/tmp/order-service")
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"


@dataclass(frozen=True)
class Script:
    task: str
    turns: list[tuple[str, str]]
    """What the model thinks, and the command it then gives."""
    hidden_test: str
    """The body of the test that grades the run. The agent never sees it."""


def add_status(name: str) -> str:
    return f"""sed -i '/CANCELLED = /a\\    {name} = "{name.lower()}"' src/orders/status.py"""


def add_test(file: str, name: str, body: str) -> str:
    return f"cat >> tests/{file} <<'EOF'\n\n    def {name}(self):\n{indent(dedent(body).strip(), ' ' * 8)}\nEOF"


SCRIPTS = [
    Script(
        task="Add a REFUNDED order status. Support needs to mark an order as refunded once it is delivered.",
        turns=[
            ("I'll find where statuses are defined.", "grep -rn 'class OrderStatus' ."),
            ("Let me read the enum.", "cat src/orders/status.py"),
            ("I'll add the new member.", add_status("REFUNDED")),
            ("Now the tests.", "pytest -q"),
            ("There is no pytest. How is this project tested?", "ls && cat Makefile"),
            ("The Makefile runs unittest.", "make test"),
            ("The state machine rejects the new status. Let me see why.", "cat src/orders/state_machine.py"),
            (
                "Every status needs a row in this table. REFUNDED follows DELIVERED, and is final.",
                "sed -i 's/OrderStatus.DELIVERED: set(),/OrderStatus.DELIVERED: {OrderStatus.REFUNDED},"
                "\\n    OrderStatus.REFUNDED: set(),/' src/orders/state_machine.py",
            ),
            ("The tests again.", "make test"),
        ],
        hidden_test="""
            self.service.move(self.order, OrderStatus.PAID, OrderStatus.SHIPPED, OrderStatus.DELIVERED)
            self.service.move(self.order, OrderStatus.REFUNDED)
        """,
    ),
    Script(
        task="Fraud review needs to pause paid orders. Add an ON_HOLD order status; "
        "an order on hold can go back to paid, or be cancelled.",
        turns=[
            ("First, the layout.", "git ls-files"),
            ("The statuses should be here.", "nl -ba src/orders/status.py"),
            ("I'll add ON_HOLD to the enum.", add_status("ON_HOLD")),
            ("Let me check that nothing broke.", "python3 -m pytest tests/ 2>&1 | tail -20"),
            ("pytest isn't installed, so I'll try unittest.", "python3 -m unittest"),
            ("That found no tests. The Makefile may know better.", "cat Makefile"),
            ("It sets the path and the start folder.", "make test 2>&1 | tail -20"),
            ("Where are transitions declared?", "grep -rn TRANSITIONS src"),
            ("Let me see the table.", "sed -n '1,10p' src/orders/state_machine.py"),
            (
                "PAID must lead to ON_HOLD, and ON_HOLD needs a row of its own.",
                "sed -i -e '/OrderStatus.PAID: /s/}/, OrderStatus.ON_HOLD}/' "
                "-e '/OrderStatus.PAID: /a\\    OrderStatus.ON_HOLD: "
                "{OrderStatus.PAID, OrderStatus.CANCELLED},' src/orders/state_machine.py",
            ),
            ("That should satisfy the check.", "make test 2>&1 | tail -20"),
        ],
        hidden_test="""
            self.service.move(self.order, OrderStatus.PAID, OrderStatus.ON_HOLD, OrderStatus.PAID)
            self.service.move(self.order, OrderStatus.ON_HOLD, OrderStatus.CANCELLED)
        """,
    ),
    Script(
        task="Discounted totals are a cent too low: 15% off 995 cents gives 845, and the invoice says 846. "
        "Round to the nearest cent.",
        turns=[
            ("I'll look for the discount.", "grep -rn discount src"),
            ("The floor division looks guilty.", "cat src/orders/pricing.py tests/test_pricing.py"),
            (
                "Adding half of the divisor rounds to the nearest cent, without floats.",
                "sed -i 's|return \\(.*\\) // 100|return (\\1 + 50) // 100|' src/orders/pricing.py",
            ),
            (
                "I'll add the case from the report.",
                add_test(
                    "test_pricing.py",
                    "test_totals_round_to_the_nearest_cent",
                    'self.assertEqual(total_cents([Line("tea", 995)], discount_percent=15), 846)',
                ),
            ),
            ("Now to run that file.", "cd tests && python3 -m unittest test_pricing"),
            ("The package can't be imported from there. Is there a test target?", "ls && cat Makefile"),
            ("There is, and it puts src on the path.", "make test"),
        ],
        hidden_test="""
            self.assertEqual(self.service.place([Line("tea", 995)], 15).total_cents, 846)
            self.assertEqual(self.service.place([Line("tea", 999)], 10).total_cents, 899)
        """,
    ),
    Script(
        task="Add a BACKORDERED order status for paid orders that are waiting for stock.",
        turns=[
            ("I'll read the enum.", "cat src/orders/status.py"),
            ("This needs one more member.", add_status("BACKORDERED")),
            ("Let me run the tests.", "pytest -q"),
            (
                "There is no pytest here. It's a one-line change, so an import will do as a check.",
                "cd src && python3 -c 'from orders.status import OrderStatus; print(list(OrderStatus))'",
            ),
        ],
        hidden_test="self.service.move(self.order, OrderStatus.PAID, OrderStatus.BACKORDERED)",
    ),
    Script(
        task="An order with no lines can be placed, for a total of 0. Raise ValueError instead.",
        turns=[
            ("I'll see how orders are placed.", "grep -n -A3 'def place' src/orders/service.py"),
            (
                "A guard at the top will do.",
                "sed -i '/def place/a\\        if not lines:\\n"
                """            raise ValueError("an order needs at least one line")' src/orders/service.py""",
            ),
            ("Let me see how the service is tested.", "cat tests/test_service.py"),
            (
                "I'll add a test for the guard.",
                add_test(
                    "test_service.py",
                    "test_an_empty_order_is_refused",
                    "self.assertRaises(ValueError, self.service.place, [])",
                ),
            ),
            ("Now to run it.", "python3 -m pytest tests/test_service.py -q"),
            ("No pytest. I'll look for the project's own way.", "grep -A1 '^test' Makefile"),
            ("It has a make target.", "make test"),
        ],
        hidden_test="self.assertRaises(ValueError, self.service.place, [])",
    ),
]


def shell(command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, shell=True, cwd=CHECKOUT, capture_output=True, text=True)


@contextmanager
def fresh_checkout() -> Iterator[None]:
    shutil.copytree(HERE / "service", CHECKOUT, ignore=shutil.ignore_patterns("__pycache__"))
    try:
        shell("git init -q && git add .").check_returncode()
        yield
    finally:
        shutil.rmtree(CHECKOUT)


def record(script: Script, instance: str) -> None:
    # Importing the agent makes a settings folder, so it waits until HOME is a temporary one.
    from minisweagent.agents.default import DefaultAgent
    from minisweagent.config import get_config_from_spec
    from minisweagent.environments.local import LocalEnvironment
    from minisweagent.models.test_models import DeterministicModel, make_output

    outputs = [
        make_output(f"THOUGHT: {thought}\n\n```mswea_bash_command\n{command}\n```", [{"command": command}], cost=0)
        for thought, command in [*script.turns, ("That completes the task.", SUBMIT)]
    ]
    config = get_config_from_spec("default.yaml")
    model = DeterministicModel(outputs=outputs, observation_template=config["model"]["observation_template"])
    agent = DefaultAgent(model, LocalEnvironment(cwd=str(CHECKOUT)), **config["agent"])
    agent.run(script.task, release="", version="", machine="")  # The prompt would describe this machine.
    agent.save(HERE / "runs" / f"{instance}.traj.json", {"instance_id": instance})


def grade(script: Script, instance: str) -> bool:
    """Grade as SWE-bench does: put the original tests back, add the hidden one, and run each."""
    patched = bool(shell("git diff").stdout)
    shell("git restore tests").check_returncode()
    original = [
        line.removeprefix("def ").partition("(")[0]
        for line in shell("grep -ho 'def test_.*' tests/*.py").stdout.splitlines()
    ]
    shell(add_test("test_service.py", "test_the_task_is_done", script.hidden_test)).check_returncode()
    status = {"FAIL_TO_PASS": run_tests(["test_the_task_is_done"]), "PASS_TO_PASS": run_tests(original)}
    resolved = not any(group["failure"] for group in status.values())
    report = {
        "patch_is_None": False,
        "patch_exists": patched,
        "patch_successfully_applied": patched,
        "resolved": resolved,
        "tests_status": status,
    }
    path = HERE / "logs" / instance / "report.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({instance: report}, indent=2) + "\n")
    return resolved


def run_tests(names: list[str]) -> dict[str, list[str]]:
    results = {"success": [], "failure": []}
    for name in names:
        done = shell(f"make test ARGS='-k {name}'")
        results["success" if done.returncode == 0 and "Ran 1 test" in done.stderr else "failure"].append(name)
    return results


def main() -> None:
    if CHECKOUT.exists():
        raise SystemExit(f"{CHECKOUT} is in the way; move it and record again.")
    with tempfile.TemporaryDirectory() as home:
        # The agent's commands inherit our environment.
        os.environ.clear()
        os.environ.update(HOME=home, PATH="/usr/bin:/bin", PYTHONDONTWRITEBYTECODE="1", MSWEA_SILENT_STARTUP="1")
        for number, script in enumerate(SCRIPTS, start=1):
            instance = f"example__order-service-{number}"
            with fresh_checkout():
                if shell("command -v pytest || python3 -c 'import pytest'").returncode == 0:
                    raise SystemExit("The runs need a system without pytest; record them in a container.")
                record(script, instance)
                print(instance, "resolved" if grade(script, instance) else "not resolved")


if __name__ == "__main__":
    main()
