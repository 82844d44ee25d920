"""Between a search's answer and the fields of `FindView`'s result and feedback."""

import dataclasses
import math

import numpy as np

from focal_ros.action import FindView
from focal_ros.geometry.poses import from_quat
from focal_ros.geometry.robot import Point
from focal_ros.recordings import messages
from focal_ros.recordings.ros_types import Vector3
from focal_ros.search.things import Thing
from focal_ros.search.types import NOES, Answer, Gap, Outcome, Result, Searched

_UNKNOWN = (math.nan,) * 3


def answer_fields(answer: Answer, stamp_s: float, world: str) -> messages.Fields:
    """A missing position is NaN and has no frame, so that it cannot be taken for the origin."""
    position = {
        "header": messages.header(stamp_s, world if answer.position else ""),
        "point": messages.xyz(answer.position or _UNKNOWN),
    }
    return {**answer.summary(), "position": position, "size": messages.xyz(answer.size or _UNKNOWN)}


def approach_fields(T_world_base: np.ndarray | None, world: str) -> messages.Fields:
    """A missing approach is NaN and has no frame, so that Nav2 refuses it."""
    if T_world_base is None:
        return {"pose": {"position": messages.xyz(_UNKNOWN)}}
    return {"header": messages.header(0, world), "pose": messages.pose(T_world_base)}


def read_answer(message: FindView.Result | FindView.Feedback, no: Outcome | None = None) -> Answer:
    """Feedback does not say which no an empty label is."""
    place = _known(message.position.point), _known(message.size)
    runners_up = tuple((each.label, each.confidence) for each in message.runners_up)
    return Answer(message.label, message.confidence, *place, runners_up, no)


def read_result(message: FindView.Result) -> Result:
    """Read how a search ended, less its views."""
    outcome = Outcome(message.outcome)
    answer = read_answer(message, outcome if outcome in NOES else None)
    result = Result(outcome, message.message, None, answer, message.moves, message.travel_m)
    pose = message.approach.pose
    values = messages.read_pose(pose.position, pose.orientation)
    approach = from_quat(values[:3], values[3:]) if message.approach.header.frame_id else None
    things = tuple(
        Thing(it.id, None, _known(it.position), it.radius_m, it.label, it.confidence)
        for it in message.inventory.things
    )
    return dataclasses.replace(
        result, searched=read_searched(message), approach=approach, things=things
    )


def read_searched(message: FindView.Result | FindView.Feedback) -> Searched | None:
    """Only a find has searched anything."""
    done = message.searched
    gaps = tuple(Gap(each.x, each.y, each.area_m2) for each in done.unreached)
    return Searched(done.share, done.area_m2, gaps) if done.area_m2 or gaps else None


def _known(values: Vector3) -> Point | None:
    return None if math.isnan(values.x) else messages.read_xyz(values)
