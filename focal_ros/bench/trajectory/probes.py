"""The paper's evaluations of frozen features, (objects, poses, width), and retrieval."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from focal_ros.bench.trajectory.sets import SEEN, TRAIN, UNSEEN, ViewSet
from focal_ros.runtime.precision import reduced_precision
from focal_ros.runtime.training import one_cycle

_NEIGHBOURS, _TEMPERATURE, _NEAR_DEG = 20, 0.07, 30
_STEPS, _BATCH = 500, 256
_TURNS, _LEVEL_DEG = 8, 12


def evaluate(
    views: ViewSet, features: np.ndarray, seed: int, steps: int = _STEPS
) -> dict[str, float]:
    """Fit on the training objects' known poses. `_unseen` metrics are of other categories."""
    raw, known = torch.from_numpy(features).float(), views.known
    centred = raw - raw[views.roles == TRAIN][:, known].mean((0, 1))
    scaled = centred / centred[views.roles == TRAIN].std()
    train, seen, unseen = (scaled[views.roles == role] for role in (TRAIN, SEEN, UNSEEN))
    torch.manual_seed(seed)
    row = {"semantic": _semantic(views, train[:, known], seen)}
    relative = _Relative(views, train, steps)
    for name, tested, poses in (
        ("", seen, known),
        ("_unseen", unseen, known),
        ("_new_poses", seen, ~known),
    ):
        row[f"absolute_pose{name}"] = _absolute(views, train[:, known], tested, poses)
        row[f"relative_pose{name}"] = relative.accuracy(tested, poses)
    nearest = _cosines(seen, train[:, known]).argmax(1).numpy()
    right = views.categories[views.roles == TRAIN][nearest // known.sum()] == _categories(
        views, SEEN, len(known)
    )
    near = _near(views)[
        np.tile(np.arange(len(known)), len(seen)), np.nonzero(known)[0][nearest % known.sum()]
    ]
    return {**row, "retrieval_appearance": right.mean(), "retrieval_both": (right & near).mean()}


def _categories(views: ViewSet, role: int, poses: int) -> np.ndarray:
    return np.repeat(views.categories[views.roles == role], poses)


def _cosines(a: Tensor, b: Tensor) -> Tensor:
    return functional.normalize(a.flatten(0, 1)) @ functional.normalize(b.flatten(0, 1)).T


def _near(views: ViewSet) -> np.ndarray:
    return np.asarray(views.directions @ views.directions.T > np.cos(np.radians(_NEAR_DEG)))


def _semantic(views: ViewSet, train: Tensor, tested: Tensor) -> float:
    """A linear classifier, by ridge regression."""
    labels = functional.one_hot(torch.from_numpy(_categories(views, TRAIN, train.shape[1]))).float()
    x = train.flatten(0, 1)
    ridge = x.T @ x + 0.1 * len(x) * torch.eye(x.shape[1])
    scores = tested.flatten(0, 1) @ torch.linalg.solve(ridge, x.T @ labels) + labels.mean(0)
    return float((scores.argmax(1).numpy() == _categories(views, SEEN, tested.shape[1])).mean())


def _absolute(views: ViewSet, train: Tensor, tested: Tensor, poses: np.ndarray) -> float:
    """Weighted nearest neighbours name a known pose, which must be within `_NEAR_DEG`."""
    cosines, nearest = _cosines(tested[:, poses], train).topk(min(_NEIGHBOURS, train.shape[1]))
    votes = torch.zeros(len(cosines), train.shape[1])
    votes.scatter_add_(1, nearest % train.shape[1], (cosines / _TEMPERATURE).exp())
    truth = np.tile(np.nonzero(poses)[0], len(tested))
    guess = np.nonzero(views.known)[0][votes.argmax(1)]
    return float(_near(views)[truth, guess].mean())


class _Relative:
    """Two views of one object give one of eight turns, and up, level or down: 24 classes."""

    def __init__(self, views: ViewSet, train: Tensor, steps: int) -> None:
        polar, azimuth = np.moveaxis(views.poses[None] - views.poses[:, None], -1, 0)
        turn = np.floor(azimuth / (360 / _TURNS) + 0.26).astype(int) % _TURNS
        self._classes = torch.from_numpy(
            3 * turn + 1 + (polar > _LEVEL_DEG) - (polar < -_LEVEL_DEG)
        )
        self._known, width = views.known, train.shape[-1]
        self._probe = nn.Sequential(
            nn.Linear(2 * width, 512),
            nn.ReLU(),
            nn.Linear(512, 512),
            nn.ReLU(),
            nn.Linear(512, 3 * _TURNS),
        )
        known = torch.from_numpy(np.nonzero(views.known)[0])

        def loss() -> Tensor:
            objects = torch.randint(len(train), (_BATCH,))
            a, b = known[torch.randint(len(known), (2, _BATCH))]
            logits = self._logits(train[objects, a], train[objects, b])
            return functional.cross_entropy(logits, self._classes[a, b])

        losses = (loss() for _ in range(steps))
        one_cycle(list(self._probe.parameters()), losses, steps, 2e-3, decay=0.1)

    @torch.no_grad()
    def accuracy(self, tested: Tensor, poses: np.ndarray) -> float:
        """Take every third pair of one of `poses` with another, known one."""
        a, b = np.argwhere(poses[:, None] & self._known & ~np.eye(len(poses), dtype=bool))[::3].T
        hits = [self._logits(each[a], each[b]).argmax(1) == self._classes[a, b] for each in tested]
        return float(torch.cat(hits).float().mean())

    def _logits(self, a: Tensor, b: Tensor) -> Tensor:
        with reduced_precision("cpu"):
            return self._probe(torch.cat([a, b], -1)).float()
