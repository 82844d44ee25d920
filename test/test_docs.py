import os
import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import focal_ros
from focal_ros.canonical.fitted import SHIPPED as SHIPPED_ENERGIES
from focal_ros.cli.main import COMMANDS, main, parser_for
from focal_ros.files import read_depth, write_image, write_json
from focal_ros.frost.codebook import SHIPPED as SHIPPED_CODEBOOKS
from focal_ros.geometry.poses import look_at
from focal_ros.memory.recall import Memory
from focal_ros.memory.records import Place, Record
from focal_ros.memory.store import Store
from focal_ros.nodes.settings import NODES
from focal_ros.nodes.startup.environment import ros_problem
from focal_ros.recordings.posed_files import read_posed
from focal_ros.settings import describe
from focal_ros.splats.formats import ply
from focal_ros.splats.gaussians import concatenate

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)
SESSIONS = dict(re.findall(r"```console\n\$ (focal .*?)\n(.*?)```", TEXT, re.DOTALL))
"""Commands, with the output that is shown for them."""

SNIPPETS = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
}
LINES = dict.fromkeys(
    line.partition(" #")[0].strip() for line in TEXT.splitlines() if line.startswith("focal ")
)
RUN_ELSEWHERE = (
    r"^focal (bench|calibrate|demo|evaluate|export|frost fit|\w+ train)|--ray-address|old.bag"
)
"""These take minutes or a cluster. They are parsed here, and run small in their own tests."""


def test_the_generated_pages_are_current():
    for name, page in runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"].items():
        assert (ROOT / "docs" / name).read_text() == page(), "run python docs/generate.py"


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall("^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings
                ], f"{page.name}: {target}#{anchor}"


def test_the_readme_leads_to_every_page():
    assert all(f"(docs/{page.name}" in PAGES[0].read_text() for page in PAGES[1:])


def test_the_modules_and_names_in_the_docs_exist():
    for path in re.findall(r"`((?:\w+/)+\w+\.py)`", TEXT):
        assert (ROOT / path).exists() or (ROOT / "focal_ros" / path).exists(), path
    for folder in re.findall(r"`(nodes/\w+)/`", TEXT):
        assert (ROOT / "focal_ros" / folder).is_dir()
    for name, path in re.findall(r"`(\w+)`(?: protocol)? in `(\w+/[\w/]+\.py)`", TEXT):
        source = (ROOT / "focal_ros" / path).read_text()
        assert re.search(rf"^(class |def )?{name}\b", source, re.MULTILINE), name
    for name in set(re.findall(r"`(focal_ros(?:\.\w+)+)", TEXT)):
        if not name.startswith(("focal_ros.msg", "focal_ros.action")):
            assert pkgutil.resolve_name(name)


@pytest.mark.parametrize("line", SESSIONS)
def test_a_shown_output_is_what_the_command_prints(line, focal):
    """The last digits depend on the CPU, and with them the runners-up and an inventory's parts."""

    def words(text):
        return re.sub(r"[-\d.]*\d", "0", text).split()

    status, out, err = focal(*shlex.split(line)[1:])
    *steps, answer = SESSIONS[line].splitlines()
    assert status == 0
    if "inventory" in line:
        assert all(name in out and name in answer for name in ("found", "mug", "banana"))
    else:
        assert words(out.partition(";")[0]) == words(answer.partition(";")[0])
    assert steps == ["..."] or words(steps[-1]) == words(err.splitlines()[-1])


