import base64
import json

import DracoPy
import numpy as np
import pytest
from PIL import Image

from focal_ros.errors import SceneError
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at
from focal_ros.sim.world_file import read_world_file
from focal_ros.splats.formats import load_gaussians, mesh
from focal_ros.splats.gaussians import Placed
from focal_ros.splats.render import make_renderer

RED, GREEN, BLUE, WHITE, NONE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255), (0, 0, 0)
CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 0), (1, 1), (0, 1)])
POSITION, UV = np.float32(np.pad(CORNERS, ((0, 0), (0, 1))) / 5), np.float32(abs(CORNERS - (0, 1)))
TEXTURED = {"baseColorTexture": {"index": 0}}
SQUARE = "v 0 0 0\nv .2 0 0\nv .2 .2 0\nv 0 .2 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
FACE = "usemtl my paint\nf 1/1 2/2 3/3 4/4\n"


@pytest.fixture(autouse=True)
def painted_quarters(tmp_path, monkeypatch):
    """The texture is red and green above, and blue and transparent white below."""
    monkeypatch.setattr(mesh, "_OBJECT_DISCS", 2500)
    monkeypatch.setattr(mesh, "_BLOCK", 4000)
    (tmp_path / "Maps").mkdir()
    texels = np.uint8([[(*RED, 255), (*GREEN, 255)], [(*BLUE, 255), (*WHITE, 0)]])
    Image.fromarray(texels).save(tmp_path / "Maps/my paint.png")


def quarters(path):
    T = look_at((0.1, 0.1, 1), (0.1, 0.1, 0), (0, 1, 0))
    renderer = make_renderer([Placed(load_gaussians(path))], "cpu")
    view = renderer.render(T[None], Pinhole.centred(128, 128, 640)).rgb[0]
    return view.reshape(2, 64, 2, 64, 3)[:, 16:48, :, 16:48].mean((1, 3)).reshape(4, 3)


def write_gltf(folder, material, attributes=(), primitive=(), extra=b"", **more):
    arrays = {"POSITION": POSITION, "TEXCOORD_0": UV, **dict(attributes)}
    kinds = {"float32": 5126, "uint8": 5121, "uint16": 5123}
    blobs = [*(each.tobytes() for each in arrays.values()), extra]
    accessors = [
        {"bufferView": at, "componentType": kinds[each.dtype.name], "count": 6}
        | {"type": f"VEC{each.shape[1]}", "normalized": each.dtype.kind == "u"}
        for at, each in enumerate(arrays.values())
    ]
    named = {name: at for at, name in enumerate(arrays)}
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": named, "material": 0, **dict(primitive)}]}],
        "materials": [material],
        "accessors": [*accessors, {"componentType": 5123, "count": 6, "type": "SCALAR"}],
        "buffers": [{"uri": f"data:;base64,{base64.b64encode(each).decode()}"} for each in blobs],
        "bufferViews": [{"buffer": at, "byteLength": len(each)} for at, each in enumerate(blobs)],
        "textures": [{"source": 0, "sampler": 0}],
        "samplers": [{}],
        "images": [{"uri": "Maps/my%20paint.png"}],
    }
    (folder / "a.gltf").write_text(json.dumps({**document, **more}))
    return folder / "a.gltf"


def base(**values):
    return {"pbrMetallicRoughness": values}


def moved(**values):
    return base(baseColorTexture={"index": 0, "extensions": {"KHR_texture_transform": values}})


@pytest.mark.parametrize(
    ("material", "more", "expected"),
    [
        ({}, {}, [WHITE] * 4),
        (base(baseColorFactor=[1, 0.216, 0.002, 0]), {}, [(255, 128, 7)] * 4),
        (base(**TEXTURED), {}, [RED, GREEN, BLUE, WHITE]),
        (
            base(**TEXTURED, baseColorFactor=[0.216, 0, 1, 1]),
            {},
            [(128, 0, 0), NONE, BLUE, (128, 0, 255)],
        ),
        ({**base(**TEXTURED), "alphaMode": "MASK"}, {}, [RED, GREEN, BLUE, NONE]),
        ({**base(baseColorFactor=[1, 0, 0, 0.5]), "alphaMode": "BLEND"}, {}, [(128, 0, 0)] * 4),
        (
            base(**TEXTURED),
            {"attributes": {"COLOR_0": np.uint8([[55, 255, 0]] * 6)}},
            [(128, 0, 0), GREEN, NONE, (128, 255, 0)],
        ),
        (
            base(baseColorTexture={"index": 0, "texCoord": 1}),
            {"attributes": {"TEXCOORD_1": np.uint16(CORNERS * 65535)}},
            [BLUE, WHITE, RED, GREEN],
        ),
        (moved(offset=[0.5, 0]), {}, [GREEN, RED, WHITE, BLUE]),
        (moved(rotation=np.pi / 2, offset=[0, 1]), {}, [BLUE, RED, WHITE, GREEN]),
        (moved(offset=[1, 1]), {"samplers": [{"wrapS": 33648, "wrapT": 33071}]}, [WHITE, BLUE] * 2),
        (
            {
                **base(baseColorFactor=[0, 0, 0, 1]),
                "emissiveFactor": [1, 1, 0],
                "emissiveTexture": {"index": 0},
            },
            {},
            [RED, GREEN, NONE, (255, 255, 0)],
        ),
        (
            {
                "extensions": {
                    "KHR_materials_pbrSpecularGlossiness": {"diffuseTexture": {"index": 0}}
                }
            },
            {},
            [RED, GREEN, BLUE, WHITE],
        ),
        ({}, {"attributes": {"POSITION": np.uint16(POSITION * 65535)}}, [WHITE] * 4),
    ],
)
def test_gltf_colours_follow_the_specification(tmp_path, material, more, expected):
    np.testing.assert_allclose(quarters(write_gltf(tmp_path, material, **more)), expected, atol=10)


