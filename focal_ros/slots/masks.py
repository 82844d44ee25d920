"""From the slots' masks on patches to a label for each pixel."""

import cv2
import numpy as np
import torch
from torch.nn import functional

from focal_ros.slots.backbone import GRID

_SIDE, _ROUNDS, _REACHES = 112, 2, (1, 3, 6)


def pixel_labels(chances: np.ndarray, rgb: np.ndarray) -> np.ndarray:
    """Take (labels, patches), and return (H, W). Edges move to where the colour changes."""
    (used,) = np.nonzero(chances.max(1) >= min(0.25, chances.max()))
    coarse = torch.tensor(chances[used], dtype=torch.float32).view(1, -1, GRID, GRID)
    fine = functional.interpolate(coarse, (_SIDE, _SIDE), mode="bicubic")[0]
    small = cv2.resize(rgb, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    colours = torch.from_numpy(small).permute(2, 0, 1).float()
    apart = torch.stack([(each - colours).abs().mean(0) for each in _neighbours(colours)])
    weights = (-apart / (2 + 0.3 * apart.mean(0))).softmax(0)
    for _ in range(_ROUNDS):
        total = torch.zeros_like(fine)
        for weight, neighbour in zip(weights, _neighbours(fine), strict=True):
            total.addcmul_(weight, neighbour)
        fine = total
    size = (min(rgb.shape[1], 4 * _SIDE), min(rgb.shape[0], 4 * _SIDE))
    larger = cv2.resize(fine.permute(1, 2, 0).numpy(), size).reshape(size[1], size[0], -1)
    labels = used.astype(np.uint16)[larger.argmax(-1)]
    return cv2.resize(labels, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _neighbours(planes: torch.Tensor) -> list[torch.Tensor]:
    most = max(_REACHES)
    padded = functional.pad(planes, (most,) * 4, "replicate")
    steps = [(y - 1, x - 1) for y, x in np.ndindex(3, 3) if (y, x) != (1, 1)]
    corners = [(most + reach * y, most + reach * x) for reach in _REACHES for y, x in steps]
    return [padded[:, top : top + _SIDE, left : left + _SIDE] for top, left in corners]


def parted(labels: np.ndarray) -> np.ndarray:
    """Give the parts of a mask their own labels where only background lies between them."""
    islands = cv2.connectedComponents(np.asarray(labels > 0, np.uint8), connectivity=4)[1]
    pairs = islands * (int(labels.max()) + 1) + labels
    return np.asarray(np.cumsum(np.bincount(pairs.ravel()) > 0)[pairs] - (not labels.all()))
