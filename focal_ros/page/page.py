"""The page itself: it takes requests, and shows whatever search its owner reports."""

import math
import threading
from pathlib import Path

import cv2
import numpy as np
import viser

from focal_ros.errors import SettingError
from focal_ros.geometry.grid import OccupancyGrid
from focal_ros.geometry.robot import Point, RobotConfig, Stance
from focal_ros.memory.records import Place, Record
from focal_ros.page import markup, words
from focal_ros.page.framing import FOV, frame, framed, keep_framed
from focal_ros.page.marks import LEGEND, Marks
from focal_ros.page.remembered import Remembered, goal_for
from focal_ros.page.requests import Request, Requests
from focal_ros.page.scenery import Scenery
from focal_ros.page.server import start_server, stop_server
from focal_ros.page.settings import ViewerConfig
from focal_ros.search.types import ANSWERED, Answer, Goal, Outcome, Result, Searched
from focal_ros.sim.world import World

_HINT = markup.note("hint", "Type what to find, or click a thing in the scene to ask what it is.")
_NO_MEMORY = "Start with --memory FILE, or the parameter memory, to remember what the robot sees."
_PICTURE_PX = 320
_CLOSE_UP = np.array([[-1.2], [1.2]])


class Page:
    """Its owner runs what it takes from `requests`, and reports by `begin`, `advance` and `end`.

    The handlers are coroutines, which viser runs in the order of the user's actions.
    """

    def __init__(
        self, world: World, robot: RobotConfig, config: ViewerConfig, memory: str, place: Place
    ) -> None:
        """`memory` is the file to browse, if any, and `place` the frame of the world in it."""
        self.requests = Requests()
        self._scenery = Scenery(world)
        self._server, self.url = start_server(config)
        self._lock = threading.RLock()
        self._goal: Goal | None = None
        self._running, self._ending = False, words.Status("idle", "Ready")
        self._clicked: Point | None = None
        self._robot_xy = np.array(world.start[:2])
        self._answer_xy: np.ndarray | None = None
        self._whole = np.vstack([world.bounds[:, :2], self._robot_xy + _CLOSE_UP / 2])

        scene, camera = self._server.scene, self._server.initial_camera
        scene.set_up_direction("+z")
        camera.fov, (camera.position, camera.look_at) = FOV, framed(self._whole, 1.0)
        self._scenery.draw(scene, config.max_gaussians)
        self._marks = Marks(scene, robot.radius_m)
        self._lay_out(memory, place)
        scene.on_click()(self._on_click)  # type: ignore[arg-type]
        self._server.on_client_connect(self._on_connect)

    @property
    def watched(self) -> bool:
        """Whether a browser has it open."""
        return bool(self._server.get_clients())

    def begin(self, goal: Goal | None) -> None:
        """Show that a search starts. None is a goal that another program sent."""
        with self._lock:
            self._goal, self._running, self._answer_xy = goal, True, None
            self._marks.clear()
            self._marks.show_target(goal)
            self._say(words.Status("busy", f"{words.doing(goal)}…"))

    def advance(self, answer: Answer, travel_m: float, searched: Searched | None) -> None:
        """Show how far the search has come."""
        with self._lock:
            self._marks.show_answers([answer])
            self.show_coverage(searched.grid if searched else None)
            if not self.requests.newest:
                self._say(words.under_way(self._goal, answer, travel_m, searched))

    def end(self, result: Result) -> None:
        """Show how it ended."""
        with self._lock:
            answers = list(result.located().values()) if result.outcome in ANSWERED else []
            self._marks.show_answers(answers, result.outcome is Outcome.FOUND)
            self._marks.show_candidates(*np.empty((3, 0, 3)))
            self.show_coverage(result.searched.grid if result.searched else None)
            self._answer_xy = (
                np.array([each.position for each in answers])[:, :2] if answers else None
            )
            self._running, self._ending = False, words.ending(self._goal, result)
            self._say(self._ending)

    def show_robot(self, stance: Stance) -> None:
        """Move the robot."""
        with self._lock:
            self._robot_xy = stance.xy
            self._marks.show_robot(stance)

    def show_picture(self, rgb: np.ndarray) -> None:
        """Show what the camera sees."""
        size = (_PICTURE_PX, math.ceil(_PICTURE_PX * rgb.shape[0] / rgb.shape[1]))
        self._picture.image = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)

    def show_candidates(self, tails: np.ndarray, tips: np.ndarray, colours: np.ndarray) -> None:
        """Show what `Ranking.arrows` returns, while a search runs."""
        with self._lock:
            if self._running:
                self._marks.show_candidates(tails, tips, colours)

    def show_coverage(self, grid: OccupancyGrid | None) -> None:
        """Show what a find has searched, if that is known."""
        with self._lock:
            if grid and not (self._goal and self._goal.kind != "find"):  # It may be late.
                self._marks.show_coverage(grid)

    def warn(self, text: str) -> None:
        """Show a problem outside the search, until the next request. An empty text removes it."""
        self._warning.content = markup.note("warning", text, "warning")

    def show_fault(self, text: str) -> None:
        """Show what is wrong with the robot, until this is called with an empty text."""
        self._fault.content = markup.note("fault", text, "warning")

    def close(self) -> None:
        """Stop serving."""
        if self._remembered:
            self._remembered.close()
        stop_server(self._server)

    def _lay_out(self, memory: str, place: Place) -> None:
        gui = self._server.gui
        gui.main_panel.dock_right()
        gui.add_html(markup.head())
        self._hint = gui.add_html(_HINT)
        with gui.add_form(None) as finding:
            self._sought = gui.add_text("What to find", "")
            gui.add_html(markup.submit("Find"))
        with gui.add_form(None) as stopping:
            gui.add_html(markup.submit("Stop"))
        self._fault, self._warning, self._status = (gui.add_html("") for _ in range(3))
        self._say(self._ending)
        self._picture = gui.add_image(np.zeros((240, 320, 3), np.uint8), format="jpeg")
        tabs = gui.add_tab_group()
        with tabs.add_tab("Legend"):
            gui.add_html(markup.legend(LEGEND))
            gui.add_button_group("Show", ("All", "Robot", "Answer")).on_click(self._on_show)
        with tabs.add_tab("Teach"), gui.add_form(None) as teaching:
            self._lesson = gui.add_html(markup.note("lesson", "Click a thing, and name it here."))
            self._label = gui.add_text("Its name", "")
            gui.add_html(markup.submit("Teach"))
        self._remembered = None
        with tabs.add_tab("Remembered"):
            if memory:
                path = Path(memory).expanduser()
                self._remembered = Remembered(gui, self._marks, path, place, self._on_go)
            else:
                gui.add_html(markup.note("remembered", _NO_MEMORY))
        finding.on_submit(self._on_find)
        stopping.on_submit(self._on_stop)
        teaching.on_submit(self._on_teach)

    async def _on_connect(self, client: viser.ClientHandle) -> None:
        self._hint.content = _HINT
        keep_framed(client, self._whole)

    async def _on_find(self, _: viser.GuiEvent) -> None:
        try:
            if not self._sought.value.strip():
                raise SettingError("Type what to find first, such as “the teapot”.")
            self._ask(Goal("find", text=self._sought.value))
        except SettingError as error:
            self.warn(str(error))

    async def _on_click(self, event: viser.SceneClickEvent) -> None:
        if not (point := self._scenery.pick(*np.array([event.ray_origin, event.ray_direction]))):
            self.warn("That click missed the scene. Click on a thing.")
            return
        self._clicked = point
        self._lesson.content = markup.note("lesson", f"Name the thing at {words.place(point)}.")
        self._ask(Goal("identify", point))

    async def _on_teach(self, _: viser.GuiEvent) -> None:
        try:
            if not self._clicked:
                raise SettingError("Click the thing in the scene first.")
            if not self._label.value.strip():
                raise SettingError("Type a name for it first.")
            self._ask(Goal("teach", self._clicked, self._label.value))
            text, kind = f"Name the thing at {words.place(self._clicked)}.", "note"
        except SettingError as error:
            text, kind = str(error), "warning"
        self._lesson.content = markup.note("lesson", text, kind)

    async def _on_stop(self, _: viser.GuiEvent) -> None:
        with self._lock:
            self.requests.put(Request())
            self.warn("")
            self._say(words.Status("busy", "Stopping…") if self._running else self._ending)

    async def _on_show(self, event: viser.GuiEvent) -> None:
        what = event.target.value
        if (xy := self._answer_xy if what == "Answer" else self._robot_xy) is None:
            self.warn("There is no answer with a place to show.")
        elif event.client:
            around = (np.reshape(xy, (-1, 1, 2)) + _CLOSE_UP).reshape(-1, 2)
            frame(event.client, self._whole if what == "All" else around)

    def _on_go(self, record: Record) -> None:
        try:
            self._ask(goal_for(record))
        except SettingError as error:
            self.warn(str(error))

    def _ask(self, goal: Goal) -> None:
        with self._lock:
            self.requests.put(Request(goal))
            self._hint.content = ""
            self.warn("")
            self._say(words.Status("busy", f"{words.doing(goal)}…", ("Waiting for the robot.",)))

    def _say(self, status: words.Status) -> None:
        self._status.content = markup.status(status)
