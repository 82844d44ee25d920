"""`focal bench memory`: goals in sequence, beside the same robot without a memory."""

import argparse
import dataclasses
import itertools
import sqlite3
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import psutil

from focal_ros.bench.cells import run_cells
from focal_ros.bench.common import Table, add_common, add_parts, positive, race, report
from focal_ros.bench.find.homes import (
    ROBOT,
    SENSORS,
    Building,
    add_homes,
    buildings,
    furnished,
    placer_for,
)
from focal_ros.memory.recall import Memory
from focal_ros.memory.records import Embeddings, Place, Record
from focal_ros.memory.store import Store
from focal_ros.rehearsal.episodes import Episode, Trial, is_at, summarise
from focal_ros.rehearsal.layouts import one_core_models
from focal_ros.rehearsal.placing import Placer
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.mapping import Mapper
from focal_ros.search.models import Models
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Goal
from focal_ros.sim.simulator import Simulator
from focal_ros.sim.world import World, with_parts
from focal_ros.splats.render import Renderer
from focal_ros.splats.surfaces import bounds

EXAMPLES = ["focal bench memory --data DATA"]

_CONFIG, _PLACE = SearchConfig(), Place("map")
_CLOSE_M = 0.1


@dataclasses.dataclass(frozen=True)
class Day:
    """What happened in one home."""

    counts: dict[str, int]
    errors_m: list[float]
    trials: dict[str, list[Trial]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    add_common(parser)
    add_parts(parser, _PARTS)
    add_homes(parser, 2)
    parser.add_argument("--records", type=positive, default=100_000, help="To query among.")
    parser.add_argument("--passes", type=positive, default=100, help="Through the same room.")


def run(args: argparse.Namespace) -> None:
    """Print a row for each kind of goal, for the records, and for speed and size."""
    report({name: row for part in args.only for name, row in _PARTS[part](args).items()}, args)


def _goals(args: argparse.Namespace) -> Table:
    days = run_cells("Homes", _day, buildings(args, args.homes, False), Day, None, args)
    count = {name: sum(day.counts[name] for day in days) for name in days[0].counts}
    table = {
        name: summarise([trial for day in days for trial in day.trials[name]])
        for name in days[0].trials
    }
    table["changed"] = {"found_at_old_place": count.pop("found_at_old_place")}
    table["records"] = {
        **count,
        "precision": count["right"] / max(count["records"], 1),
        "recall": count["recalled"] / count["things"],
        "duplicate_share": count["duplicates"] / max(count["records"], 1),
        "median_error_m": np.median([each for day in days for each in day.errors_m] or 0),
    }
    return table


def _day(building: Building) -> Day:
    """Tour the home in search of something absent, seek things, change some, and seek those."""
    home, random = furnished(building), np.random.default_rng(building.seed)
    trials: dict[str, list[Trial]] = {
        f"{kind}/{method}": [] for kind in ("seen", "moved") for method in ("memory", "no_memory")
    }
    with tempfile.TemporaryDirectory() as folder:
        models = _remembering(Path(folder))
        assert models.memory
        robot = _Robot(models, home.ways.start(random))
        robot.seek(home.world, home.renderer, Episode("a giraffe", robot.place))
        counts, errors_m = _judge(models.memory.store.records(), home.world, home.boxes)

        def compare(kind: str, text: str, boxes: list[np.ndarray], ways: Placer) -> Trial:
            shortest_m = min((ways.shortest_m(robot.place[:2], box) for box in boxes), default=0)
            episode, stage = (
                Episode(text, robot.place, boxes, shortest_m),
                (ways.world, ways.renderer),
            )
            if boxes:
                forgetful = _Robot(dataclasses.replace(models, memory=None), robot.place)
                trials[f"{kind}/no_memory"].append(forgetful.seek(*stage, episode))
            trials.setdefault(f"{kind}/memory", []).append(trial := robot.seek(*stage, episode))
            return trial

        for text in list(home.boxes)[: 2 * len(home.boxes) // 3]:
            compare("seen", text, home.boxes[text], home.ways)
        share = max(len(home.things) // 4, 1)
        moved, removed = home.things[:share], home.things[-share:]
        kept = home.world.parts[len(home.bare.parts) :][share:-share]
        stay = with_parts(home.bare, kept, home.world.labels[len(home.bare.labels) :])
        world, boxes = placer_for(stay).scatter(moved, random, [robot.place[:2]])
        ways, now = placer_for(world), dict(zip(dict(moved), ([box] for box in boxes), strict=True))
        counts["found_at_old_place"] = 0
        for text, _ in itertools.chain(*zip(moved, removed, strict=True)):
            trial = compare("moved" if text in now else "removed", text, now.get(text, []), ways)
            counts["found_at_old_place"] += trial.false_find and is_at(
                trial.claimed, home.boxes[text][0]
            )
    return Day(counts, errors_m, trials)


class _Robot:
    """Starts each search where it ended the last."""

    def __init__(self, models: Models, place: tuple[float, float, float]) -> None:
        self._models, self.place = models, place

    def seek(self, world: World, renderer: Renderer, episode: Episode) -> Trial:
        simulator = Simulator(
            dataclasses.replace(world, start=self.place), ROBOT, SENSORS, renderer
        )
        rig, memory = SimulatedRig(simulator, _CONFIG), self._models.memory
        mapper = Mapper(memory, _PLACE) if memory else None
        rig.on_frame += [mapper.observe] if mapper else []
        trial = episode.run(rig, self._models, _CONFIG, mapper)
        self.place = tuple(simulator.body.place.tolist())
        return trial


def _judge(
    records: Sequence[Record], world: World, things: dict[str, list[np.ndarray]]
) -> tuple[dict[str, int], list[float]]:
    """A record is right if it is close to a thing's middle, or is of a whole piece of furniture."""
    boxes = [bounds([part]) for part in world.parts if part.instance]
    middles, small = np.mean(boxes, 1), np.arange(len(boxes)) >= len(boxes) - len(things)
    owners, errors_m = [], []
    for record in (present := [each for each in records if each.gone is None]):
        apart_m = np.linalg.norm(middles - record.position, axis=1)
        on = [
            is_at(record.position, box) and 2 * max(record.size) > np.ptp(box, axis=0).max()
            for box in boxes
        ]
        if (fits := np.where(small, apart_m < _CLOSE_M, on)).any():
            owners.append(int(np.where(fits, apart_m, np.inf).argmin()))
            errors_m += [float(apart_m[owners[-1]])] if small[owners[-1]] else []
    counts = {"records": len(present), "right": len(owners), "things": len(things)}
    counts.update(
        recalled=int(small[list(set(owners))].sum()), duplicates=len(owners) - len(set(owners))
    )
    return counts, errors_m


def _query(args: argparse.Namespace) -> Table:
    """Time a text among copies of one record, whose embeddings are random."""
    with tempfile.TemporaryDirectory() as folder:
        models = _remembering(Path(folder)).seeking(Goal(text="a ladder"))
        memory, crop = models.memory, np.zeros((8, 8, 3), np.uint8)
        assert memory
        look, point = memory.complete(crop, memory.embed(crop)), (0.0, 0.0, 0.0)
        memory.store.put(
            Record(_PLACE, point, point, point, 8, "", 0, 0), memory.encoder, look, crop
        )
        with sqlite3.connect(memory.store.path) as database:
            row = database.execute("select * from records").fetchone()
            query = f"insert into records values (null{', ?' * (len(row) - 1)})"
            database.executemany(query, [row[1:]] * (args.records - 1))
        database.close()
        random = np.random.default_rng(0)
        made = (
            random.standard_normal((args.records, len(it)), np.float32) / len(it) ** 0.5
            for it in look
        )
        looks = dict(enumerate(map(Embeddings._make, zip(*made, strict=True)), 1))
        memory.store.rebuilt(memory.encoder, looks)
        times = race({"ms": models.recall, "ms_in_one_frame": lambda: models.recall(_PLACE)}, 3)
        return {"query": {"records": args.records, **times}}


def _passes(args: argparse.Namespace) -> Table:
    """Turn round at three places of one room, again and again, with fresh noise in the poses."""
    home, random = furnished(buildings(args, 1, False)[0]), np.random.default_rng(0)
    near = np.argsort(
        np.linalg.norm(home.stations - next(iter(home.boxes.values()))[0][0, :2], axis=1)
    )
    simulator, frames = Simulator(home.world, ROBOT, SENSORS, home.renderer), []
    for xy, heading in itertools.product(home.stations[near[:3]], np.arange(8) * np.pi / 4):
        simulator.body.place[:] = simulator.body.odometry[:] = (*xy, heading)
        simulator.body.head[:] = (0, 0.35)
        frames.append((simulator.body.place.copy(), simulator.capture()))
    with tempfile.TemporaryDirectory() as folder:
        memory, table = _remembering(Path(folder)).memory, Table()
        assert memory
        mapper, stamps = Mapper(memory, _PLACE), itertools.count()
        for number in range(1, args.passes + 1):
            for place, frame in frames:
                stance = simulator.body.stance(place + random.normal(0, 0.015, 3))
                mapper.observe(dataclasses.replace(frame, stamp_s=next(stamps), stance=stance))
            if number in (max(args.passes // 10, 1), args.passes):
                table[f"passes/{number}"] = {
                    "records": len(memory.store.records()),
                    "file_kb": memory.store.path.stat().st_size / 1000,
                    "resident_mb": psutil.Process().memory_info().rss / 1e6,
                }
    return table


def _remembering(folder: Path) -> Models:
    models = one_core_models(ScorerConfig(), _CONFIG)
    assert models.encoder
    store = Store(folder / "things.db", create=True)
    memory = Memory(store, models.encoder.scorer, models.answering, models.taught)  # type: ignore[arg-type]
    return dataclasses.replace(models, memory=memory)


_PARTS: dict[str, Callable[[argparse.Namespace], Table]] = {
    "goals": _goals,
    "query": _query,
    "passes": _passes,
}