def test_draco_is_drawn_with_its_texture(tmp_path):
    packed = DracoPy.encode(POSITION, np.arange(6).reshape(2, 3), tex_coord=UV.astype(float))
    ids = {each["attribute_type"]: each["unique_id"] for each in DracoPy.decode(packed).attributes}
    kinds = DracoPy.AttributeType
    inside = {"POSITION": ids[kinds.POSITION], "TEXCOORD_0": ids[kinds.TEX_COORD]}
    name, blank = "KHR_draco_mesh_compression", {"POSITION": POSITION * 0, "TEXCOORD_0": UV * 0}
    primitive = {"indices": 2, "extensions": {name: {"bufferView": 2, "attributes": inside}}}
    path = write_gltf(
        tmp_path, base(**TEXTURED), blank, primitive, packed, extensionsRequired=[name]
    )
    np.testing.assert_allclose(quarters(path), [RED, GREEN, BLUE, WHITE], atol=10)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"extensionsRequired": ["EXT_meshopt_compression"]}, "EXT_meshopt_compression"),
        ({"extensionsRequired": ["KHR_texture_basisu"]}, "KHR_texture_basisu"),
        ({"extensionsUsed": ["EXT_mesh_gpu_instancing"]}, "instancing"),
        ({"nodes": [{"mesh": 0, "weights": [1]}]}, "morph targets"),
        ({"primitive": {"mode": 6}}, "triangle fans"),
        ({"buffers": [{"uri": "gone.bin"}]}, "needs gone.bin"),
        ({"asset": {"version": "1.0"}}, "is glTF 1.0"),
    ],
)
def test_what_cannot_be_drawn_is_refused_by_name(tmp_path, more, words):
    with pytest.raises(SceneError, match=words):
        load_gaussians(write_gltf(tmp_path, {}, **more))


def write_obj(folder, material, text=SQUARE + FACE, library="my look.mtl"):
    (folder / "my look.mtl").write_text(
        f"newmtl my paint\n{material}\n", "utf-8-sig", newline="\r\n"
    )
    (folder / "a.obj").write_text(
        f"# mtllib no\nmtllib {library}\n{text}", "utf-8-sig", newline="\r\n"
    )
    return folder / "a.obj"


@pytest.mark.parametrize(
    ("material", "expected"),
    [
        ("Kd 1 0.5 0", [(255, 128, 0)] * 4),
        ("Kd 1,0 0,5 0,0", [(255, 128, 0)] * 4),
        ("Kd 1 0 0\nd 0.5", [(128, 0, 0)] * 4),
        ("map_Kd maps\\MY PAINT.PNG", [RED, GREEN, BLUE, WHITE]),
        ("Kd 0 0 0\n\tmap_Kd C:\\Users\\me\\Maps\\my paint.png", [RED, GREEN, BLUE, WHITE]),
        ("Kd .5 1 0\nmap_Kd -bm 1 Maps/my paint.png", [(128, 0, 0), GREEN, NONE, (128, 255, 0)]),
        ("map_Kd -s 1 1 1 -o 0.5 0 0 Maps/my paint.png", [GREEN, RED, WHITE, BLUE]),
        ("map_Kd -clamp on -o 1 Maps/my paint.png", [GREEN, GREEN, WHITE, WHITE]),
        ("Kd 1 1 1\nmap_d Maps/my paint.png", [WHITE, WHITE, WHITE, NONE]),
    ],
)
def test_obj_colours_follow_the_specification(tmp_path, material, expected):
    np.testing.assert_allclose(quarters(write_obj(tmp_path, material)), expected, atol=10)


@pytest.mark.parametrize(
    "text",
    [
        f"{SQUARE}vn 0 0 1\nusemtl my paint\nf -4/-4/1 -3/-3/1 -2/-2/1 -1/-1/-1\nv 9 9 9\nvt 0 0",
        (SQUARE + FACE).replace(" ", "\t").replace("\n", " # note\n  "),
        f"o usemtl\n{SQUARE}g front\nusemtl my paint\ns off\nf 1/1 2/2 \\\n3/3 4/4",
    ],
)
def test_an_obj_may_be_laid_out_in_any_way(tmp_path, text):
    path = write_obj(tmp_path, "map_Kd Maps/my paint.png", text, ".\\MY LOOK.mtl")
    np.testing.assert_allclose(quarters(path), [RED, GREEN, BLUE, WHITE], atol=10)


