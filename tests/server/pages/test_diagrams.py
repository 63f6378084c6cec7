from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hardwon.server.pages import pair_diagram, treemap

PATHS = st.lists(st.sampled_from(["", "a", "src", "tests", "a_rather_long_name.py"]), min_size=1, max_size=4).map(
    "/".join
)
QUICK = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def record(memory):
    return memory.remember("Any record will do.").record


def overlap(one, other):
    return min(
        min(one.x + one.width, other.x + other.width) - max(one.x, other.x),
        min(one.y + one.height, other.y + other.height) - max(one.y, other.y),
    )


@QUICK
@given(st.dictionaries(PATHS, st.integers(1, 30), max_size=60))
def test_each_artifact_has_a_tile_of_its_own_with_a_name_that_fits(record, uses):
    drawn = treemap.draw([replace(record, artifacts=(path,), metadata={"read": n}) for path, n in uses.items()], "")
    tiles = [tile for folder in drawn.folders for tile in folder.tiles]
    assert sorted(tile.record.artifacts[0] for tile in tiles) == sorted(uses)
    assert all(overlap(one.box, other.box) <= 1 for one, other in combinations(tiles, 2))
    assert all(len(line) <= tile.box.letters for tile in tiles for line in tile.lines)


@QUICK
@given(st.lists(st.tuples(PATHS, PATHS), max_size=30))
def test_each_artifact_of_a_pair_is_named_once_in_a_place_of_its_own(record, pairs):
    drawn = pair_diagram.draw([replace(record, artifacts=pair) for pair in pairs])
    assert sorted(node.artifact for node in drawn.nodes) == sorted({name for pair in pairs for name in pair})
    assert all(one.x != other.x or abs(one.y - other.y) >= 20 for one, other in combinations(drawn.nodes, 2))
    assert all(0 < node.y < drawn.height for node in drawn.nodes)


@QUICK
@given(st.dictionaries(PATHS.filter(lambda path: path.strip("/")), st.integers(1, 500), min_size=1, max_size=60))
def test_a_legible_map_has_the_most_used_artifact_and_no_blank_tile(record, uses):
    ranked = sorted(uses, key=lambda path: -uses[path])
    drawn = treemap.draw_legibly([replace(record, artifacts=(at,), metadata={"read": uses[at]}) for at in ranked], "")
    assert ranked[0] in {tile.record.artifacts[0] for tile in drawn.tiles}
    assert all(tile.lines for tile in drawn.tiles)
