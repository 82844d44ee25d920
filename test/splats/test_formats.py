import gzip
import shutil
import struct

import gsply
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.splats import random_gaussians, stored_fields, write_ply

from focal_ros.errors import SceneError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at, pose
from focal_ros.splats.formats import load_gaussians
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.reference import psnr
from focal_ros.splats.render import make_renderer
from focal_ros.splats.surfaces import robust_bounds


def assert_same(found, expected, atol=1e-5):
    for name, values in vars(expected).items():
        np.testing.assert_allclose(getattr(found, name), values, atol=atol, err_msg=name)


def portrait(gaussians, up=(0, -1, 0), side=(0.5, 0, -1.2)):
    low, high = robust_bounds(gaussians.means)
    centre, size = (low + high) / 2, (high - low).max()
    T = look_at(centre + size * (np.add(side, 0.5 * np.array(up))), centre, up)
    return (
        make_renderer([Placed(gaussians)])
        .render(T[None], Pinhole.centred(256, 256, 280), (0.5, 0.5, 0.5))
        .rgb[0]
    )


@given(
    st.integers(0, 3),
    st.sampled_from(["ascii", "binary_little_endian", "binary_big_endian"]),
    st.sampled_from(["float", "float32", "double"]),
    st.sampled_from(["\n", "\r\n"]),
    st.randoms(),
)
def test_ply_in_any_order_and_encoding(tmp_path_factory, degree, encoding, kind, newline, random):
    gaussians = random_gaussians(degree, 20, degree)
    fields = [*stored_fields(gaussians).items(), ("nx", np.zeros(20))]
    random.shuffle(fields)
    path = write_ply(
        tmp_path_factory.mktemp("ply") / "a.PLY", dict(fields), encoding, kind, newline
    )
    assert_same(load_gaussians(path), gaussians)


def test_ply_harmonics_agree_with_gsply(tmp_path):
    gaussians = random_gaussians(0, 50, 3)
    fields = stored_fields(gaussians)
    sh0 = np.column_stack([fields[f"f_dc_{i}"] for i in range(3)])
    gsply.plywrite(
        tmp_path / "a.ply",
        gaussians.means,
        np.log(gaussians.scales),
        gaussians.quats_wxyz,
        fields["opacity"],
        sh0,
        gaussians.harmonics,
    )
    assert_same(load_gaussians(tmp_path / "a.ply"), gaussians)


def test_invalid_gaussians_are_dropped_and_counted(tmp_path, caplog):
    gaussians = random_gaussians(0, 20)
    fields = {name: column.copy() for name, column in stored_fields(gaussians).items()}
    fields["x"][0], fields["scale_1"][1] = np.nan, 500
    assert_same(load_gaussians(write_ply(tmp_path / "a.ply", fields)), gaussians[2:])
    assert "dropped 2 of 20" in caplog.text


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian"])
def test_bad_plys_are_refused(tmp_path, encoding):
    path, gaussians = tmp_path / "a.ply", random_gaussians(0, 200, size=0.01)
    fields = stored_fields(gaussians)
    whole = write_ply(path, fields, encoding).read_bytes()
    for content, words in (
        (whole[:-900], "cut short"),
        (whole[:60], "cut short"),
        (b"", "does not start as a PLY"),
        (whole.replace(b"vertex 200", b"vertex 4000000000"), "the limit is 50,000,000"),
        (whole.replace(b"vertex 200", b"vertex 40000000"), "cut short"),
    ):
        path.write_bytes(content)
        with pytest.raises(SceneError, match=words):
            load_gaussians(path)
    with pytest.raises(SceneError, match=r"lacks scale_0.*plain point cloud"):
        load_gaussians(write_ply(path, {name: fields[name] for name in "xyz"}, encoding))
    fields.update({f"scale_{i}": gaussians.scales[:, i] for i in range(3)})
    with pytest.raises(SceneError, match="already activated"):
        load_gaussians(write_ply(path, fields, encoding))


def test_an_spz_that_claims_too_much_is_refused(tmp_path):
    (tmp_path / "a.spz").write_bytes(
        gzip.compress(struct.pack("<4sIIBBBB", b"NGSP", 2, 2**31, 3, 12, 0, 0))
    )
    with pytest.raises(SceneError, match="the limit is"):
        load_gaussians(tmp_path / "a.spz")


