"""A repaired frame, and the way back from it to the original."""

import dataclasses
import functools
from collections.abc import Sequence

import cv2
import numpy as np
from scipy import linalg

from focal_ros.canonical.family import Family
from focal_ros.errors import DataError
from focal_ros.geometry.camera import Pinhole

Step = tuple[Family, np.ndarray]


@dataclasses.dataclass(frozen=True, eq=False)
class Repaired:
    """`image` is made when it is first asked for."""

    original: np.ndarray
    steps: Sequence[Step]
    energy: float
    """Of the last family's choice; NaN if nothing was rated."""

    evaluations: int
    """How many pictures went through the encoder."""

    @property
    def changed(self) -> bool:
        """Whether the frame needed any repair."""
        return any(self.values.values())

    @functools.cached_property
    def values(self) -> dict[str, float]:
        """Each parameter by name. `rotation_deg` is the counter-clockwise turn, from 0 to 360."""
        total: dict[str, float] = {}
        for family, values in self.steps:
            for name, value in zip(family.names, values.tolist(), strict=True):
                total[name] = total.get(name, 0.0) + value
        return {name: v % 360 if name == "rotation_deg" else v + 0.0 for name, v in total.items()}

    @functools.cached_property
    def image(self) -> np.ndarray:
        """The repaired frame, at full size."""
        return self._applied[0]

    @property
    def to_original(self) -> np.ndarray:
        """The 3x3 matrix from pixels of `image` to pixels of the original."""
        if (matrix := self._applied[1]) is None:
            raise DataError("The repair is a new viewpoint, so its pixels do not map back.")
        return matrix

    def boxes_to_original(self, boxes: np.ndarray) -> np.ndarray:
        """Map (N, 4) of left, top, right and bottom edges to the boxes that enclose them."""
        corners = np.reshape(boxes, (-1, 4))[:, [[0, 1], [2, 1], [2, 3], [0, 3]]] - 0.5
        moved = corners @ self.to_original[:2, :2].T + self.to_original[:2, 2] + 0.5
        size = self.original.shape[1::-1]
        return np.hstack([moved.min(1).clip(0, size), moved.max(1).clip(0, size)])

    def mask_to_original(self, mask: np.ndarray) -> np.ndarray:
        """Map a mask or label image the size of `image`. What the repair cut off becomes zero."""
        if mask.shape[:2] != self.image.shape[:2]:
            raise DataError(
                f"The mask is {mask.shape[:2]}, but the repaired image is {self.image.shape[:2]}."
            )
        index = np.arange(1, mask.shape[0] * mask.shape[1] + 1, dtype=np.int32).reshape(
            mask.shape[:2]
        )
        size = self.original.shape[1::-1]
        source = cv2.warpAffine(index, self.to_original[:2], size, flags=cv2.INTER_NEAREST)
        flat = mask.reshape(-1, *mask.shape[2:])
        return np.asarray(np.concatenate([np.zeros_like(flat[:1]), flat])[source.astype(int)])

    def camera(self, original: Pinhole) -> tuple[Pinhole, np.ndarray]:
        """Return the camera of `image`, and the rotation from the original optical frame."""
        K, R = linalg.rq(np.linalg.solve(self.to_original, original.matrix))
        signs = np.sign(np.diag(K))
        (fx, _, cx), (_, fy, cy), _ = (K * signs).tolist()
        return Pinhole(self.image.shape[1], self.image.shape[0], fx, fy, cx, cy), signs[:, None] * R

    @functools.cached_property
    def _applied(self) -> tuple[np.ndarray, np.ndarray | None]:
        image, matrix = self.original, np.eye(3)
        known = True
        for family, values in self.steps:
            if values.any():
                step = family.to_original(values, *image.shape[1::-1])
                known = known and step is not None
                matrix = matrix if step is None else matrix @ step
                image = family.apply(image, values)
        return image, matrix if known else None
