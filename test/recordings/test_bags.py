import shutil
import sqlite3

import pytest
from mcap import writer as mcap
from support.bags import IMAGE, KINDS, noise, write_bag

from focal_ros.errors import DataError
from focal_ros.recordings import messages
from focal_ros.recordings.bags import Bag, typestore
from focal_ros.recordings.recorder import Recorder, build

FRAMES = noise(100)


def read(path):
    with Bag(path) as bag:
        return [int(message.data[0]) for _, message in bag.messages(["/image"])], bag.losses


def assert_the_lost_times_are_told(path, numbers):
    """Frame n was recorded at 1 + n / 10. One whose end is overwritten may count either way."""
    with Bag(path) as bag:
        list(bag.entries(["/image"]))
        spans = [(it.start_s or 0, it.end_s or 99) for it in bag.damage[0].lost]
    inside = {n for n in range(100) for a, b in spans if a + 0.01 < 1 + n / 10 < b - 0.01}
    unread = set(range(1, 99)) - set(numbers)
    assert unread <= inside and len(inside - unread - {0, 99}) <= 1


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_read_whole_bare_and_cut_short(tmp_path, kind):
    (folder := tmp_path / "plain").mkdir()
    made = write_bag(folder / "run", kind, FRAMES).relative_to(folder)
    file = folder.rename(tmp_path / "what? #1 100%") / made
    assert read(file) == read(file.parent) == (list(range(100)), [])
    with Bag(file) as bag:
        first = messages.fields_of(bag.first("/image"))
        assert first["header"] == messages.header(1, "eye")
        assert (first["data"] == FRAMES[0].ravel()).all()
    whole = file.read_bytes()
    for share in (0.999, 0.6, 0.15):
        file.write_bytes(cut := whole[: int(share * len(whole))])
        if share == 0.15 and kind == "bag bz2":  # Its blocks are larger than that.
            with pytest.raises(DataError, match=r"Nothing in .* can be read"):
                read(file)
            continue
        numbers, (loss,) = read(file)
        assert numbers == list(range(len(numbers))) and "cut short" in loss
        assert len(numbers) >= 100 * share - (30 if "bz2" in kind else 8)
        assert file.read_bytes() == cut
        assert_the_lost_times_are_told(file, numbers)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind[-4:] not in ("file", " bz2")])
@pytest.mark.parametrize(("at", "fill", "kept"), [(0.01, 0, 1), (0.4, 255, 1), (0.4, 0, 0.95)])
def test_damage_in_the_middle_spares_the_rest(tmp_path, kind, at, fill, kept):
    file = write_bag(tmp_path / "run", kind, FRAMES)
    data = bytearray(file.read_bytes())
    start = max(int(len(data) * at), 60_000)
    data[start : start + 70_000] = bytes([fill]) * 70_000
    file.write_bytes(data[: int(kept * len(data))])
    numbers, losses = read(file)
    least = 60 if kind in ("bag lz4", "mcap storage") else 80  # A packed chunk is lost whole.
    assert least < len(numbers) < 100 and numbers[-1] >= 100 * kept - 8 and "damaged" in losses[0]
    assert numbers == sorted(set(numbers))
    assert_the_lost_times_are_told(file, numbers)


def test_metadata_tells_how_much_was_cut_off(tmp_path):
    file = write_bag(tmp_path / "run", "mcap none", FRAMES)
    file.write_bytes(file.read_bytes()[:2_000_000])
    numbers, (loss,) = read(file.parent)
    last_s = 1 + numbers[-1] / 10
    assert f"Lost: {100 - len(numbers)} on /image from {last_s:.3f} until 10.900." in loss


def test_damage_is_not_said_to_reach_further_than_it_does(tmp_path):
    file = write_bag(tmp_path / "index", "mcap none", FRAMES[:5])
    file.write_bytes(file.read_bytes()[:-20])
    assert "Lost" not in read(file)[1][0]
    data = bytearray((file := write_bag(tmp_path / "middle", "db3 none", FRAMES)).read_bytes())
    data[1_500_000:1_570_000] = bytes([255]) * 70_000
    file.write_bytes(data)
    numbers, (loss,) = read(file.parent)
    assert f"Lost: {100 - len(numbers)} on /image" in loss and ";" not in loss


