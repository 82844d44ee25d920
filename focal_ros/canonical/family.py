"""The interface of a transform family."""

import abc

import numpy as np


class Family(abc.ABC):
    """Transforms with a few continuous parameters. All zeros must leave a frame as it is.

    A family of your own needs only `names`, `limits` and `apply`.
    """

    names: tuple[str, ...]
    """Of the parameters."""

    limits: tuple[tuple[float, float], ...]
    """The least and greatest value of each."""

    refinements: int = 4
    """Steps of Bayesian optimisation after the seeds."""

    detail: int = 1
    """How many times the encoder's resolution its candidates need."""

    @abc.abstractmethod
    def apply(self, rgb: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Transform RGB `uint8` (H, W, 3) of any size."""

    def to_original(self, values: np.ndarray, width: int, height: int) -> np.ndarray | None:
        """Return the 3x3 matrix from transformed pixels to the frame's; None if there is none."""
        return np.eye(3)

    def seeds(self, rgb: np.ndarray) -> np.ndarray:
        """Return the values to try first, (N, parameters). None at all passes the frame."""
        return self.grid(3)

    def published_seeds(self, rgb: np.ndarray) -> np.ndarray:
        """Return what the published preset tries."""
        return self.seeds(rgb)

    def cues(self, rgb: np.ndarray) -> np.ndarray:
        """Return classical measurements that a fitted energy reads beside the embedding."""
        return np.empty(0)

    @property
    def identity(self) -> np.ndarray:
        """The values that change nothing."""
        return np.zeros(len(self.names))

    def grid(self, steps: int) -> np.ndarray:
        """Return `steps` even values of each parameter, in all combinations."""
        axes = np.meshgrid(*(np.linspace(*limits, steps) for limits in self.limits))
        return np.stack(axes, -1).reshape(-1, len(self.names))

    def within_limits(self, values: np.ndarray) -> np.ndarray:
        """Clip values, (..., parameters)."""
        return np.asarray(np.clip(values, *np.transpose(self.limits)))
