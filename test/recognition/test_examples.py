import json

import numpy as np
import pytest
from PIL import Image

from focal_ros.errors import DataError, SettingError
from focal_ros.files import write_image
from focal_ros.recognition.examples import list_albums, read_photo, save_crops
from focal_ros.search.types import Goal

PICTURE = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)


def folder_of(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).mkdir() if name.endswith("/") else (root / name).write_bytes(b"")
    return root


def test_only_photos_count(tmp_path):
    photos = ["A-17/2.JPG", "A-17/10.png", "A-17/more/x.gif"]
    litter = ["A-17/Thumbs.db", "A-17/._2.JPG", "README.txt", ".git/x.png", "__MACOSX/A-17/2.JPG"]
    folder_of(tmp_path, *photos, *litter)
    (tmp_path / "A-17/loop").symlink_to(tmp_path / "A-17")
    (album,) = list_albums(tmp_path)
    assert (album.label, album.files) == ("A-17", tuple(tmp_path / each for each in photos))


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ([], "is missing"),
        (["in/.DS_Store"], "is empty"),
        (["in/a/1.png", "in/b/Thumbs.db"], "b holds no photos"),
        (["in/a/1.png", "in/2.png"], "2.png has no label"),
        (["in/a/1.png", "in/a/sides.json"], "sides.json is damaged"),
        ([f"in/a/{n}.png" for n in range(201)], "over the limit of 200"),
    ],
)
def test_a_wrong_folder_is_explained(tmp_path, names, words):
    with pytest.raises(DataError, match=words):
        list_albums(folder_of(tmp_path, *names) / "in")


def test_a_photo_is_read_as_a_viewer_shows_it(tmp_path):
    alpha = np.full((20, 30, 1), 255, np.uint8)
    alpha[:5] = 0
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.dstack([PICTURE, alpha])).save(tmp_path / "a.png", exif=exif)
    shown = np.rot90(np.where(alpha, PICTURE, 255), -1)
    np.testing.assert_array_equal(read_photo(tmp_path / "a.png"), shown)
    with pytest.raises(DataError, match=r"b\.jpg is not a readable picture"):
        read_photo(folder_of(tmp_path, "b.jpg") / "b.jpg")


def test_saving_only_adds(tmp_path):
    write_image(tmp_path / "mug/00.png", PICTURE)
    first, _ = (save_crops(tmp_path, "mug", [PICTURE[:9]] * 2, [0, 1]) for _ in range(2))
    save_crops(tmp_path, "Teil 7: größer", [PICTURE], [2])
    albums = list_albums(tmp_path)
    assert [each.label for each in albums] == ["Teil 7: größer", "mug", "mug", "mug"]
    assert albums[1].azimuths is None and albums[2].azimuths == pytest.approx((0, 1), abs=1e-3)
    np.testing.assert_array_equal(read_photo(tmp_path / "mug/00.png"), PICTURE)
    (first / "sides.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(DataError, match="Upgrade"):
        list_albums(tmp_path)


def test_a_failed_save_leaves_no_empty_label(tmp_path):
    with pytest.raises(ValueError, match="zip"):
        save_crops(tmp_path, "mug", [PICTURE], [0, 1])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("label", ["", " ", "..", "a/b", "a\\b", ".mug", "a\0b", "é" * 101])
def test_a_label_must_be_fit_for_a_folder(label):
    with pytest.raises(SettingError, match="Cannot teach"):
        Goal("teach", text=label)
