"""Between a search's answer and the fields of `FindView`'s result and feedback."""

import math

from focal_ros.action import FindView
from focal_ros.geometry.robot import Point
from focal_ros.recordings import messages
from focal_ros.recordings.ros_types import Vector3
from focal_ros.search.types import NOES, Answer, Outcome, Result

_UNKNOWN = (math.nan,) * 3


def answer_fields(answer: Answer, stamp_s: float, world: str) -> messages.Fields:
    """A missing position is NaN and has no frame, so that it cannot be taken for the origin."""
    position = {
        "header": messages.header(stamp_s, world if answer.position else ""),
        "point": messages.xyz(answer.position or _UNKNOWN),
    }
    return {**answer.summary(), "position": position, "size": messages.xyz(answer.size or _UNKNOWN)}


def read_answer(message: FindView.Result | FindView.Feedback, no: Outcome | None = None) -> Answer:
    """Feedback does not say which no an empty label is."""
    place = _known(message.position.point), _known(message.size)
    runners_up = tuple((each.label, each.confidence) for each in message.runners_up)
    return Answer(message.label, message.confidence, *place, runners_up, no)


def read_result(message: FindView.Result) -> Result:
    """Read how a search ended, less its views and things."""
    outcome = Outcome(message.outcome)
    answer = read_answer(message, outcome if outcome in NOES else None)
    return Result(outcome, message.message, None, answer, message.moves, message.travel_m)


def _known(values: Vector3) -> Point | None:
    return None if math.isnan(values.x) else messages.read_xyz(values)
