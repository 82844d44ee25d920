import dataclasses

import numpy as np
import pytest
from scipy.spatial import KDTree
from support.live_page import write_scene

from focal_ros.errors import SettingError
from focal_ros.page import words
from focal_ros.page.keeping import Reports
from focal_ros.page.requests import Request, Requests
from focal_ros.page.scenery import Scenery
from focal_ros.page.server import start_server, stop_server
from focal_ros.page.settings import ViewerConfig
from focal_ros.search.report import SearchReport
from focal_ros.search.types import Answer, Goal, Outcome, Result, Searched
from focal_ros.settings import pick
from focal_ros.sim.settings import WorldConfig
from focal_ros.sim.world import load_world


def test_a_thinned_room_keeps_all_its_floor_and_a_click_passes_the_roof(room):
    scenery = Scenery(room)
    centres = scenery.gaussians(5000)[0]
    free = room.map.centre(*np.nonzero(room.map.clearance_m > 0.2))
    assert 2500 < len(centres) <= 5000 and centres[:, 2].max() < 2
    assert KDTree(centres[centres[:, 2] < 0.1, :2]).query(free)[0].max() < 0.25
    assert scenery.pick(np.array([-1.75, 0, 9]), np.array([0, 0, -1.0])) == pytest.approx(
        (-1.75, 0, 0), abs=0.03
    )
    assert scenery.pick(np.array([-1.75, 0, 9]), np.array([0, 0, 1.0])) is None


def test_the_robot_has_no_room_beyond_the_edge_of_an_open_floor(tmp_path):
    grid = load_world(pick(WorldConfig, write_scene(tmp_path / "scene.ply"))).map
    assert 1.7 < abs(grid.centre(*np.nonzero(grid.clearance_m > 0.2))).max() < 1.9


def test_a_stop_drops_the_request_that_waits():
    requests = Requests()
    requests.put(Request(Goal(text="a mug")))
    requests.put(Request())
    assert [requests.take(), requests.take()] == [Request(), None]


def test_a_second_session_keeps_the_searches_of_the_first(room, tmp_path):
    for message in ("first", "second", "third"):
        reports = Reports(tmp_path, pytest.fail)
        reports.keep(SearchReport(Result(Outcome.CANCELLED, message), 0, [], room.map, {}))
        reports.close()
    for folder, message in ((".", "first"), ("search-2", "second"), ("search-3", "third")):
        assert message in (tmp_path / folder / "result.json").read_text()


def test_the_page_listens_where_it_is_told():
    server, url = start_server(ViewerConfig(host="127.0.0.2", port=18485))
    stop_server(server)
    assert server.get_host() == "127.0.0.2" and url.startswith("http://127.0.0.2:")
    with pytest.raises(SettingError, match="IP address"):
        ViewerConfig(host="")


def test_only_found_reads_as_a_yes_and_only_not_found_as_absent():
    goal = Goal(text="a mug")
    result = Result(Outcome.UNSURE, "", None, Answer("a mug"), searched=Searched(0.5, 10))
    endings = {it: words.ending(goal, dataclasses.replace(result, outcome=it)) for it in Outcome}
    assert [it for it, said in endings.items() if said.tone == "yes"] == [Outcome.FOUND]
    assert endings[Outcome.NOT_FOUND].headline == "Not found: “a mug”"
    assert "may still be there" in endings[Outcome.UNSURE].headline
