"""Fills a memory from a bag."""

from pathlib import Path

from focal_ros.errors import DataError
from focal_ros.memory.recall import Memory
from focal_ros.memory.records import Place
from focal_ros.progress import say, track
from focal_ros.recordings.bags import Bag
from focal_ros.recordings.images import decode_rgb
from focal_ros.replay.posing import Poser
from focal_ros.replay.reading import BagFrames
from focal_ros.replay.settings import ReplayConfig
from focal_ros.runtime.cache import digest, file_stamps
from focal_ros.search.mapping import Mapper

_RATE_HZ = 5.0


def map_bag(path: Path, config: ReplayConfig, memory: Memory, lasting: bool) -> str:
    """Add what a bag with depth and poses shows, and return a line on how that went."""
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
        for loss in bag.losses:
            say(loss)
    if not used:
        raise DataError(f"No frame of {topic} in {path} can be used. {problem}")
    count = len(memory.store.ids_in(mapper.place))
    things = f"{count} things in {mapper.place}, {count - before} of them new"
    return f"{path.name}: {used} frames; {things}."
