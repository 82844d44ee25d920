"""The report and the index, in a browser."""

import base64
import json

import numpy as np
import pytest
from support.browser import page_at
from support.replayed import START_S, gathered

from focal_ros.errors import DataError
from focal_ros.files import decode_image
from focal_ros.geometry.poses import planar_pose, pose
from focal_ros.recordings import messages
from focal_ros.recordings.damage import Loss, Lost
from focal_ros.recordings.recorder import Recorder
from focal_ros.replay.index import write_index
from focal_ros.replay.pictures import jpeg, thumbnail
from focal_ros.replay.report import render
from focal_ros.replay.results import replay
from focal_ros.replay.scoring import FrameScorer
from focal_ros.replay.settings import ReplayConfig
from focal_ros.replay.things import SeenThing, Things
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.sim.corruptions import corrupt

NASTY = "<img src=x onerror=alert(1)></script><!--\"'"
BAD, GOOD = "it's #1 <b>.mcap", "good.mcap"
RECORDED_S, STAMPED_S = 1_700_000_000.0, 50.0
DESKTOP, PHONE = {"width": 1280, "height": 900}, {"width": 360, "height": 740}


def record(path, pictures):
    """TF runs at 5 Hz from the start, and the camera from 0.2005 s. None is a frame left out."""
    with Recorder(path) as bag:
        for index, rgb in enumerate([None, *pictures]):
            time_s, stamp_s = RECORDED_S + index / 5, STAMPED_S + index / 5
            moved = messages.transform(stamp_s, "odom", "eye", planar_pose(index / 4, index % 2, 0))
            bag.write("/tf", "tf2_msgs/msg/TFMessage", time_s, {"transforms": [moved]})
            if rgb is not None:
                fields = messages.image(messages.header(stamp_s, "eye"), rgb)
                bag.write(f"/{NASTY}", "sensor_msgs/msg/Image", time_s + 0.0005, fields)
    return path


@pytest.fixture(scope="module")
def out(tmp_path_factory, photos, scorer):
    """Two replays and their index. One run turns noisy, goes black, has a gap and freezes."""
    folder, config = tmp_path_factory.mktemp("pages"), ReplayConfig(answers=False)
    # The first photo is so bright that FROST wavers over it.
    photo, frame_scorer = photos[0][1], FrameScorer(config, ScorerConfig())
    good = [np.roll(photo, shift, 1) for shift in range(3)]
    noisy = [corrupt(photo, "gaussian_noise", 5, seed) for seed in range(3)]
    bad = [*good, *noisy, *[0 * photo] * 5, *[None] * 8, good[1], *[photo] * 3]
    results = {folder / "out/junk.bag": DataError(f"{NASTY} is no bag.")}
    for name, pictures in (GOOD, good), (BAD, bad):
        bag, to = record(folder / name, pictures), folder / "out" / name
        results[to] = replay(bag, to, config, lambda: frame_scorer)
    write_index(folder / "out/index.html", results)
    return folder / "out"


@pytest.fixture(scope="module")
def browser():
    with page_at("about:blank") as (page, requests):
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        yield page, requests, errors


@pytest.fixture
def visit(browser):
    """Open a file. Whatever is then done, it may request nothing and raise no error."""
    page, requests, errors = browser

    def open_file(path, size=DESKTOP):
        page.goto("about:blank")
        page.set_viewport_size(size)
        page.goto(path.as_uri())
        return page

    requests.clear()
    errors.clear()
    yield open_file
    assert not errors and all(it.startswith("data:") or ".html" in it for it in requests)


def write_page(path, diagnoses, things=(), **more):
    summary, findings = gathered(diagnoses, **more)
    facts = {"bag": "run.mcap", "topic": "/eye", "model": "CLIP", "frames": summary.frames}
    facts |= {"losses": list(map(str, findings.recording.damage)), "things": things}
    path.write_text(render(summary, findings, Things(things), facts | findings.facts(), None))
    return path


def click_timeline(page, share):
    box = page.locator("#timeline .outline").bounding_box()
    page.mouse.click(box["x"] + share * box["width"], box["y"] + 80)


def shown_picture(page):
    return decode_image(base64.b64decode(page.get_attribute("#picture", "src").split(",")[1]))


def test_each_frame_has_its_own_diagnosis_and_the_bad_stretches_come_first(out, visit):
    lines = map(json.loads, (out / BAD / "frames.jsonl").read_text().splitlines())
    names = [line["corruption"] for line in lines]
    assert names[:3] == ["clean"] * 3 and "clean" not in names[3:6]
    assert names[6:] == [*["black"] * 5, "clean", "clean", "frozen", "frozen"]
    page = visit(out / BAD / "report.html")
    listed = [" ".join(it.split()) for it in page.locator(".problems li").all_inner_texts()]
    assert listed[:3] == [
        "No frames from the camera 2.40 s to 4.00 s, for 1.6 s",
        "Picture is black 1.40 s to 2.40 s, for 1.0 s (5 frames)",
        "Picture is frozen 4.40 s to the end, for 0.40 s (2 frames)",
    ]
    assert "degraded" in listed[3] and "0.80 s to 1.40 s" in listed[3] and len(listed) == 4
    bar, gap = (page.locator(f"#timeline .{it}").bounding_box() for it in ("outline", "gap"))
    assert (gap["x"] - bar["x"]) / bar["width"] == pytest.approx(2.4 / 4.8, abs=0.01)
    assert gap["width"] / bar["width"] == pytest.approx(1.6 / 4.8, abs=0.01)
    keys = page.eval_on_selector_all("#legend i", "all => all.map(it => it.style.background)")
    assert len(set(keys)) == len(keys) == len(set(names)) + 2  # And two for no frames.
    assert NASTY in page.inner_text("body") and page.inner_text("h1") == BAD


