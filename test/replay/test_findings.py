import numpy as np
import pytest
from support.replayed import gathered

from focal_ros.geometry.poses import planar_pose, pose
from focal_ros.recordings import messages
from focal_ros.recordings.bags import TF_TYPE, Bag
from focal_ros.recordings.damage import Loss, Lost
from focal_ros.recordings.recorder import Recorder
from focal_ros.replay.reading import BagFrames
from focal_ros.replay.things import SeenThing, Things
from focal_ros.replay.travel import Travel

CLEAN = ["clean"] * 10


def problems(diagnoses, **more):
    found = gathered(diagnoses, **more)[1].problems
    return [(it.kind, round(it.start_s, 2), round(it.end_s, 2), *it.names) for it in found]


def test_stray_frames_are_no_problem_unless_they_are_many_or_faults():
    assert problems([*CLEAN, "haze", *CLEAN, "shake", None, *CLEAN]) == []
    assert len(problems(["haze", *CLEAN[:6]] * 3)) == 3
    assert problems([*CLEAN, "black", *CLEAN]) == [("fault", 1, 1.1, "black")]


def test_a_stretch_goes_on_through_flicker_and_ends_with_its_cause():
    flicker = ["hiss", "hiss", "speckle", "clean"] * 5
    assert problems([*CLEAN, *flicker, *["haze"] * 30, *CLEAN]) == [
        ("degraded", 3, 6, "haze"),
        ("degraded", 1, 2.9, "hiss", "speckle"),
    ]


def test_a_gap_ends_a_stretch_and_a_camera_may_start_late_or_die():
    assert problems([*[None] * 30, *["black"] * 7, *[None] * 18, *CLEAN, *[None] * 40]) == [
        ("gap", 6.5, 10.4),
        ("gap", 0, 3),
        ("gap", 3.7, 5.5),
        ("fault", 3, 3.7, "black"),
    ]
    assert problems([*[None] * 5, *CLEAN, *[None] * 5]) == []


def test_a_rate_that_collapses_is_one_problem():
    (found,) = gathered([*CLEAN * 3, *[None, None, None, "clean"] * 5, *CLEAN])[1].problems
    assert (str(found), found.frames) == ("Too few frames from the camera", 4)


def test_a_gap_is_blamed_on_damage_only_where_the_cameras_topic_lost_messages():
    run = [*CLEAN, *[None] * 10, *CLEAN]
    for topic, kind in ("/eye", "lost"), ("/tf", "gap"):
        damage = [Loss("Damaged.", (Lost(topic, 100.9, 102),))]
        assert problems(run, damage=damage) == [(kind, 1, 2)]


def test_poses_that_stop_are_a_problem_but_a_bag_needs_none():
    assert problems(CLEAN * 4, pose_at=lambda s: np.eye(4) if s < 1 else None) == [
        ("no_pose", 1, 4)
    ]


@pytest.mark.parametrize(
    ("poses", "said"),
    [
        ([None, None], "No frame has a pose"),
        ([np.eye(4), None], "does not show whether the camera moved"),
        ([np.eye(4), planar_pose(0, 0, np.pi / 2)], "one spot and turned up to 90°"),
        ([np.eye(4), pose(position=(0, 0, 2)), np.eye(4)], "travelled 4.0 m"),
        ([np.eye(4), np.eye(4), None], "the 2 of 3 frames that have a pose"),
        ([planar_pose(0.01 * (i % 2), 0, 0) for i in range(99)], "one spot and turned less than"),
    ],
)
def test_only_what_the_poses_show_is_said(poses, said):
    travel = Travel()
    for index, T in enumerate(poses):
        travel.add(index / 10, T)
    assert said in travel.describe("eye", "odom")


def test_odometry_is_taken_over_tf_that_only_turns_the_head(tmp_path):
    with Recorder(path := tmp_path / "run.mcap") as bag:
        for at in (1, 2):
            head = messages.transform(at, "base_link", "eye", planar_pose(0, 0, at))
            bag.write("/tf", TF_TYPE, at, {"transforms": [head]})
            where = {"pose": {"position": {"x": at}, "orientation": {"w": 1}}}
            odometry = {"header": messages.header(at, "odom"), "pose": where}
            bag.write("/odom", "nav_msgs/msg/Odometry", at, odometry)
            bag.write("/eye", "sensor_msgs/msg/Image", at, {"header": messages.header(at, "eye")})
    with Bag(path) as bag:
        frames = BagFrames(bag, "/eye", 0)
        assert [each.T_world_tracked[0, 3] for each in frames] == [1, 2]
    assert frames.position_of == "/odom in odom"


def test_sightings_merge_by_place_and_a_guess_is_no_thing():
    def seen(label, confidence, x, size_m, at_s):
        return SeenThing(label, confidence, (x, 0, 0), (size_m,) * 3, "map", b"", *[at_s] * 3)

    things = Things([seen("cup", None, 0, 0.1, 1), seen("table", None, 0, 1, 2)])
    things.add(seen("mug", 0.9, 0.02, 0.1, 5))
    things.add(seen("mug", 0.8, 3, 0.1, 6))
    things.add_guess(seen("vase", 0.3, 3, 0.1, 7))
    things.add_guess(seen("shoe", 0.2, 9, 0.1, 8))
    told = [(it.label, it.first_s, it.last_s) for it in things.in_order()]
    assert told == [("mug", 1, 5), ("table", 2, 2), ("mug", 6, 6)]
    assert [it.label for it in things.guesses()] == ["shoe"]
