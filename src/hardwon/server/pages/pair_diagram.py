"""Lay out pairs as lines between two columns of artifacts. Linked artifacts are grouped, so few lines cross."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hardwon.core.artifact import Relation
from hardwon.core.record import Record
from hardwon.server.pages.treemap import shorten_path
from hardwon.signals.source_and_test_files import is_test

_WIDTH, _LEFT, _RIGHT = 1100, 450, 650
_ROW_HEIGHT, _CLUSTER_GAP = 20, 6
_MAX_LABEL_CHARS = 58
_MAX_THICKNESS = 5


class Node(NamedTuple):
    artifact: str
    x: int
    y: float

    @property
    def is_left(self) -> bool:
        return self.x == _LEFT

    @property
    def label(self) -> tuple[str, str]:
        """The artifact's folder and its name."""
        folder, slash, name = shorten_path(self.artifact, _MAX_LABEL_CHARS).rpartition("/")
        return folder + slash, name


class DiagramLine(NamedTuple):
    record: Record
    path: str

    @property
    def thickness(self) -> int:
        return min(self.record.witnesses, _MAX_THICKNESS)

    @property
    def is_proven(self) -> bool:
        return Relation(self.record.metadata.get("relation", Relation.USED_TOGETHER)).is_proof


class Diagram(NamedTuple):
    width: int
    height: float
    nodes: Sequence[Node]
    lines: Sequence[DiagramLine]


def draw(pairs: Sequence[Record]) -> Diagram:
    """Lay out the diagram from the top down. `pairs` must have the best supported first."""
    nodes: dict[str, Node] = {}
    top = 0.0
    for left, right in _clusters(pairs):
        rows = max(len(left), len(right))
        for x, column in ((_LEFT, left), (_RIGHT, right)):
            first = top + (rows - len(column) + 1) * _ROW_HEIGHT / 2
            nodes |= {name: Node(name, x, first + row * _ROW_HEIGHT) for row, name in enumerate(column)}
        top += rows * _ROW_HEIGHT + _CLUSTER_GAP
    lines = [DiagramLine(pair, _curve(nodes[pair.artifacts[0]], nodes[pair.artifacts[-1]])) for pair in pairs]
    return Diagram(_WIDTH, top, list(nodes.values()), lines)


def _clusters(pairs: Sequence[Record]) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the left and right column of each connected group: partners opposite if possible, tests on the right."""
    partners: dict[str, list[str]] = defaultdict(list)
    for pair in pairs:
        first, second = pair.artifacts[0], pair.artifacts[-1]
        partners[first].append(second)
        partners[second].append(first)
    placed: set[str] = set()
    for start in partners:
        if start in placed:
            continue
        queue = [(start, is_test(start))]
        placed.add(start)
        for name, is_right in queue:
            queue += [(partner, not is_right) for partner in partners[name] if partner not in placed]
            placed.update(partners[name])
        yield [name for name, is_right in queue if not is_right], [name for name, is_right in queue if is_right]


def _curve(one: Node, other: Node) -> str:
    """Return the SVG path between two nodes."""
    middle = (_LEFT + _RIGHT) / 2
    bend = middle if one.x != other.x else (middle + one.x) / 2
    return f"M{one.x} {one.y:g}C{bend:g} {one.y:g} {bend:g} {other.y:g} {other.x} {other.y:g}"
