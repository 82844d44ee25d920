"""Fills a memory from a bag."""

from pathlib import Path
from typing import NamedTuple

from focal_ros.errors import DataError
from focal_ros.memory.recall import Memory
from focal_ros.memory.records import Place
from focal_ros.progress import track
from focal_ros.recordings.bags import Bag
from focal_ros.recordings.images import decode_rgb
from focal_ros.replay.posing import Poser
from focal_ros.replay.reading import BagFrames
from focal_ros.replay.settings import ReplayConfig
from focal_ros.replay.things import SeenThing
from focal_ros.runtime.cache import digest, file_stamps
from focal_ros.search.mapping import Mapper

_RATE_HZ = 5.0


class Mapped(NamedTuple):
    """What a bag has added to a memory."""

    message: str
    things: tuple[SeenThing, ...]
    """The records that it showed, new or old."""


def map_bag(path: Path, config: ReplayConfig, memory: Memory, lasting: bool) -> Mapped:
    """Add what a bag with depth and poses shows."""
    seen_s: dict[int, tuple[float, float]] = {}
    with Bag(path) as bag:
        topic = bag.camera_topic(config.topic, relabelled=bool(config.encoding))
        poser = Poser(bag, topic, config)
        run = digest(file_stamps(str(path.absolute())))[:8]
        mapper = Mapper(memory, Place.of(poser.track.world_frame, lasting, run))
        before, used, problem = len(memory.store.ids_in(mapper.place)), 0, "It has no depth."
        rate_hz = config.max_rate_hz or _RATE_HZ
        for shot in track(
            BagFrames(bag, topic, rate_hz, poser.depth_topic, config.tf_topic), path.name
        ):
            try:
                frame = poser.frame(shot, decode_rgb(shot.message, config.encoding))
            except DataError as error:
                problem = str(error)
                continue
            used += frame.depth_m is not None
            mapper.observe(frame)
            for number in mapper.in_sight:
                seen_s[number] = seen_s.get(number, (shot.time_s,))[0], shot.time_s
    if not used:
        raise DataError(f"No frame of {topic} in {path} can be used. {problem}")
    count = len(memory.store.ids_in(mapper.place))
    things = f"{count} things in {mapper.place}, {count - before} of them new"
    seen = []
    for it in memory.store.by_id(list(seen_s)):
        place, picture = (it.position, it.size, it.place.frame), memory.store.jpeg(it.id)
        seen.append(SeenThing(it.label, None, *place, picture, seen_s[it.id][0], *seen_s[it.id]))
    return Mapped(f"{path.name}: {used} frames; {things}.", tuple(seen))
