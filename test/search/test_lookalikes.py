import dataclasses

import numpy as np
import pytest

from focal_ros.bench.teach.cartons import carton, on_a_table
from focal_ros.bench.teach.lookalikes import identify
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at
from focal_ros.geometry.robot import Stance
from focal_ros.recognition.instances import Gallery, Lesson
from focal_ros.recognition.namer import Naming
from focal_ros.recognition.taught import Taught
from focal_ros.search.lookalikes import tie_break
from focal_ros.search.space import directions
from focal_ros.search.types import Outcome, View
from focal_ros.splats.render import make_renderer

SHAPES = {
    name: carton([face, 1, 2, 3], np.array([0.95, 0.9, 0.7]))
    for name, face in zip("AB", (0, 4), strict=True)
}


@pytest.fixture(scope="module")
def learner(models):
    return dataclasses.replace(models, taught=Taught())


@pytest.fixture(scope="module")
def lessons(learner):
    """A, B, and A again under the name B; each turned differently."""

    def lesson(label, shape, yaw_deg):
        world, sides = on_a_table(SHAPES[shape], yaw_deg, 0), np.radians(np.arange(0, 360, 45))
        eyes = world.target + 0.85 * directions(sides, -np.radians(20))
        poses = np.array([look_at(eye, world.target) for eye in eyes])
        crops = make_renderer(world.parts).render(poses, Pinhole.centred(170, 170, 480)).rgb
        return Lesson(label, learner.taught.looker.at_crops(crops), sides)

    return lesson("A", "A", 0), lesson("B", "B", 100), lesson("B", "A", 200)


def test_the_robot_goes_to_the_face_that_differs(learner, lessons):
    world = on_a_table(SHAPES["B"], 40, 40 + 150)
    result = identify(learner, world, lessons[:2], "ours")
    assert (result.outcome, result.answer.label) == (Outcome.FOUND, "B") and result.moves <= 3


def test_shared_sides_claim_neither(lessons):
    a, b, copy = lessons
    # The copy's own face points at 200 degrees.
    for pair, looks in (((a, b), [copy.looks[at] for at in (7, 0, 1, 2)]), ((a, copy), b.looks)):
        gallery, views = Gallery(pair), (looks, np.zeros(len(looks)))
        chances = gallery.among_twins(gallery.chances(*views), *views)
        assert chances.max() < 0.6 < chances.sum()


def test_three_photos_each_do_not_make_a_shared_side_telling(lessons):
    a, _, copy = lessons
    gallery = Gallery((Lesson("A", a.looks[::3]), Lesson("B", copy.looks[1::3])))
    for look in lessons[1].looks[4:]:
        views = [look], np.zeros(1)
        assert gallery.among_twins(gallery.chances(*views), *views).max() < 0.6


def test_the_telling_side_follows_how_the_thing_is_turned(lessons):
    a, b, copy = lessons
    sides = np.radians(np.arange(0, 360, 10))
    telling = Gallery((a, b)).telling_sides(("A", "B"), copy.looks[:2], copy.azimuths[:2], sides)
    assert abs(np.degrees(sides[telling.argmax()]) - 200) <= 40


def test_tied_words_send_the_robot_to_new_sides(models):
    eyes, target = directions(np.radians([0, 30, 180]), 0), np.zeros(3)
    stance = Stance.floating(look_at(eyes[0], target))
    seen = [View(None, 0, None, 0, stamp_s=0, stance=stance, box=(0, 0, 0), gaze=target)]

    def worth(first, second):
        naming = Naming("mug", first, runners_up=(("cup", second),))
        return tie_break(naming, models.namer.reader, seen, eyes, target)

    assert worth(0.5, 0.4)[0] == 0 < worth(0.5, 0.4)[1] < worth(0.5, 0.4)[2]
    assert worth(0.8, 0.1) is None and worth(0.2, 0.2) is None
