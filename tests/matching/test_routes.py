"""The route found for each kind of drive and of trouble."""

import itertools

import numpy as np
import pandas as pd
import pytest

import routechoice as rc
from tests.support import streets
from tests.support.streets import corner, drive, links_of, paths, roads, town, traces

STRAIGHT = "a0 b0 c0 d0 e0 f0 g0 h0 i0 j0"
WINDING = "a0 b0 c0 c1 d1 d2 e2 f2 f1 g1"


@pytest.fixture(scope="module")
def network():
    return town()


def matched(network, fixes, time=None, **options):
    """The paths of one trace, and its row of the quality table."""
    matches = rc.match(network, traces(fixes, time=time), threads=1, **options)
    return paths(matches.trips), matches.quality.iloc[0]


@pytest.mark.parametrize(("every", "noise"), [(10, 5), (40, 8), (150, 5)])
def test_a_drive_gives_its_route(network, every, noise):
    found, row = matched(network, drive(WINDING, every, noise))
    assert (found, row.status) == ([links_of(WINDING)], "matched")


def test_a_two_way_road_is_matched_both_ways(network):
    there = drive("a1 b1 c1 d1")
    found = paths(rc.match(network, traces(there, there[::-1])).trips)
    assert found == [links_of("a1 b1 c1 d1"), links_of("d1 c1 b1 a1")]


def test_links_between_sparse_fixes_are_filled_in(network):
    fixes = drive(STRAIGHT, every=600)
    assert len(fixes) == 4
    assert matched(network, fixes, time=[0, 60, 120, 180])[0] == [links_of(STRAIGHT)]


@pytest.mark.parametrize("stray", [(400, 25), (400, 55), (405, 90)])
def test_a_stray_fix_makes_no_spur_into_a_side_street(network, stray):
    fixes = drive(STRAIGHT)
    fixes[9] = stray
    assert matched(network, fixes)[0] == [links_of(STRAIGHT)]


@pytest.mark.parametrize(
    "way", ["a0 b0 c0 d0 c0 b0 a0", "a0 b0 c0 c1 c0 d0 e0", "a0 b0 c0 c1 b1 b0 c0 d0"]
)
def test_a_real_return_or_lap_survives(network, way):
    assert matched(network, drive(way))[0] == [links_of(way)]


def test_turning_back_inside_a_link_drives_it_both_ways(network):
    fixes = drive([(0, 0), (540, 0), (0, 0)], every=25)
    assert matched(network, fixes)[0] == [links_of("a0 b0 c0 d0 c0 b0 a0")]


@pytest.mark.parametrize("at", [9, 12], ids=["at a junction", "inside a link"])
def test_drift_while_standing_still_is_not_driving(network, at):
    fixes = drive(STRAIGHT)
    drift = fixes[at] + np.random.default_rng(1).normal(0, 9, (200, 2))
    found, row = matched(network, np.concatenate([fixes[:at], drift, fixes[at:]]))
    assert (found, row.status) == ([links_of(STRAIGHT)], "matched")


@pytest.mark.parametrize("wild", [[10], [10, 11, 12], [0], [-1]])
def test_wild_fixes_are_passed_over(network, wild):
    fixes = drive(STRAIGHT)
    fixes[wild] = (30_000, -8_000)
    found, row = matched(network, fixes)
    assert (found, row.status) == ([links_of(STRAIGHT)], "matched")
    assert row.outliers + row.off_map == len(wild)


def test_a_jump_cuts_the_trace(network):
    found, row = matched(network, np.concatenate([drive("a0 b0 c0"), drive("h3 i3 j3")]))
    assert found == [links_of("a0 b0 c0"), links_of("h3 i3 j3")]
    assert (row.status, row.reason) == ("split", "jump")


def test_a_long_gap_cuts_the_trace_unless_allowed(network):
    fixes = np.concatenate([drive("a0 b0 c0"), drive("d0 e0 f0")])
    time = 4 * np.arange(len(fixes)) + 1000 * (fixes[:, 0] > 500)
    found, row = matched(network, fixes, time)
    assert found == [links_of("a0 b0 c0"), links_of("d0 e0 f0")]
    assert (row.status, row.reason) == ("split", "long gap")
    assert matched(network, fixes, time, max_gap=1200)[0] == [links_of("a0 b0 c0 d0 e0 f0")]


def test_no_route_is_invented_where_the_trace_leaves_the_map(network):
    way = [(0, 0), (600, 0), (600, -250), (1200, -250), (1200, 0), (1800, 0)]
    found, row = matched(network, drive(way))
    assert found == [links_of("a0 b0 c0 d0"), links_of("g0 h0 i0 j0")]
    assert (row.status, row.reason) == ("split", "partly off the map")


def test_a_trace_that_ends_in_a_car_park_is_whole(network):
    found, row = matched(network, drive([(0, 0), (600, 0), (600, -150)]))
    assert (found, row.status) == ([links_of("a0 b0 c0 d0")], "matched")


def test_a_restriction_decides_between_two_equal_routes():
    fixes = np.array([(30, 0), (150, 0), (450, 200), (570, 200)])
    for banned, way in [("a0 b0 b1", "a0 b0 c0 c1 d1"), ("b0 c0 c1", "a0 b0 b1 c1 d1")]:
        network = town(forbidden=[links_of(banned)])
        assert matched(network, fixes, time=[0, 10, 50, 60])[0] == [links_of(way)]


