import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from focal_ros.errors import SettingError
from focal_ros.files import atomic, check_outputs, output, write_figure, write_image, write_json

OLD = Path(__file__).parent / "released/v0.2.0"
GREY = np.full((8, 8, 3), 90, np.uint8)


@pytest.mark.parametrize("suffix", [".png", ".JPG", ".bmp", ".ppm", ".tif", ".webp"])
def test_only_a_picture_of_our_own_is_replaced(tmp_path, suffix):
    for value in (GREY, GREY * 2):
        write_image(path := tmp_path / f"a{suffix}", value)
    np.testing.assert_allclose(Image.open(path), 180, atol=2)
    Image.fromarray(GREY).save(path)
    with pytest.raises(SettingError, match="so it is kept"):
        write_image(path, GREY * 2)
    np.testing.assert_allclose(Image.open(path), 90, atol=2)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".png", ".pdf", ".svg"])
def test_a_figure_replaces_an_earlier_one(tmp_path, suffix):
    write_figure(path := tmp_path / f"a{suffix}", Figure((1, 1)))
    before = path.read_bytes()
    write_figure(path, Figure((2, 1)))
    assert path.read_bytes() != before


def test_released_outputs_are_ours_but_look_alikes_are_not(tmp_path):
    names = ("result.json", "classifier.onnx", "codebook.safetensors")
    check_outputs(*(OLD / name for name in names), *(OLD / "replay").iterdir())
    write_json(path := tmp_path / "result.json", {"format_version": 1})
    ours = json.loads(path.read_text())
    write_json(path, ours)
    for theirs in ({"format_version": 1, "notes": ""}, {"runs": [ours]}, []):
        path.write_text(json.dumps(theirs, indent=2))
        with pytest.raises(SettingError, match="so it is kept"):
            check_outputs(path)
    with pytest.raises(SettingError, match="not a file"):
        check_outputs(tmp_path)


def test_a_file_that_appears_meanwhile_is_kept_and_a_link_stays_a_link(tmp_path):
    with pytest.raises(SettingError), output(path := tmp_path / "a.txt") as draft:
        draft.write_text("ours")
        path.write_text("theirs")
    assert path.read_text() == "theirs"
    (link := tmp_path / "latest.png").symlink_to(tmp_path / "view.png")
    write_image(link, GREY)
    assert link.is_symlink() and (tmp_path / "view.png").is_file()


def test_only_a_dead_writers_drafts_are_cleared(tmp_path):
    (theirs := tmp_path / ".notes.20240101.txt").write_text("mine")
    code = (
        "import os, pathlib; from focal_ros.files import atomic\n"
        f"with atomic(pathlib.Path({str(tmp_path)!r}, 'set')) as draft:\n"
        "    (draft / 'images').mkdir(parents=True); os.kill(os.getpid(), 9)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert len(list(tmp_path.iterdir())) == 2
    with atomic(tmp_path / "a.txt") as draft:
        draft.write_text("alive")
        check_outputs(tmp_path / "b.txt")
    assert sorted(tmp_path.iterdir()) == [theirs, tmp_path / "a.txt"]


def test_another_programs_lock_on_the_folder_stops_nothing(tmp_path):
    fcntl.flock(handle := os.open(tmp_path, os.O_RDONLY), fcntl.LOCK_EX)
    write_json(tmp_path / "a.json", [1])
    os.close(handle)
    assert json.loads((tmp_path / "a.json").read_text()) == [1]


@pytest.mark.parametrize(
    ("words", "name"),
    [
        *(("search --out DIR", name) for name in ("result.json", "before_after.png", "search.gif")),
        ("demo --out DIR", "search.gif"),
        *(("replay BAG --out DIR", name) for name in ("summary.json", "report.html")),
        *(("replay BAG --out DIR --resume", name) for name in ("frames.jsonl", "results.mcap")),
        ("canonicalize PHOTO --out DIR", "a.png"),
        ("segment PHOTO --out DIR", "a.png.mask.png"),
        ("render lab.ply --eye 1 0 0 -o FILE", "view.png"),
        ("scene info -o FILE", "plan.png"),
        ("scene export BAG -o DIR", "transforms.json"),
        ("scene train SET -o DIR", "dataparser_transforms.json"),
        ("scene train SET -o DIR", "training/export/splat.ply"),
        ("export -o FILE", "model.onnx"),
        ("frost fit BAG -o FILE", "model.safetensors"),
        ("calibrate BAG -o FILE", "model.safetensors"),
    ],
)
def test_no_command_replaces_a_users_file(focal, tmp_path, words, name):
    (file := tmp_path / "out" / name).parent.mkdir(parents=True)
    file.write_text("mine")
    write_image(photo := tmp_path / "a.png", GREY)
    shutil.copy(OLD / "result.json", tmp_path / "transforms.json")
    paths = {"DIR": tmp_path / "out", "FILE": file, "PHOTO": photo, "SET": tmp_path}
    status, _, said = focal(*({**paths, "BAG": OLD / "bag.mcap"}.get(w, w) for w in words.split()))
    assert status and ("is kept" in said or "already exists" in said) and file.read_text() == "mine"


def test_resume_makes_again_whatever_is_missing_or_cut_short(focal, tmp_path):
    words = (
        "replay",
        OLD / "bag.mcap",
        "--out",
        tmp_path,
        "--resume",
        "--no-frost",
        "--no-answers",
    )
    assert "Scored" in focal(*words)[1] and "Kept" in focal(*words)[1]
    for name in ("report.html", "frames.jsonl", "results.mcap", "summary.json"):
        os.truncate(tmp_path / name, (size := (tmp_path / name).stat().st_size) // 2)
        assert "Scored" in focal(*words)[1] and (tmp_path / name).stat().st_size > size // 2
    (tmp_path / "report.html").unlink()
    assert "Scored" in focal(*words)[1]
