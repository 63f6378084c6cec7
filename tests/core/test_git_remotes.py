"""Every spelling of a remote names one project."""

import json

import pytest

from hardwon import Memory
from hardwon.core.login import Login
from hardwon.core.project_id import from_remote
from hardwon.core.settings import Settings
from tests.repository import Repository

SSH_CONFIG = """\
Include conf.d/*
Host work !other  # Two accounts
    HostName=github.com
Host git.acme.example
    HostName 10.0.0.7
"""


@pytest.fixture(autouse=True)
def ssh_config(tmp_path, monkeypatch):
    (tmp_path / ".ssh/conf.d").mkdir(parents=True)
    (tmp_path / ".ssh/config").write_text(SSH_CONFIG)
    (tmp_path / ".ssh/conf.d/forge").write_text('host forge\r\n\thostname "git.acme.example"\r\n')
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.mark.parametrize(
    ("project", "remote"),
    [
        ("acme/shop", "git@work:Acme/Shop.git"),
        ("acme/shop", "git@github.com-personal:acme/shop.git"),
        ("acme/shop", "ssh://git@ssh.github.com:443/acme/shop.git"),
        ("gitlab.com/acme/shop", "ssh://git@altssh.gitlab.com:443/acme/shop.git"),
        ("git.acme.example/shop", "forge:shop.git"),
        ("git.acme.example/shop", "git@git.acme.example:shop.git"),
        ("work/acme/shop", "https://work/acme/shop.git"),
        ("other/shop", "other:shop"),
        ("github.company.example/acme/shop", "git@github.company.example:acme/shop.git"),
        ("dev.azure.com/acme/web/_git/shop", "https://acme@dev.azure.com/acme/web/_git/shop"),
        ("dev.azure.com/acme/web/_git/shop", "git@ssh.dev.azure.com:v3/acme/web/shop"),
        ("dev.azure.com/acme/web/_git/shop", "https://acme.visualstudio.com/DefaultCollection/web/_git/shop"),
        ("dev.azure.com/acme/web/_git/shop", "acme@vs-ssh.visualstudio.com:v3/acme/web/shop"),
    ],
)
def test_a_remote_names_its_project(project, remote):
    assert from_remote(remote) == project


def test_what_was_kept_and_set_under_an_aliases_name_still_applies(tmp_path, home):
    repository = Repository(tmp_path / "shop")
    repository.git("remote", "set-url", "origin", "git@work:acme/shop.git")
    with Memory.open(project="work/acme/shop") as memory:
        memory.remember("Amounts are whole cents.")
    with Memory.open(project=str(repository.root)) as memory:
        assert (memory.project, len(memory.records.list())) == ("acme/shop", 1)

    (home / "config.toml").write_text('[projects."work/acme/shop"]\ndisable = true')
    assert Settings.load(home).for_project("acme/shop").disable
    saved = {"url": "https://team.example", "token": "t", "shared": [], "private": ["work/acme/shop"]}
    (home / "login.json").write_text(json.dumps(saved))
    assert not Login.at(str(home), saved["url"]).shares("acme/shop")
