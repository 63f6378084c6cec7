"""A real S3-compatible server, SeaweedFS, on loopback."""

import itertools
import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import pytest
from obstore.exceptions import BaseError
from obstore.store import S3Store

from tests.postgres import FETCHED
from tests.uploading import eventually

_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_KEY, _SECRET, _BUCKET = "hardwon", "swordfish", "runs"


class Seaweed:
    def __init__(self, port):
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_REGION": "us-east-1",
        }
        self._numbers = itertools.count()

    def new_folder(self):
        return f"s3://{_BUCKET}/store-{next(self._numbers)}"

    def objects(self, url):
        """The content of each, by its name."""
        store = self._store(url)
        return {entry["path"]: bytes(store.get(entry["path"]).bytes()) for entry in store.list().collect()}

    def takes_objects(self):
        try:
            return bool(self._store(f"s3://{_BUCKET}").put("ready", b"x" * 100))
        except (BaseError, OSError):
            return False

    def _store(self, url):
        return S3Store.from_url(
            url,
            endpoint=self.variables["AWS_ENDPOINT_URL"],
            access_key_id=_KEY,
            secret_access_key=_SECRET,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )


@contextmanager
def running(program, folder):
    with ExitStack() as held:
        ports = {name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in _PORTS}
    identity = {"name": _KEY, "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = {
        **ports,
        "dir": ".",
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
        "master.volumeSizeLimitMB": 16,
        "volume.max": 32,
        "volume.minFreeSpace": 0,
        "filer.localSocket": "filer.sock",
        "s3": "true",
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "s3.port.iceberg": 0,
    }
    command = [program, "server", *(f"-{name}={value}" for name, value in options.items())]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env={"HOME": str(folder)}, stdout=log, stderr=log) as process,
    ):
        try:
            server = Seaweed(ports["s3.port"])
            eventually(lambda: process.poll() is not None or server.takes_objects())
            assert process.poll() is None, (folder / "log").read_text()
            yield server
        finally:
            process.kill()


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    program = shutil.which("weed", path=f"{FETCHED}{os.pathsep}{os.environ['PATH']}")
    if not program:
        pytest.skip("needs SeaweedFS; run `make services`")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        with running(program, tmp_path_factory.mktemp("seaweed")) as server:
            for name, value in server.variables.items():
                patch.setenv(name, value)
            yield server
