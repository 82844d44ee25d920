import json
import shutil

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from support.recorded import TEAPOT_AT, record_the_teapot

from focal_ros.errors import DataError, SettingError
from focal_ros.geometry.poses import planar_pose
from focal_ros.recordings import messages
from focal_ros.recordings.bags import Bag
from focal_ros.recordings.recorder import Recorder
from focal_ros.replay.results import replay
from focal_ros.replay.scoring import FrameScorer
from focal_ros.replay.settings import ReplayConfig
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.sim.corruptions import corrupt

IMAGE = "sensor_msgs/msg/Image"


@pytest.fixture(scope="module")
def frame_scorer(scorer):
    return FrameScorer(ReplayConfig(), ScorerConfig())


def run(frame_scorer, bag, out, answers=False, **settings):
    facts = replay(bag, out, ReplayConfig(answers=answers, **settings), lambda: frame_scorer)
    return facts, [json.loads(line) for line in (out / "frames.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def drive(tmp_path_factory, photos):
    """Forty frames along an arc: clean, then noisy. Two are malformed."""
    path = tmp_path_factory.mktemp("bag") / "drive.mcap"
    with Recorder(path) as bag:
        for index in range(40):
            time_s, rgb = 50 + index / 10, np.roll(photos[0][index // 4], index % 4, 1)
            rgb = corrupt(rgb, "gaussian_noise", 5, index) if index >= 20 else rgb
            fields = messages.image(messages.header(time_s, "eye"), rgb)
            bag.write("/eye", IMAGE, time_s, {**fields, "step": 1} if index in (5, 25) else fields)
            T = planar_pose(np.cos(index / 10), np.sin(index / 10), 0)
            moved = {"transforms": [messages.transform(time_s, "odom", "eye", T)]}
            bag.write("/tf", "tf2_msgs/msg/TFMessage", time_s + 0.05, moved)
    return path


def test_the_results_agree_with_the_library_and_with_each_other(
    frame_scorer, drive, tmp_path, photos, scorer
):
    facts, lines = run(frame_scorer, drive, tmp_path, answers=True)
    assert (facts["frames"], facts["dropped"], len(lines)) == (38, 2, 38)
    assert lines[0]["energy"] == pytest.approx(scorer.energy(photos[0][:1])[0], abs=1e-3)
    assert lines[0]["corruption"] == "clean" and "noise" in lines[-1]["norm_set"]
    np.testing.assert_allclose(lines[-1]["position"], (np.cos(3.9), np.sin(3.9), 0), atol=1e-3)
    answers = [line["answer"] for line in lines if line["keyframe"]]
    assert all(each["position"] is None for each in answers) and answers[0]["confidence"] > 0
    assert sum(bool(line["answer"]) for line in lines) == facts["keyframes"] == len(answers)
    with AnyReader([tmp_path / "results.mcap"]) as reader:
        read = [(c.topic, reader.deserialize(raw, c.msgtype)) for c, _, raw in reader.messages()]
    scores = [message for topic, message in read if topic == "/focal/score"]
    assert len(read) == 3 * 38 and [each.labels[0] for each in scores] == [
        each["label"] for each in lines
    ]
    assert messages.seconds(scores[-1].header.stamp) == pytest.approx(lines[-1]["stamp"])
    assert "2 frames could not be decoded" in facts["losses"][0]
    assert [each["kind"] for each in facts["problems"]].count("undecodable") == 2


def test_depth_and_poses_locate_the_thing(frame_scorer, room, drive, tmp_path):
    bag, out = record_the_teapot(tmp_path / "run.mcap", room, 1), tmp_path / "out"
    facts, lines = run(frame_scorer, bag, out, answers=True)
    at_centre, (thing,) = lines[0]["answer"], facts["things"]
    assert (thing["label"], list(thing["position"])) == ("teapot", at_centre["position"])
    facts, lines = run(frame_scorer, bag, out, answers=True, target=TEAPOT_AT)
    for answer in (at_centre, facts["answer"]):
        assert (answer["outcome"], answer["label"]) == ("found", "teapot")
        assert answer["position"] == pytest.approx(TEAPOT_AT, abs=0.06)
        assert 0.1 < answer["size"][0] < 0.4
    assert not lines[0]["answer"] and "<b>found</b>: teapot" in (out / "report.html").read_text()
    in_mid_air = run(frame_scorer, bag, out, answers=True, target=(0.2, 0.3, 0.95))[0]["answer"]
    assert (in_mid_air["outcome"], in_mid_air["position"]) == ("nothing_there", None)
    for path, words in (bag, "No frame shows the target"), (drive, "no camera info"):
        with pytest.raises(DataError, match=words):
            run(frame_scorer, path, out, answers=True, target=(0, 2, 1))


def test_a_black_picture_is_no_evidence(frame_scorer, room, tmp_path):
    bag, dark = record_the_teapot(tmp_path / "run.mcap", room, 0.4), tmp_path / "dark.mcap"
    with Bag(bag) as source, Recorder(dark) as recorder:
        camera = source.camera_topic()
        for entry in source.entries(source.topics):
            fields = messages.fields_of(entry.message)
            if entry.topic == camera:
                fields["data"] = 0 * fields["data"]
            recorder.write(entry.topic, source.topics[entry.topic].type, entry.time_s, fields)
    for target in (None, TEAPOT_AT):
        facts, lines = run(frame_scorer, dark, tmp_path / "out", answers=True, target=target)
        told = {(it["corruption"], it["keyframe"], it["answer"], it["class_label"]) for it in lines}
        assert told == {("black", False, None, None)} and not facts["things"]
    assert (facts["answer"]["outcome"], facts["target_frames"]) == ("unsure", 0)


def test_a_rate_thins_the_frames_evenly(frame_scorer, drive, tmp_path):
    stamps = [line["stamp"] for line in run(frame_scorer, drive, tmp_path, max_rate_hz=2.5)[1]]
    np.testing.assert_allclose(stamps, np.arange(50, 54, 0.4))


def test_a_jump_back_in_time_forgets_the_corruption(frame_scorer, tmp_path, photos):
    noisy = corrupt(photos[0][0], "gaussian_noise", 5, 0)
    with Recorder(tmp_path / "loop.mcap") as bag:
        for index, (stamp_s, rgb) in enumerate([(9, noisy), (10, photos[0][0]), (1, photos[0][0])]):
            bag.write("/eye", IMAGE, index, messages.image(messages.header(stamp_s, "eye"), rgb))
    sets = [line["norm_set"] for line in run(frame_scorer, tmp_path / "loop.mcap", tmp_path)[1]]
    assert sets[0] == sets[1] != sets[2] == "clean"


def test_a_failure_keeps_the_earlier_results_and_the_bag(frame_scorer, drive, tmp_path):
    run(frame_scorer, drive, tmp_path, max_rate_hz=0.1)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with Recorder(broken := drive.with_name("broken.mcap")) as bag:
        bag.write("/eye", IMAGE, 1, {"encoding": "rgb8", "width": 4, "height": 4})
    with pytest.raises(DataError, match="No frame on /eye"):
        run(frame_scorer, broken, tmp_path)
    for bag in (tmp_path, tmp_path / "results.mcap"):
        with pytest.raises(SettingError, match="would change the bag"):
            run(frame_scorer, bag, tmp_path)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_every_real_bag_gives_a_report_or_its_topics(frame_scorer, data, tmp_path):
    reports = {}
    for bag in sorted((data / "bags").iterdir()):
        try:
            reports[bag.stem] = run(frame_scorer, bag, tmp_path / bag.stem, answers=True)[0]
        except DataError as error:
            assert "Its topics: /" in str(error) or "Choose with --topic" in str(error)
    assert {"soccer_goal", "spot_raw", "spot_compressed", "svo_posed"} <= reports.keys()
    assert "12 of 13 splits" in (loss := reports["soccer_goal"]["losses"][0])
    assert "249 on /camera/image_raw from 0.000 until 8.264" in loss
    assert 'id="path"' in (tmp_path / "svo_posed/report.html").read_text()


def test_the_command(focal, data, tmp_path):
    bag = data / "bags/hangar_two_cameras.bag"
    status, out, _ = focal(
        "replay",
        bag,
        "--out",
        tmp_path,
        "--topic",
        "dvs1/image_raw",
        "--no-frost",
        "--prompts",
        "hangar",
        "cat",
    )
    line = json.loads((tmp_path / "frames.jsonl").read_text().splitlines()[0])
    assert status == 0 and "report.html" in out
    assert (line["topic"], line["label"], line["corruption"]) == ("/dvs1/image_raw", "hangar", None)


def test_many_bags_go_on_past_a_broken_one_and_resume(focal, drive, tmp_path):
    (broken := tmp_path / "broken.mcap").write_bytes(b"not a bag")
    shutil.copy(drive, good := tmp_path / "good.mcap")
    words = ("replay", broken, good, "--out", tmp_path / "out", "--max-rate-hz", 1, "--resume")
    words += ("--no-answers",)
    status, out, err = focal(*words)
    assert status == 1 and "Scored 4 frames" in out and "1 of 2 bags could not" in err
    assert (tmp_path / "out/good.mcap/report.html").exists()
    index = (tmp_path / "out/index.html").read_text()
    assert "Could not be replayed" in index and 'href="good.mcap/report.html"' in index
    assert "Scored" not in focal(*words)[1] and (tmp_path / "out/index.html").read_text() == index
    assert "Scored" in focal(*words, "--no-frost")[1]
    assert "would change the bags" in focal("replay", broken, good, "--out", tmp_path)[2]
