"""`TransformTree` against Debian's tf2, which is ROS 1's. docs/frames.md has the differences."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

from focal_ros.geometry.poses import from_quat
from focal_ros.geometry.transforms import TransformError, TransformTree

SYSTEM_PYTHON = "/usr/bin/python3"
FRAMES = [f"frame{number}" for number in range(7)]
STAMPS = 100 + np.arange(97) / 16
STILL = (0, 0, 0, 0, 0, 0, 1)


def random_pose(random):
    quat = random.normal(size=4)
    return [*random.normal(size=3), *quat / np.linalg.norm(quat)]


def random_case(seed, twist):
    """A forest, with stamps up to 0.9 s out of order and under 2 s apart."""
    random, transforms = np.random.default_rng([seed, *twist.encode()]), []
    for number, child in enumerate(FRAMES[1:], 1):
        parent, kind = FRAMES[random.integers(number)], random.choice(3, p=(0.65, 0.3, 0.05))
        first = random.integers(8)
        moving = STAMPS[first + random.integers(1, 12, 20).cumsum().clip(0, 96 - first - number)]
        for stamp_s in ([], [0.0], np.unique(moving))[2 - kind]:
            if twist == "reparenting" and random.random() < 0.2:
                parent = FRAMES[random.integers(number)]
            transforms.append([parent, child, stamp_s, random_pose(random), not stamp_s])
    for parent, child, stamp_s, pose, static in transforms[::3]:
        later_s = stamp_s and stamp_s + 1 / 32
        transforms += {
            "repeats": [[f"/{parent}", f"/{child}", stamp_s, pose, static]],
            "garbage": [
                [parent, child, later_s, (*pose[:3], 0, 0, 0, 0), static],
                [parent, child, later_s, (*pose[:6], np.nan), static],
                [parent, child, later_s, (np.nan, *pose[1:]), static],
                [child, child, later_s, pose, static],
                ["", child, later_s, pose, static],
                [parent, "", later_s, pose, static],
            ],
        }.get(twist, [])
    transforms.sort(key=lambda each: each[2] + random.uniform(0, 0.9))
    times = [*random.choice(STAMPS, 20), *random.uniform(99.5, 106.5, 20).round(3), *[None] * 10]
    queries = [[*random.choice(FRAMES, 2, replace=False), stamp_s] for stamp_s in times]
    return {
        "keep_s": 3 if twist == "short history" else 30,
        "transforms": transforms,
        "queries": queries,
    }


def ask_tf2(cases):
    command = [SYSTEM_PYTHON, "-I"]
    probe = [*command, "-c", "import tf2_py"]
    if not Path(SYSTEM_PYTHON).exists() or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs Debian's python3-tf2")
    command.append(Path(__file__).with_name("tf2_side.py"))
    ran = subprocess.run(command, input=json.dumps(cases), capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr[-2000:]
    return json.loads(ran.stdout)


def ask_ours(tree, target, source, stamp_s):
    try:
        if stamp_s is None:  # tf2's time 0 is the latest time that all the edges share.
            stamp_s = tree.newest(target, source)
        return stamp_s, tree.lookup(target, source, stamp_s)
    except TransformError:
        return None


@pytest.mark.parametrize("twist", ["", "repeats", "garbage", "reparenting", "short history"])
def test_answers_and_refusals_are_those_of_tf2(twist):
    cases, answered = [random_case(seed, twist) for seed in range(20)], []
    for case, expected in zip(cases, ask_tf2(cases), strict=True):
        tree = TransformTree(case["keep_s"])
        for each in case["transforms"]:
            tree.add(*each)
        for query, theirs in zip(case["queries"], expected, strict=True):
            ours = ask_ours(tree, *query)
            answered.append(bool(theirs))
            assert bool(ours) == bool(theirs), query
            if theirs:
                assert ours[0] == pytest.approx(theirs[0] or np.inf, abs=1e-6)
                np.testing.assert_allclose(ours[1], from_quat(*theirs[1:]), atol=1e-6)
    assert 0.2 < np.mean(answered) < 0.95


def test_the_last_value_for_a_stamp_counts_as_in_ros_2():
    tree = TransformTree(10)
    for x in range(3):
        tree.add("map", "base", 100, (x, *STILL[1:]))
    assert tree.lookup("map", "base", 100)[0, 3] == tree.lookup("map", "base")[0, 3] == 2


def test_a_long_silence_is_not_interpolated():
    tree = TransformTree()
    for stamp_s in (100, 102.5):
        tree.add("map", "base", stamp_s, STILL)
    with pytest.raises(TransformError, match="around time"):
        tree.lookup("map", "base", 101)
