"""Finds one family's best values. Each search starts from the values that the chain holds."""

import numpy as np
from scipy.special import softmax

from focal_ros.canonical.bayes import most_promising
from focal_ros.canonical.candidates import Candidates, Ratings
from focal_ros.canonical.fitted import Head, harmonics
from focal_ros.canonical.light import Colour, Contrast
from focal_ros.canonical.warps import Rotation

Found = tuple[np.ndarray, float]
"""Values, and their energy."""

_SURE = 0.93
_STAYING_NATS = 2.0
"""A camera is mostly as it was, and mostly upright to begin with."""

_NEAR_DEG = 12.0
"""A free angle is known no better than this, so a smaller turn is not made."""

_CLEARLY_LOWER = 0.003
_LENGTH, _DRAWS = 0.3, 512
_PUBLISHED = {Colour: (3, 6, 20), Contrast: (3, 4, 5)}
"""The paper's steps of the grid, random points and Bayesian steps."""


def search(candidates: Candidates, stage: int, check: bool) -> Found:
    """Use the family's fitted head if it has one, and otherwise its seeds."""
    family, fitted = candidates.families[stage], candidates.energies.fitted
    if not (head := fitted and fitted.head_for(family)):
        return _seeded(candidates, stage, check)
    if isinstance(family, Rotation):
        return _turned(candidates, stage, check)
    return _corrected(candidates, stage, check, head)


def holds(candidates: Candidates, stage: int) -> bool | None:
    """Tell from one look whether the present values still fit; None if one look cannot tell."""
    family, fitted = candidates.families[stage], candidates.energies.fitted
    if not (head := fitted and fitted.head_for(family)):
        return None
    ratings = candidates.rate(stage, candidates.values[stage][None])
    if isinstance(family, Rotation):
        angles = _angles(family, ratings.values[0, 0])
        odds = _turn_odds(ratings, angles, _STAYING_NATS)
        return bool(_apart(angles[odds.argmax()], ratings.values[0, 0]) < _NEAR_DEG)
    return bool(abs(ratings.readings).max() < head.tolerance)


def published(candidates: Candidates, stage: int) -> Found:
    """Search as the paper does: a grid, random points, and then Bayesian optimisation."""
    family, random = candidates.families[stage], np.random.default_rng(0)
    if type(family) in _PUBLISHED:
        steps, draws, guided = _PUBLISHED[type(family)]
        first = np.vstack([family.grid(steps), _draw(candidates, stage, draws, random)])
    else:
        seeds, guided = family.published_seeds(candidates.before(stage)), 0
        first = np.vstack([family.identity, seeds[seeds.any(1)]])
    ratings = _refined(candidates, stage, candidates.rate(stage, first), guided, random)
    return ratings.values[ratings.energy.argmin()], float(ratings.energy.min())


def _seeded(candidates: Candidates, stage: int, check: bool) -> Found:
    family, start = candidates.families[stage], candidates.values[stage]
    seeds = family.seeds(candidates.before(stage))
    if not len(seeds):
        return family.identity, np.nan
    ratings = candidates.rate(stage, np.vstack([start, family.identity, seeds]))
    ratings = _refined(candidates, stage, ratings, family.refinements, np.random.default_rng(0))
    best = int(
        (ratings.energy - check * _CLEARLY_LOWER * (ratings.values == start).all(1)).argmin()
    )
    return ratings.values[best], float(ratings.energy[best])


def _refined(
    candidates: Candidates, stage: int, ratings: Ratings, steps: int, random: np.random.Generator
) -> Ratings:
    low, high = np.transpose(candidates.families[stage].limits)
    for _ in range(steps):
        tried, drawn = ratings.values, _draw(candidates, stage, _DRAWS, random)
        unit = [(each - low) / (high - low) for each in (tried, drawn)]
        chosen = low + (high - low) * most_promising(unit[0], ratings.energy, unit[1], _LENGTH)
        ratings += candidates.rate(stage, chosen[None])
    return ratings


