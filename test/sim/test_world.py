import json

import numpy as np
import pytest
from support.splats import stored_fields, write_ply

from focal_ros.errors import SceneError, SettingError
from focal_ros.files import read_image
from focal_ros.sim import props
from focal_ros.sim.room import put
from focal_ros.sim.settings import WorldConfig
from focal_ros.sim.world import load_world
from focal_ros.splats.surfaces import bounds

WORLD = """\
objects:
  - path: my box.ply
    up: z
    label: caisse à outils
    position: [2, 1, 0]
    rotation_deg: [0, 0, 90]
    scale: 2
  - path: my box.ply
    up: +z
start: [-1, 0, 90]
target: caisse à outils
"""


@pytest.fixture
def folder(tmp_path):
    write_ply(tmp_path / "my box.ply", stored_fields(put(props.carton((0.4, 0.2, 0.3)), 5, 5, 1)))
    return tmp_path


def load(folder, text, encoding="utf-8"):
    (folder / "world.yaml").write_bytes(text.encode(encoding))
    return load_world(WorldConfig(scene=folder / "world.yaml"))


def test_a_world_file_places_scales_and_labels(folder):
    world = load(
        folder, WORLD.replace("\n", "\r\n").replace("t: caisse ", "t: caisse\xa0"), "utf-8-sig"
    )
    assert world.labels == ["caisse à outils", "my box"] and [
        part.instance for part in world.parts
    ] == [1, 2]
    np.testing.assert_allclose(bounds(world.parts[:1]), [(1.8, 0.6, 0), (2.2, 1.4, 0.6)], atol=0.02)
    np.testing.assert_allclose(
        [*world.start, *world.target], (-1, 0, np.pi / 2, 2, 1, 0.3), atol=0.02
    )
    assert world.parts[0].gaussians is world.parts[1].gaussians
    assert world.grid.clearance((2, 1)) == 0 and world.grid.clearance((1, 1)) == pytest.approx(
        0.8, abs=0.08
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("position", "postion", "line 5: .*Did you mean 'position'"),
        ("objects:", "object:", "Did you mean 'objects'"),
        ("scale: 2", "scale: 2,5", "'scale' cannot be"),
        ("[2, 1, 0]", "[2, 1]", "'position' cannot be"),
        ("my box.ply", "your box.ply", "does not exist"),
        ("target: caisse", "target: caise", "Did you mean 'caisse"),
        ("[-1, 0, 90]", "[2, 1, 0]", "would touch something"),
        ("start:", "format_version: 99\nstart:", "Upgrade"),
    ],
)
def test_world_file_mistakes_are_named(folder, old, new, words):
    with pytest.raises(SceneError, match=words):
        load(folder, WORLD.replace(old, new))


def test_layout_options_are_not_silently_ignored():
    with pytest.raises(SettingError, match="need a scene file"):
        load_world(WorldConfig(scale=2))


def test_the_rooms_grid_has_the_table_and_the_walls(room):
    assert room.grid.clearance([(0, 0), (3, 0), (-1.15, -0.8)]).max() < 0.25
    assert room.grid.clearance((0, 1.4)) == pytest.approx(1.05, abs=0.08)


def test_the_apartment_has_room_where_it_should(apartment):
    assert (
        apartment.grid.clearance(
            [(-2.4, -3.4), (3.2, -6.3), (-4.6, -2), (0.8, -4.6), apartment.start[:2]]
        ).min()
        > 0.3
    )
    assert apartment.grid.clearance([(5.3, -4.4), (-7.3, -0.6)]).max() < 0.1


def test_scene_info_reports_and_previews(focal, data, tmp_path):
    status, out, _ = focal(
        "scene", "info", data / "splats/plant.splat", "--json", "-o", tmp_path / "a.png"
    )
    report = json.loads(out)
    assert status == 0 and (report["up"], report["scale"], report["gaussians"]) == (
        "-y",
        1,
        113_648,
    )
    assert read_image(tmp_path / "a.png").std() > 10
