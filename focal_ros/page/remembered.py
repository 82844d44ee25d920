"""The part of the page in which to browse a memory."""

import datetime
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np
import viser
from PIL import Image, ImageOps

from focal_ros.errors import DataError
from focal_ros.geometry.region import Region
from focal_ros.memory.records import Place, Record
from focal_ros.memory.store import Store
from focal_ros.page import markup, words
from focal_ros.page.marks import Marks
from focal_ros.search.types import Goal

_PERIOD_S, _MOST, _AROUND_M = 1.0, 1000, 0.75
_PICTURE_PX = (280, 160)
_NOTHING = "Nothing yet. Things are remembered as the robot sees them."


def goal_for(record: Record) -> Goal:
    """Return a find that is kept to the thing's place, so that no other of its kind will do."""
    low, high = (record.bounds[:, :2] + [[-_AROUND_M], [_AROUND_M]]).tolist()
    return Goal("find", text=record.label, region=Region((tuple(low), tuple(high))))


class Remembered:
    """Follows the file on a thread of its own, since another process may be filling it."""

    def __init__(
        self,
        gui: viser.GuiApi,
        marks: Marks,
        path: Path,
        place: Place,
        on_go: Callable[[Record], None],
    ) -> None:
        self._marks, self._path, self._place = marks, path, place
        self._records: dict[str, Record] = {}
        self._browsed = False
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._choice = gui.add_dropdown("Thing", [""], visible=False)
        self._steps = gui.add_button_group("Browse", ("Previous", "Next"), visible=False)
        self._picture = gui.add_image(np.zeros((1, 1, 3), np.uint8), format="jpeg", visible=False)
        self._about = gui.add_html(markup.note("remembered", _NOTHING))
        self._go = gui.add_button("Go to it", visible=False)
        self._choice.on_update(lambda event: self._browse(0) if event.client else None)
        self._steps.on_click(lambda _: self._browse(1 if self._steps.value == "Next" else -1))

        @self._go.on_click
        async def _(_: viser.GuiEvent) -> None:
            if record := self._records.get(self._choice.value):
                on_go(record)

        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Stop following the file."""
        self._closed.set()
        self._thread.join(_PERIOD_S)

    def _follow(self) -> None:
        while not self._closed.wait(_PERIOD_S):
            try:
                if self._path.exists():
                    where = "frame = ? and run = ? order by last_seen desc limit ?"
                    self._list(Store(self._path).records(where, *self._place, _MOST))
            except (DataError, OSError) as error:
                self._list([])
                self._about.content = markup.note("remembered", str(error), "warning")

    def _list(self, records: list[Record]) -> None:
        records.sort(key=lambda each: (each.gone is not None, each.label, each.id))
        before, named = self._records, {_name(each): each for each in records}
        if named == before:
            return
        chosen = before.get(self._choice.value)
        self._records = named
        if list(named) != list(before):
            self._choice.options = list(named) or [""]
            same = (name for name, each in named.items() if chosen and each.id == chosen.id)
            self._choose(next(same, self._choice.value))
        for widget in (self._choice, self._steps, self._picture, self._go):
            widget.visible = bool(records)
        self._marks.show_remembered([each for each in records if each.gone is None])
        self._show_chosen()

    def _browse(self, by: int) -> None:
        if (chosen := self._choice.value) in (names := list(self._records)):
            self._choose(names[(names.index(chosen) + by) % len(names)])
            self._browsed = True
            self._show_chosen()

    def _choose(self, name: str) -> None:
        self._choice.value = name  # type: ignore[misc]

    def _show_chosen(self) -> None:
        with self._lock:
            record = self._records.get(self._choice.value)
            self._marks.show_chosen([record] if record and self._browsed else [])
            try:
                if record:
                    picture = Image.fromarray(Store(self._path).picture(record.id))
                    self._picture.image = np.asarray(
                        ImageOps.pad(picture, _PICTURE_PX, color="white")
                    )
                self._about.content = markup.note(
                    "remembered", _about(record) if record else _NOTHING
                )
            except DataError as error:  # It has just been forgotten.
                self._about.content = markup.note("remembered", str(error), "warning")


def _name(record: Record) -> str:
    return f"{record.label} #{record.id}{'' if record.gone is None else ', gone'}"


def _about(record: Record) -> str:
    seen = datetime.datetime.fromtimestamp(record.last_seen).strftime("%Y-%m-%d %H:%M")
    gone = "" if record.gone is None else " It has gone from there since."
    return f"Last seen {seen}, at {words.place(record.position)}.{gone}"
