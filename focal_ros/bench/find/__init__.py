"""`focal bench find`: searching whole buildings, against two rivals."""

import argparse
import dataclasses
import functools
import tracemalloc
from collections.abc import Sequence

import numpy as np

from focal_ros.bench.cells import run_cells
from focal_ros.bench.common import Table, add_common, add_parts, interval, positive, report
from focal_ros.bench.find.homes import ROBOT, SENSORS, Building, add_homes, buildings, furnished
from focal_ros.rehearsal.episodes import Episode, Trial, summarise
from focal_ros.rehearsal.layouts import one_core_models
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.sim.homes import generate_home
from focal_ros.sim.simulator import Simulator
from focal_ros.sim.world import build_world
from focal_ros.splats.render import make_renderer

EXAMPLES = ["focal bench find --data DATA --resume"]

Count = tuple[int, int | None]
"""How many episodes a building has, and how many of those are for absent things."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    add_parts(parser, ("ours", "rivals", "area"))
    add_homes(parser, 5)
    parser.add_argument("--episodes", type=positive, default=18, help="In each home.")
    parser.add_argument("--apartment", type=int, default=12, help="Episodes in the apartment.")
    parser.add_argument(
        "--absent", type=int, help="Episodes for absent things; by default a third."
    )
    parser.add_argument("--no-depth", action="store_true", help="Also run ours without depth.")


def run(args: argparse.Namespace) -> None:
    """Run every method on the same episodes."""
    counts = {
        each: (args.apartment if each.scene else args.episodes, args.absent)
        for each in buildings(args, args.homes, args.apartment > 0)
    }
    jobs = [(each, count, number) for each, count in counts.items() for number in range(count[0])]
    trials = _rivals(counts, args) if "rivals" in args.only else {}
    if "ours" in args.only:
        trials["ours"] = run_cells("Finds", _ours, jobs, Trial, None, args)
    if args.no_depth:
        blind = functools.partial(_ours, depth=False)
        trials["ours_no_depth"] = run_cells("Finds without depth", blind, jobs, Trial, None, args)
    table: Table = {}
    for method, found in trials.items():
        table[method] = _row(found, trials.get("ours") if method != "ours" else None)
        groups = {
            "homes": [not each.scene for each, _, _ in jobs],
            "apartment": [bool(each.scene) for each, _, _ in jobs],
            "with_map": [_has_map(*job) for job in jobs],
            "without_map": [not _has_map(*job) for job in jobs],
        }
        for name, members in groups.items():
            if some := [trial for trial, member in zip(found, members, strict=True) if member]:
                table[f"{name}/{method}"] = _row(some, None)
    if "area" in args.only:
        table.update({f"area/{area_m2}": _in_area(area_m2) for area_m2 in (100, 1000)})
    report(table, args)


@functools.lru_cache(1)
def _episodes(building: Building, count: Count) -> list[Episode]:
    return furnished(building).episodes(*count)


def _has_map(building: Building, count: Count, number: int) -> bool:
    return (building.seed + number) % 2 == 0


def _ours(job: tuple[Building, Count, int], depth: bool = True) -> Trial:
    building, count, number = job
    home, episode, config = furnished(building), _episodes(building, count)[number], SearchConfig()
    world = dataclasses.replace(home.world, start=episode.start)
    simulator = Simulator(
        world, ROBOT, dataclasses.replace(SENSORS, seed=number, depth_camera=depth), home.renderer
    )
    rig = SimulatedRig(simulator, config, _has_map(*job))
    return episode.run(rig, one_core_models(ScorerConfig(), config), config)


def _in_area(area_m2: float) -> dict[str, float]:
    """Time the choice of a move in a mapped home of some size, and find what a search allocates."""
    home, config = generate_home(0, area_m2), SearchConfig(max_moves=20)
    world = build_world(home.parts, home.labels, (*home.start_deg[:2], 0.0))
    renderer, models = (
        make_renderer(world.parts, "cpu"),
        one_core_models(ScorerConfig(), SearchConfig()),
    )

    def search() -> Trial:
        rig = SimulatedRig(Simulator(world, ROBOT, SENSORS, renderer), config)
        return Episode("a hammer", world.start).run(rig, models, config)

    choose_ms = float(np.median(search().choose_ms))
    tracemalloc.start()
    search()
    peak_mb = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return {"choose_ms": choose_ms, "peak_mb": peak_mb}


def _rivals(counts: dict[Building, Count], args: argparse.Namespace) -> dict[str, list[Trial]]:
    """Each gets whichever thresholds give it the most right answers on these very episodes."""
    from focal_ros.bench.find.detector import Panorama, look_round
    from focal_ros.bench.find.rivals import GRIDS, Site

    searches: list[tuple[Site, Episode]] = []
    for building, count in counts.items():
        home = furnished(building)
        stations = [(building, index) for index in range(len(home.stations))]
        site = Site(home, run_cells("Detecting", look_round, stations, Panorama, None, args))
        searches += [(site, episode) for episode in _episodes(building, count)]

    def merit(trials: list[Trial]) -> float:
        right = (t.success or (not t.place and t.outcome == "not_found") for t in trials)
        return sum(right) + np.mean([t.spl for t in trials])

    return {
        name: max(
            ([site.search(each, tuned) for site, each in searches] for tuned in grid), key=merit
        )
        for name, grid in GRIDS.items()
    }


def _row(trials: Sequence[Trial], ours: Sequence[Trial] | None) -> dict[str, float]:
    row = summarise(trials)
    row["found_unplaced"] = sum(each.outcome == "found" and not each.claimed for each in trials)
    for metric in ("success", "spl"):
        values = np.array([getattr(each, metric) for each in trials if each.place], float)
        row[f"{metric}_ci95"] = interval(values)
        if ours and len(values):
            lead = np.array([getattr(each, metric) for each in ours if each.place]) - values
            row.update({f"{metric}_lead": lead.mean(), f"{metric}_lead_ci95": interval(lead)})
    if choose_ms := [ms for each in trials for ms in each.choose_ms]:
        row.update(choose_ms=np.median(choose_ms), choose_ms_p99=np.quantile(choose_ms, 0.99))
    return row
