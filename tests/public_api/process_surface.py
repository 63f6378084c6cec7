"""Describes what the `hardwon` command offers, by running it: flags, JSON, routes, MCP tools, settings and hooks."""

import asyncio
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
from mcp import Client, StdioServerParameters
from typer.main import get_command

from hardwon import Settings, UsageError
from hardwon.cli.app import build

RUNS = Path(__file__).parents[2] / "examples" / "order-service" / "runs"
COMMAND = [sys.executable, "-m", "hardwon"]
# The keys of these objects are data.
MAPS = {"written", "metadata", "before", "after", "versions", "counts", "no_bearing_by_kind"}
JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
NOTE = "Always run the linter before you commit."


class Machine:
    """A user's machine in a folder: a home, a repository, and no program but git."""

    def __init__(self, folder):
        self.folder, self.project, self.home = folder, folder / "shop", folder / "store"
        self.project.mkdir()
        (folder / "git").symlink_to(shutil.which("git"))
        subprocess.run(["git", "init", "-q", self.project], check=True)
        self.variables = {"HOME": str(folder), "PATH": str(folder), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        self.variables |= {"HARDWON_HOME": str(self.home), "HARDWON_EMBEDDING_MODEL": "none"}

    def run(self, line, stdin="", **variables):
        command, variables = [*COMMAND, *shlex.split(line)], self.variables | variables
        done = subprocess.run(command, input=stdin, cwd=self.project, env=variables, capture_output=True, text=True)
        assert done.stdout or not done.returncode, f"hardwon {line}: {done.stderr}"
        return done.stdout

    @contextmanager
    def serving(self):
        """Runs a team's server. Gives its URL, and the variables that name its store."""
        store = {"HARDWON_HOME": str(self.folder / "server")}
        command, variables = [*COMMAND, "serve", "--port", "0"], self.variables | store
        with subprocess.Popen(command, env=variables, stderr=subprocess.PIPE, text=True) as server:
            try:
                yield next(line.split()[-1] for line in server.stderr if line.startswith("Serving")), store
            finally:
                server.terminate()


def commands(machine):
    return dict(_flags("hardwon", get_command(build())))


def _flags(name, command):
    described, position = {}, 0
    for parameter in command.params:
        form, _ = parameter.get_help_record(command.context_class(command)) or ("", "")
        choices = re.findall(r"[\w-]+(?=\|)|(?<=\|)[\w-]+", form)
        traits = [f"choice {choice}" for choice in choices]
        traits += [trait for trait in ("required", "multiple") if getattr(parameter, trait)]
        traits += [f"variable {parameter.envvar}"] if parameter.envvar else []
        if parameter.param_type_name == "argument":
            position += 1
            described[f"argument {position}"] = [*traits, "multiple"] if parameter.nargs < 0 else traits
        else:
            traits.append("flag" if parameter.is_flag else "takes a value")
            described |= dict.fromkeys([*parameter.opts, *parameter.secondary_opts], traits)
    yield name, described
    for word, inner in getattr(command, "commands", {}).items():
        yield from _flags(f"{name} {word}", inner)


def json_fields(machine):
    """Of every command with --json but `move`, `experiment` and `analyze`, which need PostgreSQL or agents."""
    surface = {}

    def ask(name, arguments="", stdin="", **variables):
        printed = json.loads(machine.run(f"{name} {arguments} --json", stdin, **variables))
        _add_fields(surface, f"{name} --json", printed)
        return printed

    _use_alone(machine, ask)
    _use_in_a_team(machine, ask)
    return surface


def _use_alone(machine, ask):
    runs = shlex.quote(str(RUNS))
    (machine.project / "broken.json").write_text("{")
    ask("inspect", f"{runs} broken.json")
    ask("replay", f"{runs} broken.json")
    ask("learn", f"{runs} broken.json --project .")
    ask("grade", "example__order-service-1 failure")
    note = ask("remember", shlex.quote(NOTE))["id"]
    ask("recall", "'Run the linter and the tests before you commit'")
    machine.run("hook", hook_payload(machine, "UserPromptSubmit"))
    # One of each kind, chosen by its text, because the list's order depends on ids that differ between machines.
    records = sorted(ask("list")["records"], key=lambda record: record["content"])
    for record in {record["kind"]: record for record in records}.values():
        ask("show", record["id"])
    for name in ("why", "why --list", "stats", "audit", "spending", "doctor", "promote", "project review"):
        ask(name)
    guess = ask("remember", "'Prices are kept in cents.' --source agent")["id"]
    ask("review", f"--approve {guess}")
    ask("edit", f"{note} --confidence 0.9")
    for name in ("deprecate", "restore", "archive"):
        ask(name, note)
    ask("checkpoint save", "task", json.dumps({"task": "Fix the cart", "constraints": ["Never round prices."]}))
    ask("checkpoint resume", "task")
    ask("checkpoint finish", "task")
    for name in ("export", "import"):
        ask(name, "export.jsonl")
    ask("backup", "backup.db")
    ask("pool", "pool --estimate", HARDWON_LLM_COMMAND="git --version")
    ask("forget", f"{note} --reason Outdated --yes")
    [project] = ask("projects")["projects"]
    ask("project merge", f"{project['id']} acme/store --yes")

    tasks = [{"id": split, "question": "Revenue", "gold": ["orders"], "split": split} for split in ("past", "test")]
    retrieval_set = {
        "artifacts": [{"id": "orders", "text": "orders(id, total)"}],
        "tasks": tasks,
        "search": [{"id": task["id"], "results": ["orders"]} for task in tasks],
    }
    for name, rows in retrieval_set.items():
        (machine.project / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    ask("eval artifacts", ".")


def _use_in_a_team(machine, ask):
    with machine.serving() as (url, store):
        token = ask("token create", "--user ann --org acme --all-projects", **store)["token"]
        ask("login", f"{url} --token {token}")
        ask("share", "acme/cart")
        ask("sync")
        ask("unshare", "acme/cart")
        ask("token list", **store)
        ask("token revoke", token, **store)


def _add_fields(surface, path, value):
    if isinstance(value, list):
        for item in value:
            _add_fields(surface, f"{path}[]", item)
    elif isinstance(value, dict):
        for name, inner in value.items():
            traits = surface.setdefault(path, {}).setdefault(name, [])
            if inner is not None and JSON_TYPES[type(inner)] not in traits:
                traits.append(JSON_TYPES[type(inner)])
            if name not in MAPS:
                _add_fields(surface, f"{path} {name}", inner)


def routes(machine):
    with machine.serving() as (url, _):
        document = httpx.get(f"{url}/openapi.json", trust_env=False).json()
    surface, schemas = {}, document["components"]["schemas"]
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            name = f"{method.upper()} {path}"
            parameters = operation.get("parameters", ())
            query = {
                "properties": {own["name"]: own["schema"] for own in parameters},
                "required": [own["name"] for own in parameters if own.get("required")],
            }
            surface |= _schema(name, query, schemas, is_input=True)
            surface |= _schema(f"{name} body", _body(operation.get("requestBody", {})), schemas, is_input=True)
            for status, response in operation["responses"].items():
                if status.startswith("2"):
                    surface[name][f"status {status}"] = []
                    surface |= _schema(f"{name} answer", _body(response), schemas, is_input=False)
    return surface


def _body(message):
    return message.get("content", {}).get("application/json", {}).get("schema", {})


def _schema(path, schema, schemas, *, is_input):
    """The fields of each object in a JSON Schema, and the places of each tuple."""
    forms = list(_forms(schema, schemas))
    for form in forms:
        if items := form.get("items") or form.get("additionalProperties"):
            yield from _schema(f"{path}[]", items, schemas, is_input=is_input) if items is not True else ()
    for index, form in enumerate(form for form in forms if "properties" in form or "prefixItems" in form):
        members = form.get("properties") or {str(at): item for at, item in enumerate(form.get("prefixItems", ()))}
        place, described = f"{path}{index or ''}", {}
        for name, member in members.items():
            described[name] = _traits(list(_forms(member, schemas)), is_input=is_input)
            described[name] += ["required"] if is_input and name in form.get("required", ()) else []
            yield from _schema(f"{place} {name}", member, schemas, is_input=is_input)
        if not is_input and "prefixItems" in form:
            described["length"] = [str(len(members))]
        yield place, described


def _forms(schema, schemas):
    if "$ref" in schema:
        yield from _forms(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    elif "anyOf" in schema:
        for form in schema["anyOf"]:
            yield from _forms(form, schemas)
    else:
        yield schema


def _traits(forms, *, is_input):
    """An input may come to accept more. An answer may not come to give more, since clients refuse what is new."""
    values = sorted({str(value) for form in forms for value in form.get("enum") or [form.get("type", "any")]})
    return values if is_input else ["|".join(values)]


def mcp_tools(machine):
    async def listed():
        program, *arguments = COMMAND
        server = StdioServerParameters(command=program, args=[*arguments, "mcp"], env=machine.variables)
        async with Client(server) as client:
            return (await client.list_tools()).tools

    surface = {}
    for tool in asyncio.run(listed()):
        for name, schema in ((tool.name, tool.input_schema), (f"{tool.name} answer", tool.output_schema or {})):
            surface |= _schema(name, schema, schema.get("$defs"), is_input=name == tool.name)
    return surface


def settings(machine):
    """The keys that config.toml accepts, which the error for an unknown key lists."""
    surface = {}
    machine.home.mkdir()
    for entry, table in (("config.toml", ""), ("config.toml projects", "[projects.shop]")):
        (machine.home / "config.toml").write_text(f"{table}\nunknown = 1")
        with pytest.raises(UsageError) as refusal:
            Settings.load(machine.home)
        known = str(refusal.value).partition("Known: ")[2]
        surface[entry] = {name: [] for name in re.findall(r"\w+", known)}
    return surface


def installed_hooks(machine):
    """For each event, the command lines that `init` gives to agents. HOME stands for the store's folder."""
    machine.run("init --yes --agent claude-code --agent codex")
    lines = {}
    for file in (".claude/settings.local.json", ".codex/hooks.json"):
        for event, [group] in json.loads((machine.project / file).read_text())["hooks"].items():
            arguments = shlex.split(group["hooks"][0]["command"].replace(str(machine.home), "HOME"))[1:]
            lines.setdefault(shlex.join(arguments), []).append(event)
    return lines


def hook_payload(machine, event, conversation="talk"):
    request = "Fix the total of the cart, and the linter's warning about it"
    step = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_response": "", "error": "Exit code 1"}
    where = {"session_id": conversation, "cwd": str(machine.project)}
    return json.dumps({"hook_event_name": event, "prompt": request, "source": "startup", **where, **step})


SECTIONS = {describe.__name__: describe for describe in (commands, json_fields, routes, mcp_tools, settings)}
