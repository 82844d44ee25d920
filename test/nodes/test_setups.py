import pytest

from focal_ros.errors import SettingError
from focal_ros.nodes.startup.environment import OPEN_NETWORK, configure_dds
from focal_ros.nodes.startup.setups import load_setup


def test_overrides_reach_every_node_that_has_the_parameter():
    overrides = {
        "max_speed": "1",
        "frost.model": "resnet18",
        "prompts": "[mug, 'tea pot']",
        "start": "1, 2, 90",
    }
    nodes = load_setup("sim", overrides=overrides, view=True)
    assert {nodes[name]["max_speed"] for name in ("sim", "focal", "planner")} == {1.0}
    assert "model" not in nodes["focal"] and nodes["focal"]["prompts"] == ("mug", "tea pot")
    assert nodes["viewer"]["start"] == nodes["sim"]["start"] == (1.0, 2.0, 90.0)


def test_a_users_file_goes_over_the_shipped_one(tmp_path):
    text = (
        "/**:\r\n  ros__parameters:\r\n    real_time_factor: "
        "3\r\n\r\nfocal:\r\n  ros__parameters:\r\n    prompts: [café]\r\n"
    )
    (tmp_path / "mine.yaml").write_bytes(text.encode("utf-8-sig"))
    nodes = load_setup("sim", str(tmp_path / "mine.yaml"))
    assert nodes["sim"]["real_time_factor"] == 3.0 and nodes["focal"]["prompts"] == ("café",)
    assert nodes["planner"]["output"] == "velocity"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("focal:\n  ros__parameters:\n    max_move: 3", "line 3: .*Did you mean 'max_moves'"),
        ("focal:\n  ros_parameters:\n    max_moves: 3", "line 2: .*Did you mean 'ros__parameters'"),
        ("planer:\n  ros__parameters: {}", "Did you mean 'planner'"),
        ("focal:\n  ros__parameters:\n    max_moves: many", "line 3: 'max_moves' cannot be"),
        ("\n/**:\n  ros__parameters:\n    corruption: fogg", "line 4: .*Did you mean 'fog'"),
    ],
)
def test_mistakes_in_a_file_are_named(tmp_path, text, words):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(SettingError, match=words):
        load_setup("sim", str(tmp_path / "mine.yaml"))


@pytest.mark.parametrize("example", ["", "turtlebot4", "differential", "pan_tilt", "webcam"])
def test_no_shipped_robot_file_moves_the_robot(example):
    nodes = load_setup("robot", example)
    assert nodes.get("planner", {"output": "none"})["output"] == "none"
    assert not nodes["focal"]["click_starts_goal"] and ("camera" in nodes) == (example == "webcam")


def test_a_robots_file_cannot_tie_a_replay_to_the_robot(tmp_path):
    (file := tmp_path / "mine.yaml").write_text(
        "/**:\n  ros__parameters: {image_topic: /real, may_move: true, tf_topic: /tf}\n"
        "planner:\n  ros__parameters: {output: velocity}\n"
    )
    nodes = load_setup("replay", str(file), {"bag": "run.mcap"})
    assert set(nodes) == {"player", "frost", "focal"} and not nodes["focal"]["may_move"]
    assert (nodes["focal"]["image_topic"], nodes["focal"]["tf_topic"]) == ("camera/image_raw", "tf")
    for name in ("output", "may_move"):
        with pytest.raises(SettingError, match=name):
            load_setup("replay", "", {"bag": "run.mcap", name: "true"})


def test_a_source_starts_the_camera_and_a_head_has_no_wheels():
    nodes = load_setup("robot", overrides={"source": "0", "output": "head"})
    assert nodes["camera"]["source"] == "0" and nodes["focal"]["drive"] == "none"
    with pytest.raises(SettingError, match="Did you mean 'turtlebot4'"):
        load_setup("robot", "turtlebot")


def test_a_simulation_stays_on_this_host_unless_told_otherwise():
    sourced = {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
        "ROS_STATIC_PEERS": "robot",
        "ROS_DISTRO": "humble",
    }
    configure_dds(closed := dict(sourced), simulated=True)
    assert [
        closed[f"ROS_{name}"]
        for name in ("AUTOMATIC_DISCOVERY_RANGE", "STATIC_PEERS", "LOCALHOST_ONLY")
    ] == ["LOCALHOST", "", "1"]
    configure_dds(
        opened := {**sourced, OPEN_NETWORK: "1", "FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml"},
        simulated=True,
    )
    assert (
        sourced.items() <= opened.items() and opened["FASTRTPS_DEFAULT_PROFILES_FILE"] == "mine.xml"
    )