@pytest.fixture(scope="module")
def desk(tmp_path_factory, room, things, scorer, models):
    """A folder with the files that the docs speak of."""
    folder = tmp_path_factory.mktemp("desk")
    for name in ("lab.ply", "my_lab.ply", "lab/splat.ply"):
        (folder / name).parent.mkdir(exist_ok=True)
        ply.write(folder / name, concatenate([part.gaussians for part in room.parts]))
    small = shlex.split("search --max-moves 1 --width 160 --height 120 --record")
    with pytest.raises(SystemExit, match="0"):
        main([*small, str(folder / "run.mcap")])
    store = Store(folder / "things.db", create=True)
    memory = Memory(store, scorer, models.answering, models.taught)
    for number, crop in enumerate(things.values()):
        record = Record(Place("sim/map"), (9, number, 0), (0.1,) * 3, (8, 0, 1), 99, "", 0, 0)
        store.put(record, memory.encoder, memory.complete(crop, memory.embed(crop)), crop)
    for name in ("drive", "other", "monday", "tuesday"):
        shutil.copy(folder / "run.mcap", folder / f"{name}.mcap")
    for name in ("photos/a.jpg", "photos/b.jpg", "table.jpg", "table.png", "drill.jpg"):
        write_image(folder / name, things["teapot"])
    for name, picture in zip(("PN-1041", "PN-2210"), things.values(), strict=False):
        write_image(folder / "parts" / name / "front.jpg", picture)
    rows = np.linspace(1200, 800, 240)[:, None].repeat(320, 1)
    write_image(folder / "mm.png", rows.astype(np.uint16))
    frames = []
    for name, x in zip("abc", (-0.4, 0.1, 0.6), strict=True):
        write_image(folder / f"{name}.png", things["teapot"])
        T = look_at((x, 1, 0.95), (0.1, 0, 0.7)) * (1, -1, -1, 1)
        frames.append({"file_path": f"{name}.png", "transform_matrix": T.tolist()})
    camera = {"w": 320, "h": 240, "fl_x": 560, "fl_y": 560, "cx": 160, "cy": 120}
    write_json(folder / "transforms.json", {**camera, "frames": frames})
    shutil.copy(SHIPPED_CODEBOOKS / "resnet50.a1_in1k.safetensors", folder / "dusty.safetensors")
    shutil.copy(SHIPPED_ENERGIES / "clip.safetensors", folder / "energy.safetensors")
    return folder


@pytest.mark.parametrize("line", LINES)
def test_a_documented_command_works(line, desk, focal, monkeypatch):
    words = shlex.split(line, comments=True)[1:]
    name = next(name for name in COMMANDS if words[: len(name.split())] == name.split())
    args = parser_for(name).parse_intermixed_args(words[len(name.split()) :])
    assert callable(args.run)
    if re.search(RUN_ELSEWHERE, line):
        return
    monkeypatch.chdir(desk)
    monkeypatch.syspath_prepend(ROOT / "docs/examples")
    if name == "up" or "--view" in words:
        if problem := name == "up" and ros_problem():
            pytest.skip(problem)
        assert_starts_and_stops(words)
        return
    if "--record" in words:
        words[-1] = "recorded.mcap"
    status, _, errors = focal(*words, *(["--max-moves", 1] if name == "search" else []))
    assert status == 0, errors


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_python_example_runs(name, desk, things, monkeypatch):
    monkeypatch.chdir(desk)
    code, images = SNIPPETS[name], list(things.values())
    if "fit_codebook" in code:  # It takes minutes, and runs small in its own test.
        code = "\n".join(line for line in code.splitlines() if line.startswith("from "))
    depth_m = read_depth(desk / "mm.png", images[0].shape[:2])
    frames = read_posed(desk / "transforms.json", [desk / f"{each}.png" for each in "abc"])
    given = {
        "images": images,
        "rgb": images[0],
        "first": images[0],
        "second": images[1],
        "frames": frames,
        "camera": frames[0].camera,
        "xyz": frames[0].camera.lift(depth_m),
        "T_world_optical": frames[0].stance.T_world_optical,
        "my_detector": lambda rgb: np.array([[10.0, 10, 50, 50]]),
        "my_segmenter": lambda rgb: np.ones(rgb.shape[:2], np.uint8),
    }
    exec(code, given)


@pytest.mark.parametrize(
    "line", sorted(set(re.findall(r"^ *ros2 launch focal_ros (.*)", TEXT, re.MULTILINE)))
)
def test_a_launch_line_names_a_launch_file_and_real_parameters(line):
    file, *arguments = shlex.split(line, comments=True)
    known = {each.name for classes in NODES.values() for each in describe(*classes)}
    names = {each.partition(":=")[0].rpartition(".")[2] for each in arguments}
    assert (ROOT / "launch" / file).exists()
    assert names <= known | {"config", "namespace", "view", "use_sim_time"}


def assert_starts_and_stops(words):
    command = [sys.executable, "-m", "focal_ros", *words]
    environment = {**os.environ, "ROS_DOMAIN_ID": "100"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as child:
        started = any(line.startswith(("Starting", "Open")) for line in child.stderr)
        child.terminate()
        child.communicate(timeout=60)
    assert started and child.returncode in (0, 130)


def test_the_version_is_the_same_everywhere():
    assert f"<version>{focal_ros.__version__}<" in (ROOT / "package.xml").read_text()
    assert f'version="{focal_ros.__version__}"' in (ROOT / "setup.py").read_text()