@pytest.mark.parametrize("indexed", [True, False])
def test_only_the_topics_that_lost_messages_are_named(tmp_path, indexed):
    with Recorder(file := tmp_path / "run.mcap") as bag:
        bag.write("/once", "std_msgs/msg/String", 0.5, {})
        for index, rgb in enumerate(FRAMES):
            time_s = 1 + index / 10
            bag.write("/image", IMAGE, time_s, messages.image(messages.header(1, "eye"), rgb))
            for topic in ("/always", "/early")[: 1 + (index < 10)]:
                bag.write(topic, "std_msgs/msg/String", time_s + 0.01, {})
    data = bytearray(file.read_bytes())
    data[1_500_000:1_700_000] = bytes(200_000)
    file.write_bytes(data if indexed else data[:-20])
    with Bag(file) as bag:
        count = len(list(bag.entries(["/image"])))
        lost = {it.topic: it for it in reversed(bag.damage[0].lost)}
        assert (bag.start_s, bag.end_s) == pytest.approx((0.5, 10.91))
    assert lost.keys() == {"/image", "/always"} and 3 < lost["/always"].start_s < 6
    assert lost["/image"].count == (100 - count if indexed else None)


@pytest.mark.parametrize("profile", ["ros1", "ros2", ""])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"use_chunking": False},
        {"use_statistics": False},
        {"index_types": mcap.IndexType.NONE, "repeat_channels": False, "repeat_schemas": False},
    ],
)
def test_any_whole_mcap_is_read_without_complaint(tmp_path, profile, options):
    ros1 = profile == "ros1"
    with (path := tmp_path / "run.mcap").open("wb") as file:
        (writer := mcap.Writer(file, **options)).start(profile)
        name = "sensor_msgs/Image" if ros1 else IMAGE
        schema = writer.register_schema(name, "ros1msg" if ros1 else "ros2msg", b"")
        image = writer.register_channel("/image", "ros1" if ros1 else "cdr", schema)
        other = writer.register_channel("/other", "json", writer.register_schema(IMAGE, "?", b""))
        for index, rgb in enumerate(FRAMES[:3]):
            message = build(IMAGE, messages.image(messages.header(1, "eye"), rgb))
            raw = typestore().serialize_cdr(message, IMAGE)
            raw = typestore().cdr_to_ros1(raw, IMAGE) if ros1 else raw
            writer.add_message(image, index, bytes(raw), index)
            writer.add_message(other, index, b"{}", index)
        writer.finish()
    assert read(path) == ([0, 1, 2], [])
    with Bag(path) as bag:
        assert bag.camera_topic() == "/image"


def test_messages_that_are_still_in_the_journal_are_read(tmp_path):
    file = write_bag(tmp_path / "run", "db3 none", FRAMES[:5])
    database = sqlite3.connect(file, isolation_level=None)
    database.execute("pragma journal_mode = wal")
    database.execute(
        "insert into messages (topic_id, timestamp, data) select topic_id, timestamp + 1e9, "
        "data from messages"
    )
    copy = shutil.copytree(file.parent, tmp_path / "after the power cut")
    database.close()
    before = {each: each.read_bytes() for each in copy.iterdir()}
    assert read(copy) == ([0, 1, 2, 3, 4] * 2, [])
    assert {each: each.read_bytes() for each in copy.iterdir()} == before


def test_splits_are_read_in_order_and_an_empty_one_is_reported(tmp_path):
    for split in (0, 2, 10):
        write_bag(tmp_path / f"run_{split}", "bag none", FRAMES[split : split + 1])
    (tmp_path / "run_11.bag.active").touch()
    numbers, (loss,) = read(tmp_path)
    assert numbers == [0, 2, 10] and "run_11" in loss
