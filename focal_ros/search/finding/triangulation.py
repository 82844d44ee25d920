"""Follows things through frames without depth, and places each where its sight lines cross."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from focal_ros.geometry.bearings import Bearing, joined, spread_m
from focal_ros.search.pieces import Piece

_KEPT, _SAME_PLACE_M = 8, 0.15
_GATE, _OTHER_SIZE, _OTHER_COLOUR = 3.0, 2.2, 55
_PLACED_M, _GUESS = 0.1, 3.0
"""A position is reported once it is this certain, although the guesses count this much less."""


class Crossing:
    """The sights of one thing, one from each of the last few places."""

    def __init__(self, piece: Piece) -> None:
        self._bearings: list[Bearing] = []
        self.add(piece)

    def add(self, piece: Piece) -> None:
        """Take in a sight, and move `piece` to the new estimate."""
        new = piece.bearing
        assert new
        kept = [old for old in self._bearings if np.linalg.norm(old.eye - new.eye) > _SAME_PLACE_M]
        self._bearings = [*kept[1 - _KEPT :], new]
        point, self.covariance = joined(self._bearings)
        size_m = piece.size_m * float(np.linalg.norm(point - new.eye)) / new.range_m
        self.piece = piece.around(point, size_m)

    def position(self, confirmed: Sequence[Bearing]) -> np.ndarray | None:
        """Return where the thing is, if that is measured and fits the sights that showed it."""
        others = [each for each in self._bearings if each not in confirmed]
        for bearings in (confirmed, [*confirmed, *others]) if confirmed else ():
            point, covariance = joined(bearings, _GUESS)
            fits = all(each.loosened(_GUESS).misses_by(point) < _GATE for each in bearings)
            if fits and spread_m(covariance) < _PLACED_M:
                return point
        return None


def match(pieces: Sequence[Piece], known: Sequence[tuple[Piece, np.ndarray]]) -> dict[int, int]:
    """Pair a frame's pieces with known ones, each given with its covariance."""
    if not known:
        return {}
    centres, sizes_m = np.array([it.centre for it, _ in known]), [it.size_m for it, _ in known]
    covariances, costs = np.array([each for _, each in known]), np.ones((len(pieces), len(known)))
    outlined = np.array([not it.loose for it, _ in known])
    for row, piece in zip(costs, pieces, strict=True):
        if bearing := piece.bearing:
            # The new guess is trusted less, so that it cannot part a well-placed thing from it.
            total = covariances + np.linalg.inv(bearing.loosened(2).information)
            offsets = centres - bearing.point
            gaps = np.einsum(
                "ni,ni->n", offsets, np.linalg.solve(total, offsets[..., None])[..., 0]
            )
            ahead = (centres - bearing.eye) @ (bearing.point - bearing.eye) / bearing.range_m**2
            ratio = abs(np.log(ahead.clip(1e-3) * piece.size_m / sizes_m)) / np.log(_OTHER_SIZE)
            colours = [piece.colour if it.colour is None else it.colour for it, _ in known]
            unlike = cdist([piece.colour], colours, "chebyshev")[0] / _OTHER_COLOUR
            terms = np.array([np.sqrt(gaps) / _GATE, ratio, unlike])
            row[:] = np.where((terms.max(0) < 1) & outlined, terms.mean(0), 1)
    pairs = zip(*linear_sum_assignment(costs), strict=True)
    return {int(new): int(old) for new, old in pairs if costs[new, old] < 1}
