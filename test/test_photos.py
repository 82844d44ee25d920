import struct

import cv2
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from focal_ros import photos
from focal_ros.errors import DataError
from focal_ros.files import list_images, read_image

QUARTERS = np.kron(
    np.uint8([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [200, 200, 30]]]),
    np.ones((32, 48, 1), np.uint8),
)
RAMP = np.tile(np.arange(256), (4, 1))


def corners(rgb):
    return np.asarray(rgb, int)[[8, -8]][:, [8, -8]]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".avif", ".heic"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_a_photo_is_upright_whatever_its_format_and_name(tmp_path, suffix, orientation):
    pillow_heif.register_heif_opener()
    picture = Image.fromarray(QUARTERS)
    picture.getexif()[0x112] = orientation
    picture.save(path := tmp_path / f"a{suffix}", exif=picture.getexif().tobytes(), quality=95)
    rgb, shown = read_image(path.rename(tmp_path / "IMG.JPG")), ImageOps.exif_transpose(picture)
    assert rgb.shape[1::-1] == shown.size
    np.testing.assert_allclose(corners(rgb), corners(shown), atol=6)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "RGB", "16"])
def test_what_is_transparent_is_white(tmp_path, mode):
    alpha, path = np.uint8([[0, 255]]), tmp_path / "a.png"
    grey = Image.fromarray(np.uint8([[10, 100]]))
    if mode == "16":
        cv2.imwrite(path, np.dstack([grey, grey, grey, alpha]) * np.uint16(257))
    elif "A" in mode:
        (picture := grey.convert(mode)).putalpha(Image.fromarray(alpha))
        picture.save(path)
    else:
        grey.convert(mode).save(path, transparency=10 if mode == "P" else (10, 10, 10))
    assert read_image(path).tolist() == [[[255] * 3, [100] * 3]]


def test_the_transparent_level_of_deep_grey_is_white(tmp_path):
    Image.fromarray(np.uint16([[0, 100 * 257]])).save(tmp_path / "a.png", transparency=0)
    assert read_image(tmp_path / "a.png").tolist() == [[[255] * 3, [100] * 3]]


def test_a_colour_profile_is_honoured_and_a_damaged_one_ignored(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")
    for profile, shown in ((swapped, (30, 200, 30)), (b"nonsense", (200, 30, 30))):
        Image.fromarray(QUARTERS).save(path := tmp_path / "a.png", icc_profile=profile)
        np.testing.assert_allclose(read_image(path)[0, 0], shown, atol=2)


@given(st.sampled_from([8, 10, 12, 14, 16]), st.integers(16000, 60000), st.integers(1, 12))
def test_deep_pixels_keep_their_contrast(bits, floor, gain):
    for deep in (RAMP * (2**bits - 1) // 255, floor + RAMP * gain):
        np.testing.assert_allclose(photos.to_8_bits(deep.astype(np.uint16)), RAMP, atol=1)
    noise = photos.to_8_bits(np.uint16(floor + RAMP % 3))
    assert np.ptp(noise) <= 2


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("thermal.png", np.uint16(29315 + RAMP * 6)),
        ("twelve_bits.png", np.dstack([np.uint16(RAMP * 16)] * 3)),
        ("twelve_bits.tif", np.dstack([np.uint16(RAMP * 16)] * 3)),
        ("celsius.tif", np.float32(20 + RAMP / 50)),
        ("unit.tif", np.float32(RAMP / 255)),
    ],
)
def test_deep_files_keep_their_contrast(tmp_path, name, pixels):
    cv2.imwrite(tmp_path / name, pixels)
    np.testing.assert_allclose(read_image(tmp_path / name)[..., 1], RAMP, atol=1)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_large_photo_is_halved_until_it_fits(tmp_path, suffix):
    Image.fromarray(QUARTERS).resize((960, 640), 0).save(path := tmp_path / f"a{suffix}")
    for most, width in ((960 * 640, 960), (960 * 639, 480), (3000, 60)):
        rgb = read_image(path, most)
        assert rgb.shape == (width * 2 // 3, width, 3)
        np.testing.assert_allclose(corners(rgb), corners(QUARTERS), atol=4)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_the_limit_admits_a_phones_largest_photo(tmp_path):
    Image.fromarray(QUARTERS).save(path := tmp_path / "a.bmp")
    data = path.read_bytes()
    path.write_bytes(data[:18] + struct.pack("<2i", 16320, 12240) + data[26:])
    photos.open_picture(path).close()
    path.write_bytes(data[:18] + struct.pack("<2i", 17000, 17000) + data[26:])
    with pytest.raises(DataError, match="256 megapixels"):
        read_image(path)


def test_a_folder_names_what_it_skips_and_follows_links(tmp_path, caplog):
    (album := tmp_path / "album").mkdir()
    (tmp_path / "more").mkdir()
    for name in ("1.HEIC", "1.MOV", "2.MOV", "3.dng", "._1.HEIC", "../more/4.avif"):
        (album / name).touch()
    (album / "linked").symlink_to(tmp_path / "more")
    (album / "loop").symlink_to(album)
    assert [path.name for path in list_images([album])] == ["1.HEIC", "4.avif"]
    assert "1.MOV and 1 more like it, 3.dng." in caplog.text
    with pytest.raises(DataError, match="raw"):
        read_image(album / "3.dng")
