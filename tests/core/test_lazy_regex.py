import gc
import pkgutil
import re
from importlib import import_module

from hardwon.core.lazy_regex import any_case, any_of, regex


def test_a_pattern_matches_as_a_compiled_one_does():
    assert regex(r"(\d+) passed", re.IGNORECASE).search("3 PASSED")[1] == "3"
    assert any_of("^a$", "^b$").findall("a\nB\nb") == ["a", "b"]
    assert any_case("^a$", "^b$").findall("a\nB\nb") == ["a", "B", "b"]


def test_every_pattern_compiles():
    for name in ("core", "signals", "clients", "traces", "learn", "recall"):
        package = import_module(f"hardwon.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    lazy = type(regex(""))
    compiled = [own.match for own in gc.get_objects() if type(own) is lazy]
    assert len(compiled) > 100
