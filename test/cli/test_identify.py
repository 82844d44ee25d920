import json

import numpy as np
import pytest
from support.recorded import TEAPOT_AT, record_the_teapot

from focal_ros import FocalError, Identifier
from focal_ros.files import write_image
from focal_ros.search.types import Answer, Outcome, Result

LABELS = ["teapot", "banana", "hammer"]


def test_python_names_a_thing_or_says_no(things, tmp_path):
    identify, teapot = Identifier(prompts=LABELS), things["teapot"][40:200, 80:240]
    write_image(tmp_path / "teapot.png", teapot)
    one = identify(teapot)
    assert (one.outcome, one.label, one.position) == ("found", "teapot", None)
    assert identify(tmp_path / "teapot.png") == identify([str(tmp_path / "teapot.png")]) == one
    assert identify(np.stack([teapot, teapot[:, ::-1]])).label == "teapot"
    ball = identify(things["soccer ball"])
    assert (ball.outcome, ball.label) == ("none_of_these", "")
    assert identify(np.full((99, 99, 3), 128, np.uint8)).outcome != "found"
    for bad, words in ([], "no picture"), (teapot / 255, "uint8"), ("no.png", "no.png"):
        with pytest.raises(FocalError, match=words):
            identify(bad)
    with pytest.raises(FocalError, match="Did you mean 'prompts'"):
        Identifier(promts=LABELS)


def test_the_command_answers_for_each_picture_or_for_all(focal, things, tmp_path):
    for index, rgb in enumerate((things["banana"], things["banana"][:, ::-1])):
        write_image(tmp_path / f"{index}.png", rgb[60:180, 100:220])
    words = ("identify", tmp_path, "--answer-model", "", "--prompts", *LABELS)
    lines = list(map(json.loads, focal(*words, "--json")[1].splitlines()))
    assert [(each["path"][-5:], each["label"]) for each in lines] == [
        ("0.png", "banana"),
        ("1.png", "banana"),
    ]
    assert focal(*words, "--together")[1].startswith("found: banana (")


def test_examples_are_the_list_for_photos_and_for_bags(focal, things, room, tmp_path):
    for index, step in enumerate((1, -1)):
        write_image(
            tmp_path / f"parts/P-17/{index}.png", things["teapot"][40:200, 80:240][:, ::step]
        )
    flags = ("--examples", tmp_path / "parts", "--answer-model", "")
    identify = Identifier(examples=tmp_path / "parts", answer_model="")
    assert identify(things["teapot"][30:210, 70:250]).label == "P-17"
    assert identify(things["banana"]).outcome == "none_of_these"
    bag = record_the_teapot(tmp_path / "run.mcap", room, 0.2)
    words = ("replay", bag, "--out", tmp_path / "out", "--no-frost", "--target", *TEAPOT_AT)
    assert focal(*words, *flags)[1].startswith("found: P-17")


def test_the_printed_line():
    mug = Answer("mug", 0.9, (1, -0.001, 0.7), (0.1, 0.08, 0.12), (("cup", 0.06),))
    assert str(Result(Outcome.FOUND, "Done.", None, mug, 2, 1.5)) == (
        "found: mug (90%) at (1.00, 0.00, 0.70) m, 10 x 8 x 12 cm; next: cup (6%); "
        "moves: 2, travel: 1.5 m. Done."
    )
    nothing = Answer("", 0.95, no=Outcome.NOTHING_THERE)
    assert str(Result(nothing.no, "", None, nothing)).startswith(
        "nothing_there: no thing in sight (95%); moves"
    )
