"""What `import hardwon` offers."""

import hardwon
from hardwon.core import errors


def test_every_exported_name_can_be_had():
    assert [getattr(hardwon, name).__name__ for name in hardwon.__all__] == hardwon.__all__


def test_every_error_of_the_tree_is_exported_and_drawn():
    tree = {name for name, value in vars(errors).items() if isinstance(value, type) and issubclass(value, Exception)}
    assert "HardwonError" in tree
    assert tree <= set(hardwon.__all__) & set(errors.__doc__.split())