@pytest.mark.parametrize("start", range(6))
def test_a_concave_face_is_not_filled_in(tmp_path, start):
    corners = np.roll([(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)], start, 0)
    points = "".join(f"v {x / 10} {y / 10} 0\nvt {x / 2} {y / 2}\n" for x, y in corners)
    face = "usemtl my paint\nf 1/1 2/2 3/3 4/4 5/5 6/6"
    path = write_obj(tmp_path, "map_Kd Maps/my paint.png", points + face)
    np.testing.assert_allclose(quarters(path), [RED, NONE, BLUE, WHITE], atol=10)


def test_a_face_without_texture_coordinates_spoils_no_other(tmp_path):
    beside = "v .3 0 0\nv .4 0 0\nv .4 .1 0\nf 5 6 7\n"
    path = write_obj(tmp_path, "map_Kd Maps/my paint.png", SQUARE + FACE + beside)
    np.testing.assert_allclose(quarters(path), [RED, GREEN, BLUE, WHITE], atol=10)
    assert load_gaussians(path).means[:, 0].max() > 0.39


def test_what_an_obj_cannot_show_is_named(tmp_path, caplog):
    load_gaussians(write_obj(tmp_path, "Kd xyz 1 1 1"))
    assert "without its xyz colours" in caplog.text
    with pytest.raises(SceneError, match="NURBS"):
        load_gaussians(write_obj(tmp_path, "", f"{SQUARE}{FACE}surf 0 1 0 1 1 2 3 4"))


def test_vertex_colours_are_kept_and_missing_files_are_named(tmp_path, caplog):
    tinted = SQUARE.replace(" 0\nv ", " 0 0 1 0\nv ").replace(".2 0\nvt", ".2 0 0 1 0\nvt")
    np.testing.assert_allclose(
        quarters(write_obj(tmp_path, "", tinted + FACE)), [GREEN] * 4, atol=9
    )
    assert not caplog.text
    load_gaussians(write_obj(tmp_path, "map_Kd lost.png"))
    load_gaussians(write_obj(tmp_path, "", library="lost.mtl"))
    load_gaussians(write_gltf(tmp_path, base(**TEXTURED), images=[{"uri": "lost.jpg"}]))
    assert all(f"lost.{suffix}" in caplog.text for suffix in ("png", "mtl", "jpg"))


def test_a_mesh_in_millimetres_is_refused_until_it_has_a_scale(tmp_path):
    (tmp_path / "mug.obj").write_text("v 0 0 0\nv 90 0 0\nv 0 80 110\nf 1 2 3")
    (tmp_path / "card.obj").write_text("v 0 0 0\nv 90 0 0\nv 0 80 1\nf 1 2 3")
    with pytest.raises(SceneError, match=r"millimetres, and 0\.11 m long\. Give scale 0\.001"):
        load_gaussians(tmp_path / "mug.obj")
    (world := tmp_path / "world.yaml").write_text("objects: [card.obj]")
    with pytest.raises(SceneError, match="millimetres"):
        read_world_file(world)
    world.write_text("objects: [{path: mug.obj, scale: 0.001}]")
    (part,) = read_world_file(world)[0]
    assert len(part.gaussians) < 10_000 and part.scale == pytest.approx(0.001)


def write_ply(path, **changes):
    fields = dict.fromkeys(["x", "y", "z", "opacity", "rot_1", "rot_2", "rot_3"], 0) | {"rot_0": 1}
    fields |= {f"f_dc_{i}": 0 for i in range(3)} | {f"scale_{i}": np.log(0.3) for i in range(3)}
    fields = {name: value for name, value in (fields | changes).items() if value is not None}
    names = "".join(f"property float {name}\n" for name in fields)
    faces = "element face 1\nproperty list uchar int vertex_indices\n"
    rows = f"{' '.join(map(str, fields.values()))}\n3 0 0 0\n"
    path.write_text(f"ply\nformat ascii 1.0\nelement vertex 1\n{names}{faces}end_header\n{rows}")
    return path


@pytest.mark.parametrize(
    ("changes", "name", "expected"),
    [
        ({"scale_2": None, "scale_1": np.log(0.1)}, "scales", (0.3, 0.1, 0.0001)),
        ({"scale_2": None, "scale_1": None}, "scales", (0.3, 0.3, 0.3)),
        ({"filter_3D": 0.4}, "scales", (0.5, 0.5, 0.5)),
        ({"filter_3D": 0.4}, "opacities", 0.5 * 0.6**3),
        ({"f_dc_0": None, "red": 1, "green": 0.5, "blue": 0.1}, "colours", (1, 0.5, 0.1)),
    ],
)
def test_variants_of_the_splat_ply_are_drawn(tmp_path, changes, name, expected):
    gaussians = load_gaussians(write_ply(tmp_path / "a.ply", **changes))
    np.testing.assert_allclose(getattr(gaussians, name)[0], expected, 1e-5)


def test_a_splat_that_moves_is_refused_by_name(tmp_path):
    with pytest.raises(SceneError, match="Spacetime"):
        load_gaussians(write_ply(tmp_path / "a.ply", trbf_center=0))
