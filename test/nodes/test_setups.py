import json

import pytest

from focal_ros.errors import SettingError
from focal_ros.files import shared_file
from focal_ros.nodes.settings import NODES
from focal_ros.nodes.startup.environment import OPEN_NETWORK, configure_dds, ros_problem
from focal_ros.nodes.startup.parameter_files import read_sections
from focal_ros.nodes.startup.setups import load_setup
from focal_ros.settings import describe


def test_overrides_reach_every_node_that_has_the_parameter():
    overrides = {
        "max_speed": "1",
        "frost.model": "resnet18",
        "prompts": "[mug, 'tea pot']",
        "start": "1, 2, 90",
        "focal.memory": "things.db",
    }
    nodes = load_setup("sim", overrides=overrides, view=True)
    assert nodes["viewer"]["memory"] == "things.db"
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


def test_sim_time_is_an_argument_like_any_other():
    nodes = load_setup("robot", overrides={"use_sim_time": "True", "frost.use_sim_time": "false"})
    assert [nodes[name]["use_sim_time"] for name in ("planner", "frost")] == [True, False]
    assert load_setup("replay", overrides={"bag": "run.mcap", "use_sim_time": "true"})
    for setup, value in ("robot", "maybe"), ("replay", "false"):
        with pytest.raises(SettingError, match="use_sim_time"):
            load_setup(setup, overrides={"use_sim_time": value})


FLEET = """
/big/planner: {ros__parameters: {output: none, radius_m: 0.45}}
/small/planner: {ros__parameters: {output: velocity, radius_m: 0.15}}
/small/**: {ros__parameters: {max_speed: 0.8}}
small: {camera: {ros__parameters: {source: 0}}}
"""


def test_a_robot_takes_only_its_own_part_of_a_fleets_file(tmp_path, capsys):
    (file := tmp_path / "fleet.yaml").write_text(FLEET)
    big, small = (load_setup("robot", str(file), namespace=name) for name in ("big", "/small/"))
    for nodes, values in (big, ["none", 0.45, 0.2]), (small, ["velocity", 0.15, 0.8]):
        assert [nodes["planner"][name] for name in ("output", "radius_m", "max_speed")] == values
    assert "camera" in small and "camera" not in big
    assert "Skipping /small/planner, /small/**, small/camera" in capsys.readouterr().err
    for namespace in ("", "other", "fleet/small"):
        with pytest.raises(SettingError, match="No node takes /big/planner"):
            load_setup("robot", str(file), namespace=namespace)


def test_a_bare_node_name_is_not_guessed_to_mean_a_robot_in_a_namespace(tmp_path):
    (file := tmp_path / "mine.yaml").write_text("planner: {ros__parameters: {output: velocity}}")
    assert load_setup("robot", str(file))["planner"]["output"] == "velocity"
    with pytest.raises(SettingError, match=r"line 1: .*/\*\*/planner"):
        load_setup("robot", str(file), namespace="big")


@pytest.mark.skipif(bool(ros_problem()), reason="needs ROS")
@pytest.mark.parametrize("namespace", ["/", "/a", "/b", "/ab", "/a/b", "/b/a/b"])
def test_sections_match_the_nodes_that_ros_gives_them_to(tmp_path, namespace):
    import rclpy
    from support.ros import new_domain

    keys = [
        *("/**", "/*", "/planner", "/*/planner", "/**/planner", "/a/planner"),
        *("a/b/planner", "/a/*", "/a/**", "/**/b/*", "/*/*/planner", "/b/**/planner"),
        *("b planner", "/a b *", "/** a planner", "/b/a b planner"),  # A space nests.
    ]
    marks = describe(*NODES["planner"])[: len(keys)]  # Each section sets a parameter of its own.
    arguments, ours = ["--ros-args"], set()
    for key, mark in zip(keys, marks, strict=True):
        lines = [*(f'"{part}":' for part in key.split()), "ros__parameters:"]
        lines.append(f"{mark.name}: {json.dumps(mark.default)}")
        file = tmp_path / f"{mark.name}.yaml"
        file.write_text("".join(f"{'  ' * depth}{line}\n" for depth, line in enumerate(lines)))
        arguments += ["--params-file", str(file)]
        try:
            ours |= read_sections(file, namespace, simulated=False)[0][1].keys()
        except SettingError as error:
            assert "No node takes" in str(error)
    new_domain()
    rclpy.init(context=(context := rclpy.Context()))
    try:
        node = rclpy.create_node(
            "planner",
            context=context,
            namespace=namespace,
            cli_args=arguments,
            automatically_declare_parameters_from_overrides=True,
        )
        assert ours == {mark.name for mark in marks if node.has_parameter(mark.name)}
    finally:
        context.shutdown()


OLD, NEW = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
OURS, LOOPBACK = (
    str(shared_file(f"config/{name}.xml")) for name in ("fastdds", "fastdds_loopback")
)


def test_a_simulation_stays_on_this_host_unless_told_otherwise():
    sourced = {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
        "ROS_STATIC_PEERS": "robot",
        "ROS_DISCOVERY_SERVER": "robot:11811",
        "ROS2_EASY_MODE": "robot",
        "FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA",
    }
    configure_dds(closed := dict(sourced), simulated=True)
    assert closed == {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", NEW: OURS}
    configure_dds(humble := {**sourced, "ROS_DISTRO": "humble"}, simulated=True)
    assert (humble["ROS_LOCALHOST_ONLY"], humble[OLD]) == ("1", LOOPBACK)
    configure_dds(opened := {**sourced, OPEN_NETWORK: "1"}, simulated=True)
    assert opened == {**sourced, OPEN_NETWORK: "1"}


@pytest.mark.parametrize(
    ("given", "profiles"),
    [
        ({}, {NEW: OURS}),
        ({"ROS_DISTRO": "lyrical"}, {NEW: OURS}),
        ({"ROS_DISTRO": "jazzy"}, {OLD: OURS}),
        ({"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "0"}, {OLD: OURS}),
        ({"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "1"}, {OLD: LOOPBACK}),
        ({"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "1", OLD: OURS}, {OLD: LOOPBACK}),
        ({"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "1", OLD: "mine.xml"}, {OLD: "mine.xml"}),
        ({OLD: "mine.xml"}, {OLD: "mine.xml"}),
        ({"ROS_DISCOVERY_SERVER": "robot:11811"}, {NEW: OURS}),
        ({"ROS_DISCOVERY_SERVER": "TCPv4:[robot]:42100"}, {}),
        ({"FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA"}, {}),
        ({"ROS2_EASY_MODE": "robot"}, {}),
    ],
)
def test_our_profile_overrides_no_choice_of_the_users(given, profiles):
    configure_dds(environment := dict(given), simulated=False)
    assert {name: environment[name] for name in (OLD, NEW) if name in environment} == profiles
