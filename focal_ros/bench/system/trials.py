"""The methods, and running one of them through the nodes."""

import dataclasses
import math
import os

from focal_ros.bench.pipeline import own_domain
from focal_ros.bench.search.mapping import DEPTH_NOISE
from focal_ros.bench.system.rivals import RIVALS
from focal_ros.bench.system.scenes import Scene, Trial
from focal_ros.nodes.startup.processes import Processes
from focal_ros.nodes.startup.setups import load_setup
from focal_ros.search.types import ANSWERED, Outcome

METHODS: dict[str, dict[str, object]] = {
    "with_imagining": {"imagine": "seen"},
    "with_batclip": {"batclip": True},
    "with_repair": {"vary": ["rotation", "colour", "contrast"]},
    "with_distinct_views": {"distinct_views": True},
    "full": {},
    "no_frost": {"frost": False, "frost.enabled": False},
    "no_levelling": {"level": False},
    "no_bursts": {"burst_frames": 1},
    "no_motion": {"max_moves": 0},
    "perfect_sensors": {},
    "real_sensors": {},
    **{name: {} for name in RIVALS},
}
"""What each changes in the shipped defaults; the slowest start first."""

_UNCORRUPTED = {"corruption_period_s": 0.0, "depth_noise": 0.0}
_SENSORS = {"perfect_sensors": _UNCORRUPTED, "real_sensors": {**_UNCORRUPTED, "real_sensors": True}}
"""What some change in each scene's camera."""

_COMMON = {
    "camera_hz": 2.0,
    "hold_frames": 1,  # The default three are 0.3 s of a faster camera, which is under one frame.
    "max_rate_hz": 2.0,
    "frost.max_rate_hz": 30.0,
    "real_time_factor": 5.0,
    "stale_s": 10.0,
    "deadline_s": 600.0,
    "odometry_drift": 0.01,
    "depth_noise": DEPTH_NOISE,
    "threads": 1,
    "planner.depth_topic": "",  # To the guard, a rolled camera's floor is an obstacle.
}


@dataclasses.dataclass(frozen=True)
class Shift:
    """Scenes that one graph of nodes works through, so that BATCLIP learns from one to the next."""

    method: str
    scenes: tuple[Scene, ...]
    prompts: tuple[str, ...]


def work_shift(shift: Shift) -> list[Trial]:
    """Start the `sim` set-up on a DDS domain of its own, and give it one scene after another."""
    overrides = {**_COMMON, **METHODS[shift.method], "prompts": shift.prompts}
    nodes, namespace = load_setup("sim", "", overrides), f"bench_{os.getpid()}"
    if rival := RIVALS.get(shift.method):
        return [rival(scene, nodes["sim"], shift.prompts) for scene in shift.scenes]
    os.environ.pop("ROS_DOMAIN_ID", None)  # Each worker has a /clock of its own.
    own_domain()
    from focal_ros.nodes.testing.rehearsal import Rehearsal

    nodes["sim"]["autostart"], trials = False, []
    with Processes(nodes, namespace) as processes, Rehearsal(namespace, processes) as stage:
        for scene in shift.scenes:
            with stage.scene({**scene.sim_parameters(), **_SENSORS.get(shift.method, {})}):
                result, seconds, collided = stage.identify(scene.target())
            answer, found = result.answer, result.outcome is Outcome.FOUND
            right, aborted = answer.label == scene.label, result.outcome not in ANSWERED
            effort = (seconds, result.travel_m, result.moves, aborted, collided)
            error_m = math.dist(answer.position, scene.middle()) if answer.position else None
            trials.append(Trial(right and found, right, *effort, found, error_m))
    return trials
