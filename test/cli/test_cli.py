import json
import shlex
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from support.recorded import TEAPOT_AT

from focal_ros.cli.main import COMMANDS, parser_for
from focal_ros.files import write_image
from focal_ros.nodes.startup.environment import ros_problem
from focal_ros.recordings.bags import Bag
from focal_ros.runtime.device import cuda_problem
from focal_ros.search.types import ANSWERED
from focal_ros.sim.corruptions import corrupt
from focal_ros.sim.settings import WorldConfig
from focal_ros.sim.world import load_world
from focal_ros.splats.surfaces import bounds


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(focal, name):
    status, out, _ = focal(*name.split(), "--help")
    everything, parser = focal(*name.split(), "--help-all")[1], parser_for(name)
    assert status == 0 and len(out.splitlines()) < 100 and parser.examples
    for flag in parser.flags:
        assert flag in everything and flag.replace("--no-", "--") in out.replace("--no-", "--")
    for example in parser.examples:
        assert example in out and example.startswith(f"focal {name}")
        parser.parse_intermixed_args(shlex.split(example.removeprefix(f"focal {name}")))


def test_help_explains_the_common_flags_and_groups_the_rest(focal):
    brief, full = (" ".join(focal("search", flag)[1].split()) for flag in ("-h", "--help-all"))
    common, _, rest = brief.partition("What the robot can do:")
    assert "--max-moves N The most viewpoints" in common and "--max-turn-rate" in rest
    assert "--max-turn-rate N In rad/s. Default: 1.2." in full and "rad/s" not in brief


def test_every_command_is_listed(focal):
    listed = focal("--help")[1] + focal("bench")[1]
    assert all(f"\n  {name} " in listed for name in COMMANDS)


def test_help_and_the_library_load_neither_torch_nor_ros():
    code = """
import sys
from focal_ros.cli.main import COMMANDS, parser_for
assert 'numpy' not in sys.modules
list(map(parser_for, COMMANDS))
assert not {'torch', 'rclpy'} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("serch", "Did you mean 'search'"),
        ("scene inf", "Did you mean 'scene info'"),
        ("search --max-move 3", "Did you mean '--max-moves'"),
        ("search --max-moves -2", "'max_moves' cannot be"),
        ("search --text photos/mug.png", "--examples"),
        ("replay a.mcap --no-answers --target 1 2 3", "no use for a target"),
        ("search missing.ply", "missing.ply does not exist"),
        ("search --model ViT-B-33", "Unknown model"),
        ("search --start 0 0 0", "would touch something"),
        ("render README.md --eye 1 0 0 -o a.png", "not a known scene format"),
        ("classify missing.png", "does not exist"),
        ("classify README.md", "not a readable picture"),
        ("classify README.md --model resnet51", "Unknown timm model"),
        ("up sim sceen:=a.ply", "Did you mean 'scene'"),
        ("bench scoring --data nowhere", "does not exist"),
        pytest.param(
            "search --device cuda",
            "CUDA was requested",
            marks=pytest.mark.skipif(not cuda_problem(), reason="there is a GPU"),
        ),
    ],
)
def test_a_mistake_is_one_line_and_a_failing_status(focal, words, message):
    status, out, err = focal(*words.split())
    assert status != 0 and not out and len(err.splitlines()) == 1 and message in err


@pytest.mark.skipif(bool(ros_problem()), reason="needs ROS")
def test_the_demo(tmp_path, scorer):
    subprocess.run(
        [sys.executable, "-m", "focal_ros", "demo", "--out", tmp_path], check=True, timeout=400
    )
    result = json.loads((tmp_path / "result.json").read_text())
    home = load_world(WorldConfig(scene="home:5"))
    teapot = bounds([it for it in home.parts if it.instance == home.labels.index("teapot") + 1])
    assert (result["outcome"], result["label"]) == ("found", "teapot")
    assert result["position"] == pytest.approx(teapot.mean(0), abs=0.1)
    assert home.grid.clearance(result["approach"]["position"][:2]) > 0.2
    assert result["frost"]["corruption"] and result["travel_m"] > 3
    assert (
        Image.open(tmp_path / "search.gif").n_frames > 3
        and np.std(Image.open(tmp_path / "before_after.png")) > 10
    )


def test_search_records_and_repeats(focal, tmp_path):
    runs = [
        focal("search", "--json", "--seed", 3, "--odometry-drift", 0.02, *more)[1]
        for more in ((), ("--record", tmp_path / "run.mcap"))
    ]
    assert runs[0] == runs[1] and json.loads(runs[0])["label"] == "teapot"
    with Bag(tmp_path / "run.mcap") as bag:
        assert bag.topics["/sim/camera/image_raw"].count >= len(json.loads(runs[0])["views"])

    words = ("replay", tmp_path / "run.mcap", "--out", tmp_path / "out", "--no-frost")
    assert focal(*words, "--target", *TEAPOT_AT)[1].startswith("found: teapot")
    live, replayed = json.loads(runs[0]), json.loads((tmp_path / "out/summary.json").read_text())
    assert replayed["target_frames"] > 1 and replayed["world_frame"] == "sim/map"
    for field in ("position", "size"):
        assert replayed["answer"][field] == pytest.approx(live[field], abs=0.04)


@pytest.mark.parametrize("words", ["apartment --start -2.4 -3.4 0", "plant.splat"])
def test_search_completes_in_captures(focal, data, tmp_path, words):
    scene, *flags = words.split()
    assert focal("search", data / "splats" / scene, *flags, "--out", tmp_path)[0] == 0
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["outcome"] in ANSWERED and result["collisions"] == 0
    if scene == "plant.splat":  # Of a houseplant, ImageNet has only the pot.
        assert "pot" in (result["label"] or result["runners_up"][0]["label"])


def test_classify_goes_on_past_a_broken_file(focal, tmp_path, things):
    write_image(tmp_path / "a é.png", things["soccer ball"])
    (tmp_path / "b.jpg").write_bytes(b"not a picture")
    write_image(tmp_path / "c.png", corrupt(things["soccer ball"], "impulse_noise", 4, 0))
    status, out, err = focal("classify", tmp_path, "--json")
    clean, noisy = map(json.loads, out.splitlines())
    assert status == 1 and "b.jpg" in err and clean["path"].endswith("a é.png")
    assert (clean["class_index"], clean["label"]) == (805, "soccer ball") and "noise" in noisy[
        "corruption"
    ]
    assert (
        json.loads(focal("classify", tmp_path / "c.png", "--json", "--no-frost")[1])["norm_set"]
        == "clean"
    )


def test_the_doctor_passes_here_and_names_a_bad_cache(focal, monkeypatch):
    status, out, _ = focal("doctor")
    assert status == 0 and "backend" in out
    monkeypatch.setenv("FOCAL_CACHE", "/dev/null/cache")
    status, out, _ = focal("doctor")
    assert status == 1 and "Set FOCAL_CACHE" in out
