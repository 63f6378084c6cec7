"""Experiments through the real Harbor, in Harbor's own environment."""

import json
import os
from pathlib import Path

import pytest

from tests.agents.harbor.test_trials import ENVIRONMENT, HARBOR, make_task
from tests.agents.shop import FAILING, FIX, SUBMIT, briefings, calls, run_agent
from tests.chat_server import chat_server
from tests.lab.experiments import embedded, write_config
from tests.scripted_model import script

PYTHON = HARBOR.with_name("python")
PAPER = Path(__file__).parents[3] / "examples" / "experiments" / "paper-transfer.toml"
KEY = "a-key-that-stays-off-the-disk"
VALIDATION = """
import json, sys
from pathlib import Path
from harbor.agents.factory import AgentFactory
from harbor.models.job.config import JobConfig
from minisweagent.config import get_config_from_spec
from hardwon.agents import harbor_trials as harbor
from hardwon.lab.experiment.config import load
from hardwon.lab.experiment.harbor_tasks import TrialKey, mini_config, source_of

config = load(Path(sys.argv[1]))
specs = {name: mini_config(config, name, TrialKey("arm", "domain", "task", 0)) for name in config.models}
job = JobConfig(
    datasets=[harbor.dataset_config(source_of(domain, Path())) for domain in config.domains],
    agents=[harbor.agent_config(model.name, specs[name]) for name, model in config.models.items()],
    environment=harbor.environment_config(config.harbor.environment),
    n_attempts=config.attempts,
    n_concurrent_trials=config.concurrency,
)
job = JobConfig.model_validate_json(job.model_dump_json())
for agent in job.agents:
    AgentFactory.run_preflight(agent, skip_credential_checks=True)
print(json.dumps({
    "packages": [dataset.is_package() for dataset in job.datasets],
    "tasks": [domain.tasks for domain in config.domains],
    "environment": job.environment.type.value,
    "model": job.agents[0].model_name,
    "mini": get_config_from_spec(job.agents[0].kwargs["mini_config"][0]),
}))
"""

pytestmark = pytest.mark.skipif(not HARBOR.exists(), reason="needs Harbor; `make harbor` installs it")


def test_the_paper_s_configuration_is_valid_for_harbor(tmp_path):
    with chat_server() as server:
        done = run_agent(PYTHON, "-c", VALIDATION, PAPER, cwd=tmp_path, server=server)
    assert json.loads(done.stdout.splitlines()[-1]) == {
        "packages": [True] * 6,
        "tasks": [100, 100, 100, 89, 90, 12],
        "environment": "docker",
        "model": "openai/gpt-5-mini",
        "mini": {"agent": {"step_limit": 50}},
    }


def test_an_experiment_runs_through_harbor_and_resumes(bubblewrap, tmp_path):
    make_task(tmp_path / "red" / "cart", "Fix the cart")
    make_task(tmp_path / "green" / "coupons", "Add coupons")
    make_task(tmp_path / "green" / "tax", "Add tax")
    (make_task(tmp_path / "green" / "broken", "Never mind") / "environment" / "Dockerfile").write_text("FROM debian\n")
    lessons = script()

    def reply(prompt):
        """The agent finds the fix only with memory."""
        if isinstance(prompt, list):
            return embedded(prompt)
        if "tools" not in (request := server.requests[-1]):
            return lessons(prompt)
        return calls("bash", SUBMIT if len(request["messages"]) > 2 else FIX if briefings(request) else FAILING)[0]

    def experiment(status, skip=(), **keys):
        config = write_config(
            tmp_path / "trial.toml",
            server,
            models={"a": {"name": "a", "base_url": server.url, "api_key_env": "KEY", "prompt_price": 1000}},
            harbor={"environment": {"import_path": ENVIRONMENT}},
            domains=[{"name": "red", "folder": "red"}, {"name": "green", "folder": "green", "skip": list(skip)}],
            arms=[{"name": "stepwise", "stepwise": True}],
            **keys,
        )
        command = PYTHON, "-m", "hardwon", "experiment", config, "--out", "out", "--json"
        done = run_agent(*command, cwd=tmp_path, server=server, status=status, PATH=os.environ["PATH"], KEY=KEY)
        return json.loads(done.stdout)

    with chat_server(reply) as server:
        # The cap is reached within the second trial, which then counts for nothing.
        capped = experiment(1, skip=["broken"], max_tokens=300)
        assert ("cap" in capped["stopped"], capped["arms"][0]["tasks"], capped["spending"]["agents"]["calls"]) == (
            True,
            1,
            3,
        )
        faulty = experiment(1)
        assert "broken (green)" in faulty["stopped"]
        assert faulty["arms"][0]["tasks"] == 3
        report = experiment(0, skip=["broken"])
    without, arm = report["arms"]
    assert arm["fixed"] == [["green", "coupons"], ["green", "tax"], ["red", "cart"]]
    assert [without["figures"][name]["value"]["value"] for name in ("steps", "tokens", "cost")] == pytest.approx(
        [2, 220, 0.2]
    )
    asked = [request for request in server.requests if "tools" in request]
    assert len(asked) == report["spending"]["agents"]["calls"] == 13
    assert {request["headers"]["Authorization"] for request in asked} == {f"Bearer {KEY}"}
    assert not [path for path in (tmp_path / "out").rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert any("./run-tests" in str(request["messages"]) for request in server.requests if "response_format" in request)
