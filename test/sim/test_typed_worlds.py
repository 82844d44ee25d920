import numpy as np
import pytest

from focal_ros.errors import SceneError
from focal_ros.sim.world_file import read_world_file
from focal_ros.splats.surfaces import bounds

BOX = "boxes:\n- size: [0.4, 0.2, 0.1]\n"


@pytest.fixture
def read(tmp_path):
    def world(text):
        (tmp_path / "world.yaml").write_text(text, "utf-8")
        return read_world_file(tmp_path / "world.yaml")

    return world


def test_boxes_and_tables_stand_where_they_are_typed(read):
    placed = "  position: [1, 2, 0.7]\n  rotation_deg: [0, 0, 90]\n  label: crate\n"
    (box, table, floor), labels, _ = read(f"{BOX}{placed}tables:\n- [1, 0.6, 0.7]\n")
    np.testing.assert_allclose(bounds([box]), [(0.9, 1.8, 0.7), (1.1, 2.2, 0.8)], atol=0.01)
    np.testing.assert_allclose(bounds([table]), [(-0.5, -0.3, 0), (0.5, 0.3, 0.7)], atol=0.03)
    np.testing.assert_allclose(bounds([floor]), [(-1.5, -1.3, 0), (2.1, 3.2, 0)], atol=0.1)
    assert labels == ["crate"]


@pytest.mark.parametrize(
    ("label", "target", "expected"),
    [("007", "007", "007"), ("7", "7", "7"), ("red\xa0box", "red box", "red box")],
)
def test_a_target_is_a_label_as_typed(read, label, target, expected):
    _, labels, rest = read(f"{BOX}  label: {label}\ntarget: {target}\n")
    assert labels == [rest.target] == [expected]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{BOX}  colour: #8899aa\n", "line 3: The colour is empty. # starts a comment"),
        (f"{BOX}  colour: Light Blue\n", "'Light Blue' is no colour"),
        ("boxes:\n- size: [400, 1, 1]\n", "line 2: .* Give it in metres"),
        ("boxes:\n- size: [.inf, 1, 1]\n", "line 2: .* Give it in metres"),
        ("tables:\n- size: [120, 80, 74]\n", "line 2: .* Give it in metres"),
        ("objects:\n- path: ~no_such_user/mug.obj\n", "line 2: .* does not exist"),
        ('objects:\n- path: "scans\\01.ply"\n', "line 2: .* does not exist"),
        (f"{BOX}---\n", "line 3, .* Remove the '---'"),
    ],
)
def test_a_slip_is_named_with_its_line(read, text, words):
    with pytest.raises(SceneError, match=words):
        read(text)
