"""Describes what a Python program can reach from some import paths."""

import dis
import inspect
import symtable
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

from tests.public_api.annotations import annotations_of, classes_in, function_of, is_ours

# Programs get these from `Memory`. Their constructors take inner objects.
NOT_CONSTRUCTED = {"hardwon.Memory", "hardwon.Task", "hardwon.Conversation"}
PROTOCOLS = {f"__{name}__" for name in ("enter", "exit", "aenter", "aexit", "iter", "len", "getitem", "bool", "str")}


def describe(paths):
    """A class that has no path of its own is named by the way to it, so it may be renamed or moved."""
    surface = {path: _defined_in_source(path) for path in paths if ".harbor" in path}
    named = {path: resolve_name(path) for path in paths if path not in surface}
    for path, thing in named.items():
        if inspect.isfunction(thing):
            surface.update(_call(path, thing, set(named.values())))
            continue
        surface.update(_class(path, thing, set(named.values())))
        if issubclass(thing, Exception):
            surface[f"{path} derives from"] = {base.__name__: [] for base in thing.__mro__}
        elif not issubclass(thing, Enum) and path not in NOT_CONSTRUCTED:
            surface[f"{path}()"] = _parameters(thing)
    return surface


def _defined_in_source(path):
    """Harbor lives in an environment of its own, so its adapters cannot be imported here."""
    module, name = path.split(":")
    file = find_spec(module).origin
    return {name: []} if name in symtable.symtable(Path(file).read_text(), file, "exec").get_identifiers() else {}


def _class(path, cls, known):
    if issubclass(cls, Enum):
        yield path, {name: [f"value {member.value!r}"] for name, member in cls.__members__.items()}
        return
    members = {}
    for base in filter(is_ours, reversed(cls.__mro__)):
        members |= {name: [] for name in _assigned_in(base) if _is_public(name)}
        for name, annotation in annotations_of(base).items():
            if _is_public(name):
                members[name] = []
                yield from _reached(f"{path}.{name}", classes_in(annotation, base.__module__), known)
        for name, member in vars(base).items():
            if _is_public(name) and (function := function_of(member)):
                is_method = callable(member) or isinstance(member, classmethod)
                members[name] = ["method"] if is_method else []
                if is_method and name not in PROTOCOLS:
                    yield from _call(f"{path}.{name}", function, known)
                elif not is_method:  # A property is described like a field, so that one may become the other.
                    classes = classes_in(annotations_of(function).get("return"), function.__module__)
                    yield from _reached(f"{path}.{name}", classes, known)
    yield path, members


def _call(path, function, known):
    yield f"{path}()", _parameters(function)
    for name, annotation in annotations_of(function).items():
        classes = classes_in(annotation, function.__module__)
        if name == "return":
            yield from _reached(f"{path}() result", classes, known)
        else:
            yield from _reached(f"{path}({name}=)", (cls for cls in classes if issubclass(cls, Enum)), known)


def _reached(path, classes, known):
    for index, cls in enumerate(cls for cls in classes if cls not in known):
        yield from _class(f"{path}{index or ''}", cls, known | {cls})


def _parameters(call):
    described = {}
    parameters = [own for name, own in inspect.signature(call).parameters.items() if name not in ("self", "cls")]
    for position, parameter in enumerate(parameters):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            described["*" if parameter.kind is parameter.VAR_POSITIONAL else "**"] = []
            continue
        traits = described[parameter.name] = [] if parameter.kind is parameter.KEYWORD_ONLY else [f"at {position}"]
        if parameter.default is parameter.empty:
            traits.append("required")
        elif isinstance(parameter.default, bool | str) and parameter.default != "":
            traits.append(f"default {parameter.default}")
    return described


def _assigned_in(cls):
    """The attributes that the constructor sets."""
    constructor = function_of(vars(cls).get("__init__"))
    return (
        [step.argval for step in dis.get_instructions(constructor) if step.opname == "STORE_ATTR"]
        if constructor
        else []
    )


def _is_public(name):
    return not name.startswith("_") or name in PROTOCOLS
