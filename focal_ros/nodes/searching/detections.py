"""Publishes the things that a search has located, for RViz and as `vision_msgs` detections."""

import importlib.util

import numpy as np
from visualization_msgs.msg import Marker, MarkerArray

from focal_ros.geometry.robot import Point
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.ros import FRAMES, LATCHED, message_type, send
from focal_ros.nodes.settings import FramesConfig
from focal_ros.recordings import messages
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Outcome, Result, Verdict

_THINNEST_M, _TEXT_M = 0.02, 0.07
_GREEN, _AMBER, _GREY = (0.1, 0.8, 0.3), (1.0, 0.67, 0.0), (0.7, 0.7, 0.7)
_COLOURS = {Outcome.FOUND: _GREEN, Outcome.UNSURE: _AMBER}


class Detections:
    """The markers stay until the next goal. Detections need vision_msgs to be installed."""

    def __init__(self, node: BaseNode) -> None:
        self._node, self._world = node, node.config(FramesConfig).world_frame
        self._markers = node.advertise(MarkerArray, "focal/answer", LATCHED)
        self._standard = importlib.util.find_spec("vision_msgs") and node.advertise(
            message_type("vision_msgs/msg/Detection3DArray"), "focal/detections", FRAMES
        )

    def clear(self) -> None:
        """Remove the last goal's markers."""
        self._draw([])

    def publish(self, result: Result) -> None:
        """Publish a goal's thing, or an inventory's. What has no position is left out."""
        needed = self._node.config(SearchConfig).unsure_confidence
        things = {n: Verdict.of(each, needed) for n, each in result.located().items()}
        self._draw([marker for each in things.items() for marker in _markers(*each)])
        if self._standard:
            header = messages.header(result.best.stamp_s if result.best else 0, self._world)
            found = [{"header": header, **_detection(*each)} for each in things.items()]
            send(self._standard, {"header": header, "detections": found})

    def _draw(self, markers: list[messages.Fields]) -> None:
        header = {"header": messages.header(0, self._world)}
        everything = [{"action": Marker.DELETEALL}, *markers]
        send(self._markers, {"markers": [header | each for each in everything]})


def _markers(number: int, thing: Verdict) -> list[messages.Fields]:
    assert thing.position
    colour = _COLOURS.get(thing.outcome, _GREY)
    return box_markers(number, str(thing), thing.position, thing.size or (0, 0, 0), colour)


def box_markers(
    number: int, words: str, middle: Point, extent: Point, colour: Point
) -> list[messages.Fields]:
    """Return a thing's box, and its label above that."""
    size = np.maximum(extent, _THINNEST_M)
    above = np.add(middle, (0, 0, size[2] / 2 + _TEXT_M))
    box = {"ns": "boxes", "type": Marker.CUBE, "scale": messages.xyz(size)}
    text = {"ns": "labels", "type": Marker.TEXT_VIEW_FACING, "scale": {"z": _TEXT_M}}
    return [
        {
            **fields,
            "id": number,
            "pose": {"position": messages.xyz(position)},
            "color": dict(zip("rgba", (*colour, alpha), strict=True)),
        }
        for fields, position, alpha in (
            (box, middle, 0.4),
            ({**text, "text": words}, above, 1),
        )
    ]


def _detection(number: int, thing: Verdict) -> messages.Fields:
    """The answer comes first, so a thing that is not in the list leads with an empty class."""
    assert thing.position
    pose = {"position": messages.xyz(thing.position)}
    results = [
        {"hypothesis": {"class_id": label, "score": chance}, "pose": {"pose": pose}}
        for label, chance in ((thing.label, thing.confidence), *thing.runners_up)
    ]
    box = {"center": pose, "size": messages.xyz(thing.size or (0, 0, 0))}
    return {"id": str(number) if number else "", "results": results, "bbox": box}
