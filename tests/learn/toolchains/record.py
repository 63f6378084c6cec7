"""Run the scripts in scripts.toml with real toolchains, and save what happened in sessions/.

Usage: python record.py [NAME ...]
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

HERE = Path(__file__).resolve().parent
# The recordings show this path, so it is the same on every machine.
SCRATCH = Path("/tmp/scratch")
HOME = SCRATCH / "home"
NOBODY = 65534
# Enough for an install or a first build on a busy machine.
TIMEOUT_SECONDS = 180
# Installers need these behind a proxy.
PASSED_ON = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "PIP_CERT", "HTTPS_PROXY")
PRIVATE = re.compile(r"/root\b|/work\b|(?<!scratch)/home/|/Users/|://\S*(?:registry|pypi|pythonhosted)")


def environment():
    # Rust's own folder stands in for rustup's launchers, which look for it in the real home.
    rust = subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip()
    postgres = subprocess.check_output(["pg_config", "--bindir"], text=True).strip()
    return {name: os.environ[name] for name in PASSED_ON if name in os.environ} | {
        "PATH": f"/usr/bin:/bin:{postgres}:{rust}/bin",
        "HOME": str(HOME),
        "LANG": "C.UTF-8",
        "MAVEN_OPTS": f"-Duser.home={HOME}",
        "NPM_CONFIG_UPDATE_NOTIFIER": "false",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        **{f"GIT_{role}_NAME": "agent" for role in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{role}_EMAIL": "agent@example.com" for role in ("AUTHOR", "COMMITTER")},
    }


def run(command, *, timeout=TIMEOUT_SECONDS, **options):
    """One step, in a new shell with both streams together, as an agent's harness runs it."""
    with subprocess.Popen(
        ["bash", "-c", command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    ) as process:
        try:
            output, code = process.communicate(timeout=timeout)[0], process.returncode
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            output, code = f"{process.communicate()[0]}Command timed out after {timeout}s\n", 124
    return {"action": command, "observation": output, "exit_code": code}


def lay_out(folder, files, owner):
    folder.mkdir()
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    if owner is not None:
        for path in (folder, *folder.rglob("*")):
            os.chown(path, owner, owner)


def record(script, project):
    folder = SCRATCH / script["project"]
    # Root is refused nothing, and PostgreSQL will not run as root.
    user = NOBODY if script.get("unprivileged") and os.geteuid() == 0 else None
    options = {"cwd": folder, "env": environment() | script.get("env", {}), "user": user, "group": user}
    lay_out(folder, project.get("files", {}) | script.get("files", {}), user)
    try:
        setup = run(f"set -e\n{project.get('setup', '')}\n{script.get('setup', '')}", **options)
        if setup["exit_code"]:
            raise SystemExit(f"The set-up failed:\n{setup['observation']}")
        timeout = script.get("timeout", TIMEOUT_SECONDS)
        steps = [
            run(step.strip().replace("$PROJECT", str(folder)), timeout=timeout, **options) for step in script["steps"]
        ]
    finally:
        run(script.get("teardown", ""), **options)
        shutil.rmtree(folder)
    return {"task": script["task"], "cwd": str(folder), "steps": steps}


def main(names):
    plan = tomllib.loads((HERE / "scripts.toml").read_text())
    SCRATCH.mkdir()
    try:
        HOME.mkdir()
        for name in names or plan["scripts"]:
            print(name, flush=True)
            script = plan["scripts"][name]
            session = record(script, plan["projects"].get(script["project"], {}))
            text = json.dumps(session, indent=1, ensure_ascii=False) + "\n"
            if found := PRIVATE.search(text):
                raise SystemExit(f"Not saved, because it shows {found[0]!r} of this machine.")
            (HERE / "sessions" / f"{name}.json").write_text(text)
    finally:
        shutil.rmtree(SCRATCH)


if __name__ == "__main__":
    main(sys.argv[1:])