def _draw(
    candidates: Candidates, stage: int, count: int, random: np.random.Generator
) -> np.ndarray:
    family = candidates.families[stage]
    low, high = np.transpose(family.limits)
    return family.within_limits(random.uniform(low, high, (count, len(low))))


def _corrected(candidates: Candidates, stage: int, check: bool, head: Head) -> Found:
    """Try the head's correction and the classical one, and trim the better by the head again."""
    family, start = candidates.families[stage], candidates.values[stage]
    ratings = candidates.rate(stage, start[None])
    if check and abs(ratings.readings).max() < head.tolerance:
        return start, float(ratings.energy[0])
    guesses = np.array([start + ratings.readings[0], family.seeds(candidates.before(stage))[0]])
    ratings += candidates.rate(stage, family.within_limits(guesses))
    nats = ((2 * ratings.readings / head.tolerance) ** 2).sum(1) / 2
    energy = ratings.energy + candidates.energies.fitted_weight * nats
    best = int(energy.argmin())
    # A sunset or a dark room reads as slightly wrong, so CLIP must agree to a slight change.
    slight = check and abs(ratings.readings[0]).max() < 2 * head.tolerance
    if slight and ratings.energy[best] > ratings.energy[0] - _CLEARLY_LOWER:
        return start, float(ratings.energy[0])
    values = family.within_limits(ratings.values[best] + bool(best) * ratings.readings[best])
    return values * (abs(values).max() > check * head.tolerance), float(energy[best])


def _turned(candidates: Candidates, stage: int, check: bool) -> Found:
    """Every view votes on every angle. Look next at the likeliest, until one is sure."""
    family, start = candidates.families[stage], candidates.values[stage][0]
    assert isinstance(family, Rotation)
    angles, weight = _angles(family, start), candidates.energies.fitted_weight
    views = (start + family.seeds(np.empty(0))) % 360
    # Another energy can rate only the angles that it is shown.
    hurry = check and not candidates.energies.others
    ratings = candidates.rate(stage, views[:1] if hurry else views)
    nearest = _apart(angles[:, None], views[:, 0]).argmin(1)
    while True:
        odds = _turn_odds(ratings, angles, check * _STAYING_NATS)
        chances = np.bincount(nearest, softmax(odds), len(views))
        seen = np.isin(views[:, 0], ratings.values)
        if seen.all() or (chances * seen).max() > _SURE:
            break
        ratings += candidates.rate(stage, views[[np.where(seen, -1, chances).argmax()]])
    rows = _apart(angles[:, None], ratings.values[:, 0]).argmin(1)
    energy = np.where(
        seen[nearest], ratings.energy[rows] - weight * np.log(softmax(odds) + 1e-30), np.inf
    )
    angle = angles[energy.argmin()]
    if not family.steps:
        angle = _polished(candidates, stage, ratings, angle, start if check else np.nan)
    return family.within_limits(np.array([angle])), float(energy.min())


def _polished(
    candidates: Candidates, stage: int, ratings: Ratings, angle: float, start: float
) -> float:
    """Look closely around a free angle."""
    if len(ratings.values) == 1 and _apart(angle, start) < _NEAR_DEG:
        return start
    ratings += candidates.rate(stage, angle + np.array([[-12.0], [0], [12], [90]]))
    close = angle + np.arange(-15.0, 16)
    angle = close[_turn_odds(ratings, close, 0).argmax()]
    if _apart(angle, 0) < _NEAR_DEG / 2 and np.isfinite(start):
        return 0.0
    return float(angle)


def _angles(family: Rotation, start: float) -> np.ndarray:
    return start + np.linspace(0, 360, family.steps or 120, endpoint=False)


def _turn_odds(ratings: Ratings, angles: np.ndarray, staying_nats: float) -> np.ndarray:
    """Return the log odds of each angle. The first view is the start."""
    votes = np.einsum("vh,vah->a", ratings.readings, harmonics(angles - ratings.values))
    staying = _apart(angles, ratings.values[0, 0]) < _NEAR_DEG / 2
    return np.asarray(votes / np.sqrt(len(ratings.values)) + staying_nats * staying)


def _apart(a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
    return np.asarray(abs((np.subtract(a, b) + 180) % 360 - 180))
