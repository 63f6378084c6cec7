"""A real, small chat model on loopback. A test module imports the fixture."""

import json
import os
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest

SIZE = "135M"
# The first start installs a server and converts the model.
_START_SECONDS = 420


@pytest.fixture(scope="session")
def local_model(shared, real_home, tmp_path_factory):
    """The settings that name it."""
    tool, log = shared / "tools" / "local-llm", tmp_path_factory.mktemp("local-model") / "log"
    if not os.access(tool, os.X_OK):
        pytest.skip(f"needs {tool}")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}/v1"
    with log.open("w") as output:
        # The package managers that it uses are configured in the real home.
        environment = {**os.environ, "HOME": real_home}
        server = subprocess.Popen(
            [tool, SIZE, str(port)], stdout=output, stderr=output, env=environment, start_new_session=True
        )
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not _is_ready(url):
            if server.poll() is not None or time.monotonic() > deadline:
                pytest.skip(f"the local model did not start: {log.read_text(errors='replace')[-300:]}")
            time.sleep(0.5)
        # Two threads wait for each other at every step, which is slow while other tests keep the cores busy.
        single = {"model": "single", "from": "local", "parameters": {"num_thread": 1}, "stream": False}
        _fetch(url.replace("/v1", "/api/create"), json.dumps(single).encode())
        yield {"llm_base_url": url, "llm_model": "single"}
    finally:
        # Ollama ends its runner, which is in a group of its own, only if it is asked to stop.
        for how in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError):
                os.killpg(server.pid, how)
                time.sleep(1)
        server.wait()


def _is_ready(url):
    with suppress(OSError):
        return b'"local' in _fetch(f"{url}/models")
    return False


def _fetch(url, body=None):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body, timeout=30) as reply:
        return reply.read()
