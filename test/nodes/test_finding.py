"""Finding and remembering, through separate processes on real DDS."""

import math
import runpy

import numpy as np
import pytest
from support.ros import simulation

# isort: split
from focal_ros.action import FindView
from focal_ros.srv import Where
from nav_msgs.msg import OccupancyGrid, Odometry
from visualization_msgs.msg import MarkerArray

from focal_ros.memory.store import Store
from focal_ros.nodes.ros import LATCHED
from focal_ros.recordings.messages import read_xyz

BALL = (1.9, -1.7, 0.11)


def test_the_fence_holds_until_a_region_widens_it_and_the_thing_is_remembered(scorer, tmp_path):
    settings = {
        "max_distance_m": 0.7,
        "stale_s": 6.0,
        "real_time_factor": 3,
        "camera_hz": 3.0,
        "start": [-1.9, 1.2, 0],
    }
    with simulation("frost", memory=str(tmp_path / "things.db"), **settings) as ros:
        odometry = ros.collect(Odometry, "odom")
        coverage = ros.collect(OccupancyGrid, "focal/coverage", LATCHED)
        remembered = ros.collect(MarkerArray, "focal/memory", LATCHED)
        handle, feedback = ros.send(text="a bed")
        result = ros.result(handle, 300)
        places = np.array([read_xyz(each.pose.pose.position)[:2] for each in odometry])
        assert result.outcome == "not_found" and np.hypot(*(places - (-1.9, 1.2)).T).max() <= 0.7
        assert 0 < feedback[-1].searched.share < 0.95 and result.searched.unreached
        assert math.isnan(result.approach.pose.position.x) and {0, 100} <= set(coverage[-1].data)

        corners = [{"x": 1.0, "y": -2.4}, {"x": 2.9, "y": -1.0}]
        handle, _ = ros.send(text="the soccer ball", region={"polygon": {"points": corners}})
        result = ros.result(handle, 300)
        assert result.outcome == "found" and result.approach.header.frame_id == "sim/map"
        assert read_xyz(result.position.point) == pytest.approx(BALL, abs=0.1)

        ros.until(lambda: any("ball" in each.text for each in remembered[-1].markers))
        (match,) = ros.call(Where, "focal/where", Where.Request(text="a soccer ball")).matches
        assert read_xyz(match.position.point) == pytest.approx(BALL, abs=0.1) and math.isnan(
            match.gone
        )
        assert "readable" in ros.call(Where, "focal/where", Where.Request(photo=b"junk")).message
        assert "nothing to resume" in ros.result(ros.send(resume=True)[0]).message
    assert Store(tmp_path / "things.db").by_id([match.id])


def test_the_example_client_goes_on_with_one_search(scorer, monkeypatch, request):
    example = runpy.run_path(str(request.config.rootpath / "docs/examples/advised_client.py"))
    with simulation("frost", "planner", may_move=False, answer_model="", max_moves=2) as ros:

        def spin(_, future):
            ros.until(future.done)

        monkeypatch.setattr(example["rclpy"], "spin_until_future_complete", spin)
        advice = []
        result = example["ask"](ros.node, FindView.Goal(), advice.append)
        assert len(advice) == result.moves == 2 and result.outcome != "advised"