def test_a_restriction_via_a_way_binds_only_those_who_drive_all_of_it():
    network = town(forbidden=[links_of("a0 b0 c0 c1")])
    assert matched(network, drive("b1 b0 c0 c1"))[0] == [links_of("b1 b0 c0 c1")]
    fixes = np.array([(30, 0), (150, 0), (450, 200), (570, 200)])
    assert matched(network, fixes, time=[0, 10, 50, 60])[0] == [links_of("a0 b0 b1 c1 d1")]


def test_a_forbidden_turn_that_was_driven_cuts_the_trip_and_makes_no_detour():
    network = town(forbidden=[links_of("c0 d0 d1")])
    found, row = matched(network, drive("a0 b0 c0 d0 d1 d2 d3"))
    assert found == [links_of("a0 b0 c0 d0"), links_of("d0 d1 d2 d3")]
    assert (row.status, row.reason) == ("split", "no legal route fits")


def test_a_one_way_street_is_not_driven_against():
    street = roads({"east": ("a", "b", [(0, 0), (900, 0)])})
    fixes = drive([(0, 0), (900, 0)])
    assert matched(street, fixes)[0] == [["east"]]
    found, row = matched(street, fixes[::-1])
    assert (found, row.status) == ([], "rejected")


def test_parallel_links_are_told_apart():
    bow = [corner("b0"), (250, -60), (350, -60), corner("c0")]
    network = town({"bow": ("b0", "c0", bow)})
    assert matched(network, drive([(0, 0), *bow, (600, 0)]))[0] == [["a0-b0", "bow", "c0-d0"]]
    assert matched(network, drive("a0 b0 c0 d0"))[0] == [links_of("a0 b0 c0 d0")]


def test_a_self_loop_and_a_link_of_no_length_are_ordinary_links():
    ring = [(300, 0), (400, 100), (300, 200), (200, 100), (300, 0)]
    network = roads(
        {
            "in": ("a", "b", [(0, 0), (300, 0)]),
            "ring": ("b", "b", ring),
            "point": ("b", "c", [(300, 0), (300, 0)]),
            "out": ("c", "d", [(300, 0), (600, 0)]),
        }
    )
    assert matched(network, drive([(0, 0), *ring, (600, 0)]))[0] == [["in", "ring", "point", "out"]]
    assert matched(network, drive([(0, 0), (600, 0)]))[0] == [["in", "point", "out"]]


def test_a_network_in_feet_matches_traces_in_degrees(network):
    from geopandas import GeoSeries

    links = pd.DataFrame({"link_id": network.link_ids, "u": network.from_node})
    feet = "+proj=utm +zone=33 +datum=WGS84 +units=ft"
    lines = GeoSeries(network.geometry, crs=network.crs).to_crs(feet)
    projected = rc.build_network(links.assign(v=network.to_node), geometry=lines, crs=feet)
    found, row = matched(projected, drive(WINDING))
    assert found == [links_of(WINDING)]
    assert row.length == pytest.approx(1.74, abs=0.02)


def test_the_180th_meridian_is_no_edge(monkeypatch):
    degrees = streets.degrees
    monkeypatch.setattr(streets, "degrees", lambda m: np.add(degrees(m), (344.99, 180)) % 360 - 180)
    assert matched(town(), drive(WINDING))[0] == [links_of(WINDING)]


@pytest.fixture(scope="module")
def unruly():
    """A town of one-way streets and restrictions, and drivers who heed none of them."""
    random = np.random.default_rng(0)
    one_way = town(without=random.choice(town().link_ids, 15))
    ids, tail, head = one_way.link_ids, one_way.turn_from, one_way.turn_to
    turns = list(zip(ids[tail], ids[head], strict=True))
    threes = [(a, b, d) for (a, b), (c, d) in itertools.product(turns, turns) if b == c]
    banned = turns[::11] + threes[::17]
    network = town(without=town().link_ids.difference(ids), forbidden=banned)
    steps = 200 * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])[random.integers(4, size=(300, 14))]
    ways = steps.cumsum(axis=1) + corner("e1")
    drives = [drive(way, (20, 60, 150)[i % 3], 10, seed=i) for i, way in enumerate(ways)]
    return network, banned, traces(*drives)


def test_every_trip_is_a_legal_path(unruly):
    network, banned, drives = unruly
    found = paths(rc.match(network, drives, min_share=0).trips)
    assert len(found) > 200
    for path in found:
        assert all(a[3:] == b[:2] for a, b in itertools.pairwise(path))
        assert not any(" ".join(run) in " ".join(path) for run in banned)


def test_a_result_depends_on_neither_the_other_traces_nor_the_threads(unruly):
    network, _, drives = unruly
    whole = rc.match(network, drives, threads=2)
    trips = whole.trips.to_frame()
    for chosen in ([7], np.arange(1, 300, 2), np.arange(300)):
        part = rc.match(network, drives.select(chosen), threads=1)
        assert part.quality.equals(whole.quality.iloc[chosen].reset_index(drop=True))
        expected = trips[trips["trace_id"].isin(drives.ids[chosen])]
        assert part.trips.to_frame().to_numpy().tolist() == expected.to_numpy().tolist()
