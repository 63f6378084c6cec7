"""What `import hardwon` offers."""

import inspect

import hardwon
from hardwon.core import errors
from tests.public_api.annotations import annotations_of, classes_in, function_of, is_ours

# Only hardwon calls these, with objects of its own. docs/public-api.md says so.
INTERNAL_CALLS = {"Conversation.check_artifacts", "Log.runs"}


def calls_of(exported):
    """A function itself, or the public methods and properties of a class."""
    members = [member for name, member in inspect.getmembers_static(exported) if not name.startswith("_")]
    return [call for call in map(function_of, [exported, *members]) if call and is_ours(call)]


def test_every_type_that_a_public_call_takes_or_returns_is_exported():
    exported = [getattr(hardwon, name) for name in hardwon.__all__]
    users = {
        used: call.__qualname__
        for own in exported
        for call in calls_of(own)
        if call.__qualname__ not in INTERNAL_CALLS
        for annotation in annotations_of(call).values()
        for used in classes_in(annotation, call.__module__)
    }
    assert {hardwon.Stats, hardwon.Dossier, hardwon.Method, hardwon.Records} <= users.keys()
    assert {used: call for used, call in users.items() if used not in exported} == {}


def test_every_exported_name_can_be_had():
    assert [getattr(hardwon, name).__name__ for name in hardwon.__all__] == hardwon.__all__


def test_every_error_of_the_tree_is_exported_and_drawn():
    tree = {name for name, value in vars(errors).items() if isinstance(value, type) and issubclass(value, Exception)}
    assert "HardwonError" in tree
    assert tree <= set(hardwon.__all__) & set(errors.__doc__.split())
