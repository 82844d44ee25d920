"""What RViz shows of a search."""

import numpy as np
from nav_msgs.msg import OccupancyGrid
from visualization_msgs.msg import Marker, MarkerArray

from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.ros import LATCHED, send
from focal_ros.nodes.settings import FramesConfig
from focal_ros.recordings import messages
from focal_ros.search.task import Ranking
from focal_ros.search.types import Searched


class Markers:
    """Publishes an arrow for each viewpoint that the search considers, with its energy."""

    def __init__(self, node: BaseNode) -> None:
        self._candidates = node.advertise(MarkerArray, "focal/candidates", LATCHED)
        self._coverage = node.advertise(OccupancyGrid, "focal/coverage", LATCHED)
        self._header = messages.header(0, node.config(FramesConfig).world_frame)

    def show_searched(self, searched: Searched | None) -> None:
        """Replace a find's coverage."""
        if searched and searched.grid:
            send(self._coverage, messages.occupancy_grid(self._header, searched.grid))

    def show(self, ranking: Ranking) -> None:
        """Replace the candidates."""
        markers: list[messages.Fields] = [{"header": self._header, "action": Marker.DELETEALL}]
        arrows = zip(*ranking.arrows(), ranking.energy, strict=True)
        for index, (eye, tip, colour, energy) in enumerate(arrows):
            rgba = dict(zip("rgba", (*colour, 1), strict=True))
            both = {"header": self._header, "id": index, "color": rgba}
            arrow = {
                "ns": "views",
                "type": Marker.ARROW,
                "points": [messages.xyz(eye), messages.xyz(tip)],
                "scale": messages.xyz((0.02, 0.05, 0.05)),
            }
            text = {
                "ns": "energies",
                "type": Marker.TEXT_VIEW_FACING,
                "text": f"{energy:.3f}",
                "pose": {"position": messages.xyz(eye + np.array([0, 0, 0.08]))},
                "scale": {"z": 0.06},
            }
            markers += [both | arrow, both | text]
        send(self._candidates, {"markers": markers})
