"""The `focal` node's memory: filling it from the camera, showing it, and answering from it."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from visualization_msgs.msg import Marker, MarkerArray

from focal_ros.errors import DataError, SettingError, describe_error
from focal_ros.files import decode_image
from focal_ros.memory.recall import Match
from focal_ros.memory.records import Place, Record
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.inputs.posed_frames import PosedFrames
from focal_ros.nodes.ros import LATCHED, fill, send
from focal_ros.nodes.searching.detections import box_markers
from focal_ros.nodes.settings import FramesConfig
from focal_ros.recordings import messages
from focal_ros.search.levelling import Leveller
from focal_ros.search.mapping import Mapper
from focal_ros.search.models import Models
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Goal
from focal_ros.srv import Where

_PERIOD_S, _SHOWN_M, _MOST_SHOWN = 0.25, 25.0, 1000
_BLUE = (0.25, 0.5, 0.95)


class Remembering:
    """Follows the camera on a thread of its own, whatever drives the robot."""

    def __init__(self, node: BaseNode, frames: PosedFrames, models: Models) -> None:
        assert models.memory
        self._node, self._frames, self._memory = node, frames, models.memory
        self._world = node.config(FramesConfig).world_frame
        self._markers, self._shown = node.advertise(MarkerArray, "focal/memory", LATCHED), [None]
        self.problem = ""
        """Why the last frame could not be stored."""

        self.restart()
        node.work(self._follow)

    def restart(self) -> None:
        """Take odometry to have a new origin, as it may after the clock has jumped."""
        lasting = self._node.config(SearchConfig).lasting_frame
        self.mapper = Mapper(self._memory, Place.of(self._world, lasting))

    def _follow(self) -> None:
        node, arrival = self._node, None
        level = Leveller() if node.config(SearchConfig).level else lambda frame: frame
        while not node.stopping.wait(_PERIOD_S):
            try:
                if self._frames.freshness.why or not (
                    newest := self._frames.newest(arrival, _PERIOD_S)
                ):
                    continue
                frame = level(self._frames.pose(arrival := newest))
                if frame.depth_m is None:
                    raise DataError("The frame has no depth. Set depth_topic.")
                self.mapper.observe(frame)
                self._show(self._memory.store.near(self.mapper.place, frame.stance.xy, _SHOWN_M))
                self.problem = ""
            except DataError as error:
                self.problem = f"Nothing is being remembered. {error}"

    def _show(self, records: list[Record]) -> None:
        records = [each for each in records if each.gone is None][-_MOST_SHOWN:]
        shown = [(it.id, it.label, it.position, it.size) for it in records]
        if shown != self._shown:
            self._shown, header = shown, {"header": messages.header(0, self._world)}  # type: ignore[assignment]
            boxes = (marker for each in shown for marker in box_markers(*each, _BLUE))
            everything = [{"action": Marker.DELETEALL}, *boxes]
            send(self._markers, {"markers": [header | each for each in everything]})


def serve_where(
    node: BaseNode, models: Callable[[], Models], remembering: Callable[[], Remembering | None]
) -> None:
    """Serve `focal/where`. It outlives deactivation, so that its caller gets a reply."""

    def recall(request: Where.Request) -> messages.Fields:
        try:
            if node.stopping.is_set() or not (kept := remembering()):
                raise SettingError("The node is not active, or its parameter `memory` is not set.")
            photo = decode_image(bytes(request.photo)) if request.photo else None
            seeking = models().seeking(Goal("find", text=request.text, photo=photo))
            found = seeking.recall(kept.mapper.place)
            return {"success": True, "matches": list(map(_fields, found))}
        except Exception as error:  # Whatever went wrong, the caller gets a reply.
            return {"message": describe_error(error)}

    async def where(request: Where.Request, response: Where.Response) -> Where.Response:
        done = Future(executor=node.executor)

        def answer() -> None:  # A new text takes too long for the executor's thread.
            done.set_result(recall(request))
            node.executor.wake()

        node.work(answer)
        return fill(response, await done)

    node.create_service(Where, "focal/where", where, callback_group=ReentrantCallbackGroup())


def _fields(match: Match) -> messages.Fields:
    record, values = match.record, dataclasses.asdict(match.record)
    times = ("first_seen", "last_seen", "moved", "gone")
    return {
        **{name: math.nan if values[name] is None else values[name] for name in times},
        "id": record.id,
        "label": match.label,
        "confidence": match.confidence,
        "position": {
            "header": messages.header(0, record.place.frame),
            "point": messages.xyz(record.position),
        },
        "size": messages.xyz(np.array(record.size)),
        "eye": messages.xyz(record.eye),
    }
