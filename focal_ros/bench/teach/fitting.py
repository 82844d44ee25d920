"""Fits the weights that find the foreground, and those that turn matches into chances."""

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from focal_ros.bench.teach.pictures import Specimen
from focal_ros.recognition.foreground import cues as patch_cues
from focal_ros.recognition.foreground import foreground, siblings
from focal_ros.recognition.looks import Looker, close_up
from focal_ros.slots.backbone import GRID

Case = tuple[np.ndarray, int]
"""The cues of each taught label, and which of them is right."""

_SHORT_LISTS, _DRAWS, _RIDGE = (1, 4), 3, 2e-5


def fit_foreground(specimens: list[Specimen], looker: Looker) -> list[np.ndarray]:
    """Return the weights for photos, and for the close-ups that the present ones cut."""
    whole, close = [], []
    for specimen in specimens:
        photos, crops = map(looker.tokens, (specimen.photos, looker.close_ups(specimen.photos)))
        for at, mask in enumerate(specimen.masks):
            photo = photos[0][at], photos[1][at], siblings(photos[0], at)
            cut = close_up(255 * mask.astype(np.uint8), foreground(*photo)) > 200
            whole.append((patch_cues(*photo), mask))
            close.append((patch_cues(crops[0][at], crops[1][at], []), cut))
    return [_logistic(whole), _logistic(close)]


def _logistic(pairs: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    rows = np.vstack([cues for cues, _ in pairs])
    shares = np.ravel([_coarse(mask) for _, mask in pairs])

    def loss(weights: np.ndarray) -> float:
        logits = rows @ weights
        return float(np.mean(np.logaddexp(0, logits) - shares * logits) + 5e-7 * weights @ weights)

    return np.asarray(minimize(loss, np.zeros(rows.shape[1]), tol=1e-8).x)


def _coarse(mask: np.ndarray) -> np.ndarray:
    return cv2.resize(mask.astype(np.float32), (GRID, GRID), interpolation=cv2.INTER_AREA)


def lists(cases: list[Case], random: np.random.Generator) -> list[Case]:
    """Offer each thing to lists of several lengths, half of which lack it: the truth is then -1."""
    offers = []
    for cues, truth in cases:
        for length in (*_SHORT_LISTS, len(cues) - 1) * _DRAWS:
            others = random.permutation(np.delete(np.arange(len(cues)), truth))[:length]
            for rows, right in ((others, -1), ([truth, *others[1:]], 0)):
                offers.append(
                    (np.column_stack([cues[rows, :-1], [np.log(length)] * length]), right)
                )
    return offers


def fit_matches(offers: list[Case]) -> np.ndarray:
    """Return the likeliest weights for `Gallery.chances`."""
    longest = max(len(cues) for cues, _ in offers)
    padded = np.array([np.pad(cues, ((0, longest + 1 - len(cues)), (0, 0))) for cues, _ in offers])
    present, truths = padded[..., 0] > 0, [truth for _, truth in offers]
    present[:, -1] = True  # A row of zeros stands for a thing that was never taught.

    def loss(weights: np.ndarray) -> float:
        logits = np.where(present, padded @ weights, -np.inf)
        surprise = logsumexp(logits, 1) - logits[np.arange(len(logits)), truths]
        return float(surprise.mean() + _RIDGE * weights[1:] @ weights[1:])

    return np.asarray(minimize(loss, np.zeros(padded.shape[2])).x)
