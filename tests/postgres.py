"""A real PostgreSQL with pgvector, on loopback, that can be stopped and started again."""

import itertools
import os
import pwd
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import psycopg
import pytest

from hardwon.store import opening
from hardwon.store.postgres import PostgresStore

FETCHED = Path(__file__).resolve().parents[1] / ".services" / "bin"
PASSWORD = "swordfish"


def programs():
    """The folder of the programs of a PostgreSQL that has pgvector, or None."""
    found = (shutil.which("initdb", path=folder) for folder in (FETCHED, *os.get_exec_path()))
    return next(filter(_has_pgvector, (Path(initdb).resolve().parent for initdb in found if initdb)), None)


@cache
def _has_pgvector(folder):
    if not (pg_config := shutil.which("pg_config", path=folder)):
        return False
    shared = subprocess.run([pg_config, "--sharedir"], capture_output=True, text=True, check=True).stdout.strip()
    return Path(shared, "extension", "vector.control").exists()


def _free_port():
    """Below those that the system hands out, or another test could be given it during a restart."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


class Postgres:
    """A context manager. Unless it `is_durable` it never syncs, which a crash of the server alone does not show."""

    def __init__(self, *, is_durable=False, **settings):
        self._settings = {"fsync": "on" if is_durable else "off", "max_connections": 200, **settings}
        self._numbers = itertools.count()
        self.is_running = False

    def __enter__(self):
        # Not under pytest's folder, which only its owner may enter: PostgreSQL refuses to run as root.
        self._folder = Path(tempfile.mkdtemp(prefix="hardwon-postgres-"))
        self.data, self.log = self._folder / "data", self._folder / "log"
        self._as, self._prefix = {}, []
        if os.geteuid() == 0:
            self._stop_being_root()
        (self._folder / "password").write_text(PASSWORD)
        # A linguistic collation, as most servers have, under which "a" < "B".
        locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
        self._run("initdb", "-U", "hardwon", "--auth=password", "--pwfile=password", "--no-sync", *locale)
        self.port = _free_port()
        settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": "", **self._settings}
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        self.start()
        return self

    def __exit__(self, *_):
        if self.is_running:
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--timeout=120", "--log", self.log)
        self.is_running = True

    def stop(self, mode="fast"):
        """The mode `immediate` is a crash: the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "stop", "--wait", "--timeout=120", "--mode", mode)
        self.is_running = False

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://hardwon:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        """The URL of an empty one."""
        name = f"memory_{next(self._numbers)}"
        query(self.url(), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop_database(self, url):
        query(self.url(), f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _stop_being_root(self):
        nobody = pwd.getpwnam("nobody")
        as_nobody = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        if subprocess.run(["test", "-x", programs() / "initdb"], check=False, **as_nobody).returncode == 0:
            self._as = as_nobody
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
        else:  # The checkout is in a folder of root's alone. In a namespace, root can go by another name.
            self._prefix = ["unshare", f"--map-user={nobody.pw_uid}", f"--map-group={nobody.pw_gid}"]

    def _run(self, program, *arguments):
        command = [*self._prefix, programs() / program, "-D", self.data, *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, check=False, **self._as)
        assert done.returncode == 0, done.stderr + (self.log.read_text() if self.log.exists() else "")


def query(url, statement, values=None):
    """The rows that one statement gives, on a connection of its own."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values)
        return cursor.fetchall() if cursor.description else []


@pytest.fixture(scope="session")
def postgres():
    """The server of this test process. A test that stops it starts it again."""
    if not programs():
        pytest.skip("needs PostgreSQL with pgvector; run `make services`")
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def _migrated(postgres, tmp_path_factory):
    """The options for a database that has the schema, which is copied faster than it is made."""
    url = postgres.new_database()
    PostgresStore(url, tmp_path_factory.getbasetemp()).close()
    return f"TEMPLATE {url.rpartition('/')[2]} STRATEGY FILE_COPY"


@pytest.fixture
def database_url(postgres, _migrated):
    """That of an empty store."""
    url = postgres.new_database(_migrated)
    yield url
    if not postgres.is_running:
        postgres.start()
    postgres.drop_database(url)


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="keep each test's memory in PostgreSQL")


@pytest.fixture(scope="session", autouse=True)
def _database_for(request):
    """With --postgres, a database stands in for the file of each folder."""
    if not request.config.getoption("postgres"):
        yield None
        return
    server, template = request.getfixturevalue("postgres"), request.getfixturevalue("_migrated")
    url_for, open_database = cache(lambda folder: server.new_database(template)), opening._open_database

    def opened(folder, url, wait):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return open_database(folder, url or url_for(folder.resolve()), wait)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(opening, "_open_database", opened)
        yield url_for


@pytest.fixture(autouse=True)
def _database_for_subprocesses(_database_for, request, home, monkeypatch):
    if _database_for:
        url, server = _database_for(home.resolve()), request.getfixturevalue("postgres")
        monkeypatch.setenv("HARDWON_DATABASE_URL", url)
        request.addfinalizer(lambda: server.drop_database(url))
