"""Reads type annotations, also those whose names are imported only for type checkers."""

import ast
import inspect
import sys
import typing
from functools import cache


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("hardwon.")


def annotations_of(thing):
    """The evaluated annotations of a function, or of the fields that a class itself declares."""
    return inspect.get_annotations(thing, globals=_globals_of(thing.__module__), locals={}, eval_str=True)


def classes_in(annotation, module):
    """Our own classes in an annotation, however deep. Quoted names are looked up in `module`."""
    if isinstance(annotation, typing.ForwardRef):
        annotation = eval(annotation.__forward_arg__, _globals_of(module))
    if isinstance(annotation, type) and is_ours(annotation):
        yield annotation
    origin = typing.get_origin(annotation)
    parts = [origin, *typing.get_args(annotation)] if origin else annotation if isinstance(annotation, list) else []
    for part in parts:
        yield from classes_in(part, module)


def function_of(member):
    """The function behind a method, a class method or a property; None for anything else."""
    for wrapped in ("fget", "func", "__func__"):
        member = getattr(member, wrapped, member)
    return inspect.unwrap(member) if inspect.isfunction(member) else None


@cache
def _globals_of(module_name):
    module = sys.modules[module_name]
    names = dict(vars(module))
    for statement in ast.parse(inspect.getsource(module)).body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == "TYPE_CHECKING":
            exec(compile(ast.Module(statement.body, []), module_name, "exec"), names)
    return names
