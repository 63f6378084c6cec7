"""Lay out artifacts as tiles within their folders, each sized by the number of runs that needed it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hardwon.core.artifact import Use
from hardwon.core.record import Record
from hardwon.signals.text_cleaning import count, shorten

_WIDTH = 1100
_HEIGHTS = 160, 600
_HEIGHT_PER_TILE = 30
_HEADING_HEIGHT = 20
# The ideal ratio of a tile's width to its height. A wide tile fits a name better.
_ASPECT_RATIO = 2.5
_FOLDER_GAP, _TILE_GAP = 4, 1
# A folder with a larger share of the map is split into its subfolders. One with a smaller share is drawn as part of its
# parent.
_LARGEST_SHARE, _SMALLEST_SHARE = 0.2, 0.03
# Pixel sizes of the font in the style sheet, since the server cannot measure text.
_CHAR_WIDTH, _LINE_HEIGHT, _PADDING = 6.7, 14, 6
_MIN_LABEL_CHARS = 7
_SHADES = 3


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    def inset(self, gap: float, top: float = 0) -> "Box":
        return Box(self.x + gap, self.y + gap + top, max(self.width - 2 * gap, 1), max(self.height - 2 * gap - top, 1))

    @property
    def letters(self) -> int:
        """How many characters fit on one line."""
        return int((self.width - 2 * _PADDING) / _CHAR_WIDTH)


class Tile(NamedTuple):
    box: Box
    record: Record
    lines: Sequence[str]
    """The artifact's name, its subfolder and its number of runs, as far as they fit."""
    shade: int
    """The share of runs that changed the artifact, from 0 for none to 3 for all."""


class Folder(NamedTuple):
    box: Box
    path: str
    label: str
    tiles: Sequence[Tile]


class Treemap(NamedTuple):
    box: Box
    folders: Sequence[Folder]

    @property
    def tiles(self) -> list[Tile]:
        return [tile for folder in self.folders for tile in folder.tiles]


def uses(record: Record) -> int:
    """Return how many runs changed, used or read an artifact, and at least 1."""
    return max(1, sum(record.metadata.get(use, 0) for use in (Use.CHANGED, Use.USED, Use.READ)))


def draw(artifacts: Sequence[Record], root: str) -> Treemap:
    """Lay out the treemap. The artifacts must be under `root`, with the most used first."""
    lowest, highest = _HEIGHTS
    whole = Box(0, 0, _WIDTH, min(highest, max(lowest, _HEIGHT_PER_TILE * len(artifacts))))
    groups = sorted(_grouped(artifacts, root, _weight(artifacts)), key=lambda group: -_weight(group[1]))
    folders = []
    for (path, records), box in zip(groups, _squarified([_weight(group) for _, group in groups], whole), strict=True):
        frame, name = box.inset(_FOLDER_GAP), path.removeprefix(root).rstrip("/") or "."
        records = sorted(records, key=lambda record: -uses(record))
        boxes = _squarified([uses(record) for record in records], frame.inset(0, _HEADING_HEIGHT))
        tiles = [
            _tile(record, tile_box.inset(_TILE_GAP), path) for record, tile_box in zip(records, boxes, strict=True)
        ]
        folders.append(Folder(frame, path, shorten_path(name, frame.letters), tiles))
    return Treemap(whole, folders)


def draw_legibly(artifacts: Sequence[Record], root: str) -> Treemap:
    """Lay out the treemap, dropping the least used artifacts until every tile has room for its name."""
    drawings = (draw(artifacts[:number], root) for number in range(len(artifacts), -1, -1))
    return next(drawn for drawn in drawings if all(tile.lines for tile in drawn.tiles))


def shorten_path(path: str, length: int) -> str:
    """Shorten a path from the left, since its end is more informative."""
    return path if len(path) <= length else "…" + path[len(path) - length + 1 :] if length > 1 else ""


def _weight(records: Sequence[Record]) -> int:
    return sum(map(uses, records))


def _grouped(records: Sequence[Record], folder: str, total: int) -> Iterator[tuple[str, Sequence[Record]]]:
    """Yield the folders to draw, each with its artifacts."""
    below: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        name, slash, _ = record.artifacts[0].removeprefix(folder).partition("/")
        below[folder + name + slash if slash else folder].append(record)
    rest = below.pop(folder, [])
    for path, group in below.items():
        share = _weight(group) / total
        if share > _LARGEST_SHARE:
            yield from _grouped(group, path, total)
        elif share >= _SMALLEST_SHARE:
            yield path, group
        else:
            rest += group
    if rest:
        yield folder, rest


def _tile(record: Record, box: Box, folder: str) -> Tile:
    subfolder, slash, name = record.artifacts[0].removeprefix(folder).rstrip("/").rpartition("/")
    lines = [shorten(line, box.letters) for line in (name, subfolder + slash, count(uses(record), "run")) if line]
    room = int((box.height - _PADDING) / _LINE_HEIGHT) if box.letters >= _MIN_LABEL_CHARS else 0
    changed = record.metadata.get(Use.CHANGED, 0)
    shade = changed and max(1, round(_SHADES * changed / uses(record)))
    return Tile(box, record, lines[:room], shade)


def _squarified(weights: Sequence[int], box: Box) -> Iterator[Box]:
    """Divide a box by weight, with the squarified algorithm of Bruls, Huizing and van Wijk.

    Each strip takes the next weight for as long as that brings its boxes closer to the ideal shape.
    """
    while weights:
        total, size = sum(weights), 1
        while size < len(weights) and _skew(weights[: size + 1], total, box) <= _skew(weights[:size], total, box):
            size += 1
        strip, weights = weights[:size], weights[size:]
        boxes, box = _strip(strip, total, box)
        yield from boxes


def _strip(weights: Sequence[int], total: int, box: Box) -> tuple[list[Box], Box]:
    """Lay out a strip of boxes along one side. Return them, and the space that remains."""
    x, y, width, height = box
    share = sum(weights) / total
    parts = [(sum(weights[:at]) / sum(weights), weight / sum(weights)) for at, weight in enumerate(weights)]
    if width > _ASPECT_RATIO * height:
        column = [Box(x, y + start * height, share * width, part * height) for start, part in parts]
        return column, Box(x + share * width, y, (1 - share) * width, height)
    row = [Box(x + start * width, y, part * width, share * height) for start, part in parts]
    return row, Box(x, y + share * height, width, (1 - share) * height)


def _skew(weights: Sequence[int], total: int, box: Box) -> float:
    """Return how far the worst box of a strip is from the ideal shape."""
    ratios = (tile_box.width / (_ASPECT_RATIO * tile_box.height) for tile_box in _strip(weights, total, box)[0])
    return max(max(ratio, 1 / ratio) for ratio in ratios)
