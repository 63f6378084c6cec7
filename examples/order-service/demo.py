"""Learns the recorded runs into a throw-away store, and prints what the next agent would be told."""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = ("--project", "example/order-service")
SCENES = [
    ("Five runs on a small order service are learned.", "learn", "runs"),
    ("A new task starts.", "recall", "Add a RETURNED status for orders that a customer sends back", *PROJECT),
    (
        "A step fails.",
        "recall",
        "--error",
        "orders.state_machine.StateMachineError: no transitions declared for OrderStatus.RETURNED",
        *PROJECT,
    ),
    (
        "An error that no run has met gets no answer.",
        "recall",
        "--error",
        "ImportError: no payment gateway is configured",
        *PROJECT,
    ),
]


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        for caption, *arguments in SCENES:
            print(f"\n# {caption}\n$ hardwon {shlex.join(arguments)}", flush=True)
            subprocess.run(
                [sys.executable, "-m", "hardwon", *arguments],
                cwd=Path(__file__).parent,
                env={**os.environ, "HARDWON_HOME": home},
                check=True,
            )


if __name__ == "__main__":
    main()
