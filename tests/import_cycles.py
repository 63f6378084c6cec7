"""An import-linter contract that forbids circles of imports between modules. `make lint` runs it.

The linter's own `acyclic_siblings` compares whole packages, and misses a circle through a package's `__init__.py`.
"""

from graphlib import CycleError, TopologicalSorter

from importlinter import Contract, ContractCheck, output


class NoImportCycles(Contract):
    """Imports inside functions and under TYPE_CHECKING count like any other."""

    def check(self, graph, verbose, **_):
        importers = {module: graph.find_modules_that_directly_import(module) for module in sorted(graph.modules)}
        try:
            TopologicalSorter(importers).prepare()
        except CycleError as error:
            return ContractCheck(kept=False, metadata={"cycle": error.args[1]})
        return ContractCheck(kept=True)

    def render_broken_contract(self, check):
        output.print_error(" -> ".join(check.metadata["cycle"]))
