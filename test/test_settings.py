import numpy as np
import pytest

from focal_ros.errors import DataError, SettingError
from focal_ros.files import atomic, list_images, read_image, write_image
from focal_ros.geometry.robot import RobotConfig
from focal_ros.nodes.settings import NODES
from focal_ros.nodes.startup.setups import load_setup
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.settings import describe, read_yaml
from focal_ros.sim.settings import WorldConfig


def test_values_are_converted_as_people_mean_them():
    assert (
        RobotConfig(max_speed=1)
        == RobotConfig(max_speed="1")
        == RobotConfig(max_speed=np.float32(1))
    )
    assert WorldConfig(up="Z", start=np.arange(3)) == WorldConfig(up="+z", start=(0.0, 1.0, 2.0))


@pytest.mark.parametrize("value", [0, -1, float("nan"), float("inf"), "fast", None])
def test_a_bad_value_names_its_setting(value):
    with pytest.raises(SettingError, match="'max_speed' cannot be"):
        RobotConfig(max_speed=value)


@pytest.mark.parametrize(("word", "meant"), [("yes", True), ("On", True), ("NO", False)])
def test_a_switch_is_spelt_as_ros_allows(tmp_path, word, meant):
    values = f"{{use_sim_time: {word}, cmd_vel_stamped: {word}, world_frame: {word}}}"
    (path := tmp_path / "a.yaml").write_text(f"/**/planner: {{ros__parameters: {values}}}")
    read = load_setup("robot", str(path))["planner"]
    assert read["use_sim_time"] is read["cmd_vel_stamped"] is meant
    assert read["world_frame"] == word


def test_a_misspelt_choice_gets_the_nearest():
    with pytest.raises(SettingError, match="Did you mean 'holonomic'"):
        RobotConfig(drive="holonomc")


def test_every_parameter_is_described_and_unique_within_its_node():
    for classes in NODES.values():
        settings = describe(*classes)
        assert all(setting.doc.endswith(".") for setting in settings)
        assert len({setting.name for setting in settings}) == len(settings)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_as_editors_save_it(tmp_path, encoding):
    (path := tmp_path / "a.yaml").write_bytes("name: café\r\n\r\nscale: 1e-3\r\n".encode(encoding))
    assert read_yaml(path) == {"name": "café", "scale": 0.001}


@pytest.mark.parametrize("text", ["a: 1\na: 2\n", "a:\n\tb: 2\n"])
def test_broken_yaml_names_the_line(tmp_path, text):
    (path := tmp_path / "a.yaml").write_text(text)
    with pytest.raises(SettingError, match="line 2"):
        read_yaml(path)


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (path := tmp_path / "result.json").write_text("old")
    with pytest.raises(ZeroDivisionError), atomic(path) as draft:
        draft.write_text("half")
        raise ZeroDivisionError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_pictures_are_listed_in_natural_order_without_hidden_files(tmp_path):
    for name in ("f10.png", "f2.PNG", "._f2.png", "notes.txt", "1.25.jpg", "1.5.jpg"):
        (tmp_path / name).touch()
    assert [file.name for file in list_images([tmp_path])] == [
        "1.25.jpg",
        "1.5.jpg",
        "f2.PNG",
        "f10.png",
    ]


def test_pictures_are_read_upright_and_scaled(tmp_path):
    from PIL import Image

    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (4, 2)).save(tmp_path / "phone.jpg", exif=exif)
    assert read_image(tmp_path / "phone.jpg").shape == (4, 2, 3)
    write_image(tmp_path / "deep.png", np.full((2, 2), 0x8000, np.uint16))
    assert (read_image(tmp_path / "deep.png") == 128).all()
    (tmp_path / "cut.png").write_bytes((tmp_path / "deep.png").read_bytes()[:40])
    with pytest.raises(DataError, match=r"cut\.png"):
        read_image(tmp_path / "cut.png")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: " + "[" * 2000 + "]" * 2000, "nests deeper"),
        ("a: " + "[" * 70 + "]" * 70, "line 1, nests deeper"),
        ("a: &a [*a]", "holds itself"),
        ("- &a0 [x]\n" + "".join(f"- &a{i + 1} [*a{i}]\n" for i in range(99)), "nests deeper"),
        ("- &a0 [x]\n" + "".join(f"- &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)), "aliases"),
        (
            "- &a0 {x: 1}\n" + "".join(f"- &a{i + 1} {{<<: [*a{i}, *a{i}]}}\n" for i in range(25)),
            "aliases",
        ),
        ("{[{a: 1}]: 2}", "YAML"),
        ("a: !!python/name:os.getcwd", "is not YAML"),
        ("%YAML 1.7\n---\na: 1", "YAML"),
        ("a: 1\n---\na: 2", "line 2"),
        ("a:\n\tb: 1", "instead of tabs"),
        ("a:\xa01\nb: 2", "no-break space"),
    ],
    ids=range(12),
)
def test_odd_yaml_gets_one_line(tmp_path, text, words):
    (path := tmp_path / "a.yaml").write_text(text)
    with pytest.raises(SettingError, match=words):
        read_yaml(path)


def test_text_in_yaml_stays_as_it_was_typed(tmp_path):
    typed = ("007", "1.10", "1e3", "0x1F", "=", "no", "9" * 5000)
    (path := tmp_path / "a.yaml").write_text(f"prompts: [{', '.join(typed)}]\nthreads: 02")
    config = ScorerConfig(**read_yaml(path))
    assert config.prompts == typed and type(config.threads) is int and config.threads == 2
    for date in ("2024-13-45", "2024-01-02"):
        path.write_text(f"prompts: [mug, {date}]")
        with pytest.raises(SettingError, match=f"takes {date} for a date, so put it in quotes"):
            ScorerConfig(**read_yaml(path))
