"""A process loads only the backend that it uses."""

import subprocess
import sys

import pytest

from hardwon.core.login import Login


def modules_after(code):
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


@pytest.mark.parametrize("is_logged_in", [False, True])
def test_recalling_from_a_local_store_imports_neither_learning_nor_the_client(home, is_logged_in):
    if is_logged_in:
        Login(str(home), "http://127.0.0.1:9", "token", shared=("another",)).save()
    modules = modules_after("import hardwon; hardwon.Memory.open(project='shop').recall('Fix it')")
    assert "hardwon.recall" in modules
    assert not {"hardwon.learn", "hardwon.traces", "hardwon.remote", "httpx2"} & modules


def test_the_server_does_not_import_the_client():
    modules = modules_after("import hardwon.server.app")
    assert "hardwon.core.http_api" in modules
    assert "hardwon.remote" not in modules
