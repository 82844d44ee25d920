"""Teaches a set of objects by three pictures each, and names them from other views."""

import numpy as np

from focal_ros.bench.common import Tally
from focal_ros.bench.teach.fitting import Case
from focal_ros.bench.teach.pictures import Specimen
from focal_ros.recognition.instances import Gallery, Lesson
from focal_ros.recognition.looks import Looker
from focal_ros.recognition.steering import Score
from focal_ros.search.settings import SearchConfig

_FOUND = SearchConfig().unsure_confidence
_CLEAR = 4.0
"""A view counts as clear if its log weight is this near the best of its encounter."""

_SHORT_LIST = 3


def lessons(specimens: list[Specimen], looker: Looker) -> list[Lesson]:
    """Teach each object under its number."""
    return [Lesson(str(at), looker.at_photos(each.photos)) for at, each in enumerate(specimens)]


def clear_views(views: list[Score]) -> list[Score]:
    """Leave out the views in which the object is hidden."""
    best = max(view.log_weight for view in views)
    return [view for view in views if view.log_weight > best - _CLEAR]


def cases(taught: list[Lesson], met: list[list[list[Score]]], looker: Looker) -> list[Case]:
    """Return the cues of each object's encounters, from all their views and from the best alone."""
    gallery = Gallery(tuple(taught))
    return [
        (gallery.cues(looker.at_scores(views), _log_weights(views)), truth)
        for truth, encounters in enumerate(met)
        for each in encounters
        for views in (each, [max(each, key=lambda view: view.log_weight)])
    ]


def measure(specimens: list[Specimen], looker: Looker) -> Tally:
    """Tally each object's mean, for us and for nearest neighbour on DINOv2's class token.

    To be offered as untaught, an object is left out of the list.
    """
    taught, tally, random = lessons(specimens, looker), Tally(), np.random.default_rng(0)
    nearest = {
        "nearest": np.array([looker.tokens(each.photos)[1] for each in specimens]),
        "nearest_close_up": np.array([[look.whole for look in each.looks] for each in taught]),
    }
    for truth, specimen in enumerate(specimens):
        own, others, rows = taught[truth], taught[:truth] + taught[truth + 1 :], Tally()
        for views in specimen.encounters:
            singly = [[view] for view in clear_views(views)]
            few = [others[at] for at in random.permutation(len(others))[:_SHORT_LIST]]
            for name, rivals, groups in (
                ("ours", others, [views]),
                ("ours_one_view", others, singly),
                ("ours_short_list", few, [views]),
            ):
                for group in groups:
                    chances = _chances([own, *rivals], group, looker)
                    accepted = _chances(rivals, group, looker).max() >= _FOUND
                    rows.add(name, error=chances.argmax() != 0, named=chances[0] >= _FOUND)
                    rows.add(name, untaught_accepted=accepted)
            wholes = np.array([look.whole for look in looker.at_scores(clear_views(views))])
            for name, photos in nearest.items():
                alike = np.einsum("vc,lpc->vlp", wholes, photos).max(2)
                rows.add(name, error=alike.mean(0).argmax() != truth)
                rows.add(f"{name}_one_view", error=alike.argmax(1) != truth)
        for name, row in rows.rows.items():
            tally.add(name, **{metric: np.mean(values) for metric, values in row.items()})
    return tally


def _chances(taught: list[Lesson], views: list[Score], looker: Looker) -> np.ndarray:
    gallery, seen = Gallery(tuple(taught)), (looker.at_scores(views), _log_weights(views))
    return gallery.among_twins(gallery.chances(*seen), *seen)


def _log_weights(views: list[Score]) -> np.ndarray:
    return np.array([view.log_weight for view in views])