@pytest.mark.parametrize(
    "name",
    [
        "plant.splat",
        "penguin.spz",
        "formats/minimal-v4.spz",
        "statue_angel.sog",
        "guitar.compressed.ply",
    ],
)
def test_truncated_files_are_refused(data, tmp_path, name):
    content = (data / "splats" / name).read_bytes()
    (path := tmp_path / name.replace("/", "_")).write_bytes(content[: len(content) // 2 + 1])
    with pytest.raises(SceneError, match="cut short"):
        load_gaussians(path)


def test_every_sample_loads(data):
    paths = [
        path
        for folder in ("splats", "splats/formats")
        for path in (data / folder).iterdir()
        if path.name != "formats"
    ]
    assert len(paths) >= 18
    for path in paths:
        gaussians = load_gaussians(path)
        assert (
            len(gaussians)
            and (gaussians.scales >= 0).all()
            and 0 <= gaussians.opacities.min() <= gaussians.opacities.max() <= 1
        )


@pytest.mark.parametrize(("name", "z"), [("v2", -1), ("raw", -1), ("v3", 1), ("v4", 1)])
def test_every_spz_version_gives_its_stored_values(data, name, z):
    gaussians = load_gaussians(data / f"splats/formats/minimal-{name}.spz")
    np.testing.assert_allclose(gaussians.means, [(-1, 0, z), (0, 0, z), (-1, 0, 0), (0, 0, 0)])
    first = (*gaussians.scales[0], gaussians.opacities[0], *gaussians.quats_wxyz[0])
    np.testing.assert_allclose(first, (0.1, 0.1, 0.1, 0.9, 1, 0, 0, 0), atol=0.01)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("burger-from-amboy.spz", "burger"),
        ("pad-thai.spz", "plate of noodles"),
        ("penguin.spz", "toy penguin"),
        ("plant.splat", "potted plant"),
        ("tarot_cards.splat", "box of tarot cards"),
        ("guitar.compressed.ply", "guitar"),
        ("statue_trumpet.sog", "statue"),
        ("flower_planter", "sign with flowers on a lawn"),
    ],
)
def test_captures_are_recognisable(data, scorer, name, label):
    vocabulary = scorer.embed_prompts(
        [label, "blur", "random noise", "grey wall", "cloud", "car", "dog", "chair"]
    )
    picture = portrait(load_gaussians(data / "splats" / name))
    assert vocabulary.similarity(scorer.encoder.embed_images([picture])).argmax() == 0


def test_the_two_forms_of_the_angel_agree(data):
    sog, ply = (
        load_gaussians(data / "splats" / name)
        for name in ("statue_angel.sog", "formats/angel.compressed.ply")
    )
    turned = pose(np.diag([-1, -1, 1]))
    turned[:3, 3] = np.median(sog.means, 0) - np.median(ply.means * (-1, -1, 1), 0)
    T, camera = (
        look_at(
            np.median(sog.means, 0) + np.array([1, 0, -4]), np.median(sog.means, 0), (0, -1, 0)
        ),
        Pinhole.centred(320, 320, 320),
    )
    a, b = (
        make_renderer([part]).render(T[None], camera).rgb[0]
        for part in (Placed(sog), Placed(ply, turned))
    )
    assert a.mean() > 5 and psnr(a, b) > 30


def test_only_the_finest_level_of_detail_is_loaded(data, tmp_path):
    for name in ("0_0", "0_1", "1_0"):
        shutil.copytree(data / "splats/flower_planter", tmp_path / name)
    assert len(load_gaussians(tmp_path)) == 2 * len(load_gaussians(tmp_path / "0_0/meta.json"))


@pytest.mark.parametrize("suffix", [".obj", ".glb"])
def test_a_textured_mesh_keeps_its_picture(tmp_path, suffix):
    texture = np.kron(
        np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 0]]], np.uint8),
        np.ones((16, 16, 1), np.uint8),
    )
    corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    visual = trimesh.visual.TextureVisuals(
        corners, trimesh.visual.material.SimpleMaterial(Image.fromarray(texture), diffuse=[255] * 4)
    )
    trimesh.Trimesh(
        np.pad(corners, ((0, 0), (0, 1))), [(0, 1, 2), (0, 2, 3)], visual=visual
    ).export(tmp_path / f"a{suffix}")
    T = look_at((0.5, 0.5, 1), (0.5, 0.5, 0), (0, 1, 0))
    views = make_renderer([Placed(load_gaussians(tmp_path / f"a{suffix}"))]).render(
        T[None], Pinhole.centred(64, 64, 66), geometry=True
    )
    np.testing.assert_allclose(views.rgb[0, 16::32, 16::32], texture[8::16, 8::16], atol=4)
    np.testing.assert_allclose(views.depth_m, 1, atol=0.005)
