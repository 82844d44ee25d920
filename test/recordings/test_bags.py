import shutil
import sqlite3

import numpy as np
import pytest
from support.bags import KINDS, noise, write_bag

from focal_ros.errors import DataError
from focal_ros.recordings.bags import Bag, typestore

FRAMES = noise(100)


def read(path):
    with Bag(path) as bag:
        return [int(message.data[0]) for _, message in bag.messages(["/image"])], bag.losses


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_read_whole_bare_and_cut_short(tmp_path, kind):
    (folder := tmp_path / "plain").mkdir()
    made = write_bag(folder / "run", kind, FRAMES).relative_to(folder)
    file = folder.rename(tmp_path / "what? #1 100%") / made
    assert read(file) == read(file.parent) == (list(range(100)), [])
    with Bag(file) as bag:
        entry = next(bag.entries(["/image"]))
        again = typestore().deserialize_cdr(entry.cdr(), "sensor_msgs/msg/Image")
        assert again.header.frame_id == "eye" and (again.data == FRAMES[0].ravel()).all()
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


@pytest.mark.parametrize("kind", ["bag lz4", "mcap storage"])
def test_damage_in_the_middle_spares_the_rest(tmp_path, kind):
    file = write_bag(
        tmp_path / "run",
        kind,
        FRAMES // 64 + FRAMES * (np.arange(96) == 0)[:, None, None].astype(np.uint8),
    )
    data = bytearray(file.read_bytes())
    data[len(data) * 4 // 10 : len(data) * 4 // 10 + 70_000] = bytes([255]) * 70_000
    file.write_bytes(data)
    numbers, losses = read(file)
    assert 60 < len(numbers) < 100 and numbers[-1] >= 99 and "damaged" in losses[0]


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
