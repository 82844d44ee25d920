"""Spreads independent jobs over this machine's cores, or over a Ray cluster."""

import contextlib
import dataclasses
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import TypeVar

from focal_ros.errors import FocalError, SettingError
from focal_ros.runtime.device import KEEP_TORCH, cores
from focal_ros.settings import Settings

T = TypeVar("T")
R = TypeVar("R")
_RETRIES = 3


@dataclasses.dataclass(frozen=True)
class ClusterConfig(Settings):
    """Where many jobs run."""

    ray_address: str = ""
    """A running Ray cluster, as HOST:PORT or `auto`. By default the work stays on this machine."""


def spread(
    function: Callable[[T], R], items: Sequence[T], ray_address: str = "", gpu: bool = False
) -> Iterator[tuple[int, R]]:
    """Yield each item's index and result, as they finish. A job gets one core.

    On Ray, whatever is printed meanwhile goes to standard error.
    """
    if not items:
        return
    if ray_address:
        yield from _on_ray(function, items, ray_address, gpu)
        return
    import joblib

    jobs = (joblib.delayed(_numbered)(function, *pair) for pair in enumerate(items))
    yield from joblib.Parallel(min(cores(), len(items)), return_as="generator_unordered")(jobs)


def _numbered(function: Callable[[T], R], index: int, item: T) -> tuple[int, R]:
    return index, function(item)


def _on_ray(
    function: Callable[[T], R], items: Sequence[T], address: str, gpu: bool
) -> Iterator[tuple[int, R]]:
    with _connected(address) as ray:
        if gpu and not ray.cluster_resources().get("GPU"):
            raise SettingError(f"The Ray cluster at {address} has no GPU. Leave device out.")
        # A job whose worker dies is run again elsewhere.
        job = ray.remote(num_cpus=1, num_gpus=int(gpu), max_retries=_RETRIES)(_numbered)
        pending = [job.remote(function, *pair) for pair in enumerate(items)]
        while pending:
            (done,), pending = ray.wait(pending)
            try:
                yield ray.get(done)
            except ray.exceptions.RayError as error:
                cause = getattr(error, "cause", error)
                if isinstance(cause, (FocalError, OSError)):
                    raise cause from None
                raise FocalError(
                    f"A job failed on Ray: {cause!r:.300}. Every worker needs this version of "
                    "focal_ros. Add --resume to keep the finished jobs."
                ) from None


@contextlib.contextmanager
def _connected(address: str) -> Iterator[ModuleType]:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError:
        raise SettingError(
            f"ray_address needs Ray. Install the extra: focal_ros[ray]. {KEEP_TORCH}"
        ) from None
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise SettingError(f"Cannot join a Ray cluster at {address}: {error!s:.300}") from None
    try:
        with contextlib.redirect_stdout(sys.stderr):  # Ray prints its warnings.
            yield ray
    finally:
        ray.shutdown()
