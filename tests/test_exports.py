"""What `import hardwon` offers."""

import ast
import inspect
import sys
import typing
from functools import cache

import hardwon
from hardwon.core import errors

# `Memory.conversation` calls this to hand over its own arguments.
INTERNAL_CALLS = {"Conversation.check_artifacts"}


@cache
def names_in(module_name):
    """A module's globals, with what it imports only for type checkers."""
    module = sys.modules[module_name]
    names = dict(vars(module))
    for statement in ast.parse(inspect.getsource(module)).body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
            exec(compile(ast.Module(statement.body, []), module_name, "exec"), names)
    return names


def calls_of(exported):
    """A function itself, or the public methods and properties of a class."""
    if inspect.isfunction(exported):
        return [exported]
    members = [member for name, member in inspect.getmembers_static(exported) if not name.startswith("_")]
    unwrapped = [inspect.unwrap(getattr(member, "fget", member)) for member in members]
    return [call for call in unwrapped if inspect.isfunction(call) and call.__module__.startswith("hardwon.")]


def classes_in(annotation):
    """Our own classes in an annotation, however deep."""
    if isinstance(annotation, type) and annotation.__module__.startswith("hardwon."):
        yield annotation
    origin = typing.get_origin(annotation)
    parts = [origin, *typing.get_args(annotation)] if origin else annotation if isinstance(annotation, list) else []
    for part in parts:
        yield from classes_in(part)


def test_every_type_that_a_public_call_takes_or_returns_is_exported():
    exported = [getattr(hardwon, name) for name in hardwon.__all__]
    users = {
        used: call.__qualname__
        for own in exported
        for call in calls_of(own)
        if call.__qualname__ not in INTERNAL_CALLS
        for annotation in typing.get_type_hints(call, names_in(call.__module__)).values()
        for used in classes_in(annotation)
    }
    assert {hardwon.Stats, hardwon.Dossier, hardwon.Method, hardwon.Records} <= users.keys()
    assert {used: call for used, call in users.items() if used not in exported} == {}


def test_every_exported_name_can_be_had():
    assert [getattr(hardwon, name).__name__ for name in hardwon.__all__] == hardwon.__all__


def test_every_error_of_the_tree_is_exported_and_drawn():
    tree = {name for name, value in vars(errors).items() if isinstance(value, type) and issubclass(value, Exception)}
    assert "HardwonError" in tree
    assert tree <= set(hardwon.__all__) & set(errors.__doc__.split())
