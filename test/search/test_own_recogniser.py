import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from focal_ros.errors import ModelError
from focal_ros.geometry.robot import RobotConfig
from focal_ros.recognition.own import OwnSteering
from focal_ros.search.loop import Watcher, search
from focal_ros.search.models import Models
from focal_ros.search.rigs import SimulatedRig
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Goal, Outcome
from focal_ros.sim.settings import SensorConfig
from focal_ros.sim.simulator import Simulator

CROPS = [np.zeros((8, 8, 3), np.uint8)]


class Failing:
    labels = ("mug", "bowl")

    def __init__(self, good_calls=3, error=None):
        self.left, self.error = good_calls, error or SystemExit(0)

    def __call__(self, crops):
        if not self.left:
            raise self.error
        self.left -= 1
        return [[0.3, 0.1]] * len(crops)


def searched(room, model, **settings):
    config, seen = SearchConfig(**settings), []
    rig = SimulatedRig(Simulator(room, RobotConfig(), SensorConfig()), config)
    models = Models(OwnSteering(model, model.labels, (0, 1)))
    return search(rig, models, Goal(target=room.target), config, Watcher(seen.append)), seen, rig


@pytest.mark.parametrize(
    "error", [RuntimeError("Out of\nmemory"), SystemExit(0), GeneratorExit()], ids=type
)
def test_a_failure_on_the_way_keeps_the_best_view_and_the_travel(room, error):
    result, seen, rig = searched(room, Failing(3, error))
    assert result.outcome is Outcome.ERROR and type(error).__name__ in result.message
    assert result.best in [each.view for each in seen] and result.answer == seen[-1].answer
    assert result.moves == 1 and result.travel_m == rig.travel_m > seen[-1].travel_m > 0


def test_a_failure_on_the_first_frame_is_an_outcome_too(room):
    result = searched(room, Failing(0))[0]
    assert (result.outcome, result.best, result.moves) == (Outcome.ERROR, None, 0)


def test_a_failure_on_imagined_views_keeps_the_real_one(room):
    result, seen, _ = searched(room, Failing(1), imagine="seen")
    assert (result.outcome, result.best, result.moves) == (Outcome.ERROR, seen[0].view, 0)


def test_ctrl_c_is_no_failure_except_on_a_thread_that_no_signal_reaches():
    steering = OwnSteering(Failing(0, KeyboardInterrupt()), Failing.labels, (0, 1))
    with pytest.raises(KeyboardInterrupt):
        steering.rate(CROPS)
    with ThreadPoolExecutor() as pool:
        assert isinstance(pool.submit(steering.rate, CROPS).exception(), ModelError)


def test_the_command_fails_in_one_line_and_still_writes_its_result(focal, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "Failing", Failing, raising=False)
    status, out, err = focal("search", "--recogniser", "sys:Failing", "--out", tmp_path)
    assert (status, out) == (1, "") and "Traceback" not in err
    assert err.splitlines()[-1] == "focal: The recogniser failed: SystemExit(0)"
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["outcome"] == "error" and result["best"] and result["travel_m"] > 0


def test_one_that_exits_while_it_loads_is_named():
    with pytest.raises(ModelError, match="SystemExit"):
        OwnSteering.load("sys:exit")


def test_the_frame_loop_and_a_search_never_call_it_at_once():
    inside, together = set(), []

    def model(crops):
        inside.add(threading.get_ident())
        time.sleep(0.01)
        together.append(len(inside))
        inside.remove(threading.get_ident())
        return [[0.3, 0.1]]

    steering = OwnSteering(model, Failing.labels, (0, 1))
    with ThreadPoolExecutor(2) as pool:
        scores = list(
            pool.map(lambda each: each.rate(CROPS), [steering, steering.seeking("bowl")] * 4)
        )
    assert together == [1] * 8 and [each[0].energy for each in scores[:2]] == [-0.3, -0.1]
