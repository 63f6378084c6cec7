"""The linter fails on a circle of imports, however it is hidden."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SETTINGS = """
[tool.importlinter]
root_package = "shop"
contract_types = ["no_import_cycles: tests.import_cycles.NoImportCycles"]
contracts = [{ name = "No circles", type = "no_import_cycles" }]
"""


def lint(folder, tax):
    """Lints a package in which `shop` imports `shop.cart`, which imports `shop.prices.tax`, which holds `tax`."""
    (folder / "shop/prices").mkdir(parents=True)
    sources = {
        "__init__": "import shop.cart",
        "cart": "import shop.prices.tax",
        "prices/__init__": "",
        "prices/tax": tax,
    }
    for name, source in sources.items():
        (folder / f"shop/{name}.py").write_text(source)
    (folder / "pyproject.toml").write_text(SETTINGS)
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "COLUMNS": "200"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def test_a_chain_of_imports_passes(tmp_path):
    result = lint(tmp_path, "")
    assert (result.returncode, "No circles KEPT" in result.stdout) == (0, True)


@pytest.mark.parametrize(
    ("tax", "closing_import"),
    [
        ("def rate():\n    import shop.cart", "shop.prices.tax -> shop.cart"),
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import shop.cart", "shop.prices.tax -> shop.cart"),
        ("from shop import CURRENCY", "shop.prices.tax -> shop"),
    ],
)
def test_a_circle_fails_and_is_shown(tmp_path, tax, closing_import):
    result = lint(tmp_path, tax)
    assert result.returncode == 1
    assert closing_import in result.stdout
    assert "shop.cart -> shop.prices.tax" in result.stdout