def test_a_picked_point_gives_its_frame_and_the_bags_time(out, visit):
    page = visit(out / BAD / "report.html")
    click_timeline(page, 1.9 / 4.8)
    assert page.inner_text("#diagnosis").endswith("black") and shown_picture(page).max() == 0
    assert page.inner_text("#bag-time") == "1700000001.801"
    assert page.inner_text("#stamp") == "51.800000"
    quoted = """'it'"'"'s #1 <b>.mcap'"""
    assert page.inner_text("#play") == f"ros2 bag play {quoted} --start-offset 1.800"
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#stamp") == "52.000000"
    click_timeline(page, 3 / 4.8)
    assert "No frames" in page.inner_text("#no-picture") and page.is_hidden("#picture")
    page.click("#next")
    assert page.inner_text("#stamp") == "54.000000" and shown_picture(page).max() > 100
    for typed, stamp in ("0.5", "50.400000"), ("1700000001.801", "51.800000"), ("99", "51.800000"):
        page.fill("#go input", typed)
        page.keyboard.press("Enter")
        assert page.inner_text("#stamp") == stamp
    assert "Give a time" in page.eval_on_selector("#go input", "it => it.validationMessage")
    page.locator("#path rect").click()
    assert page.inner_text("#stamp") == "50.200000"


def test_the_index_leads_from_the_worst_bag_to_its_frame_and_a_good_run_says_so(out, visit):
    page = visit(out / "index.html")
    assert page.locator("#bags h2").all_inner_texts() == ["junk.bag", BAD, GOOD]
    assert f"{NASTY} is no bag." in page.inner_text("#bags")
    page.click("text=Picture is black")
    page.wait_for_selector("#diagnosis:has-text('black')")
    assert page.inner_text("#stamp") == "51.400000"
    page = visit(out / GOOD / "report.html")
    assert page.inner_text("#verdict h2") == "Nothing went wrong."
    assert page.locator(".problems li, #timeline .gap").count() == 0


def test_a_phone_gets_legible_text_and_no_sideways_scrolling(out, visit):
    smallest = """() => Math.min(...[...document.querySelectorAll("body *")]
        .filter(it => it.checkVisibility() && it.textContent && !it.children.length)
        .map(it => parseFloat(getComputedStyle(it).fontSize) * (it.getScreenCTM?.().a ?? 1)))"""
    for name in ("index.html", f"{BAD}/report.html"):
        page = visit(out / name, PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        assert page.evaluate(smallest) >= 14
    page.click("text=Picture is black")
    picture = page.locator("#picture").bounding_box()
    assert 0 < picture["y"] < PHONE["height"] - picture["height"]


def test_things_and_losses_are_listed_with_their_places_and_times(visit, tmp_path, photos):
    picture, times_s = jpeg(thumbnail(photos[0][0])), [START_S + 0.5] * 3
    things = [
        SeenThing(label, 0.9, (1, 2, height_m), (0.1,) * 3, "map", picture, *times_s)
        for label, height_m in ((NASTY, 0.5), ("lamp", 2))
    ]
    lost = Lost("/eye", START_S + 0.9, START_S + 2, 10), Lost("/tf", START_S + 2.5, None)
    run = [*[NASTY] * 10, *[None] * 10, *["clean"] * 10]
    more = {"pose_at": lambda s: planar_pose(s, 0, 0), "damage": [Loss("It is damaged.", lost)]}
    page = visit(write_page(tmp_path / "report.html", run, things, **more))
    assert [" ".join(it.split()) for it in page.locator("#losses tr").all_inner_texts()[1:]] == [
        "/eye 10 0.90 s 2.00 s",
        "/tf unknown 2.50 s the end",
    ]
    caption = " ".join(page.inner_text("#thing-1").split())
    assert NASTY in caption and "At (1.00, 2.00, 0.50) m in map" in caption
    page.locator("#path .marker").first.click()  # The other stands at the same place.
    assert page.locator("#thing-1:target img").evaluate("it => it.naturalWidth") > 100
    page.click("#thing-1 img")
    assert page.inner_text("#diagnosis") == f"0.500 s: {NASTY}"


def test_an_hour_makes_a_small_page_in_which_one_black_frame_is_found(visit, tmp_path, photos):
    run = ["clean" if index % 50 else "haze" for index in range(36_000)]
    run[12_345] = "black"
    more = {"pose_at": lambda s: pose(position=(s, s % 99, 0)), "picture": thumbnail(photos[0][0])}
    page = visit(path := write_page(tmp_path / "report.html", run, **more))
    assert path.stat().st_size < 15e6 and page.locator("*").count() < 1000
    click_timeline(page, 0.8)
    assert page.is_visible("#picture") and not page.inner_text("#picture-note")
    click_timeline(page, 1234.5 / 3600)
    assert page.inner_text("#diagnosis") == "1234.500 s: black"
    page.click("#next")
    assert "not in the report" in page.inner_text("#picture-note")
