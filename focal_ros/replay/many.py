"""Replays several bags, each into a folder of its own, here or on a Ray cluster."""

import dataclasses
import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from focal_ros import __version__
from focal_ros.batclip.settings import BatclipConfig
from focal_ros.errors import DataError, FocalError, SettingError
from focal_ros.replay.results import Facts, finished, replay
from focal_ros.replay.scoring import FrameScorer
from focal_ros.replay.settings import ReplayConfig
from focal_ros.replay.things import SeenThing
from focal_ros.runtime.cache import digest, file_stamps
from focal_ros.runtime.parallel import spread
from focal_ros.scoring.scorer import ScorerConfig

Configs = tuple[ReplayConfig, ScorerConfig, BatclipConfig]
S = TypeVar("S", ReplayConfig, ScorerConfig, BatclipConfig)

_FILES = (
    *("codebook", "clip_codebook", "trajectory_head"),
    *("prompts_file", "batclip_state", "examples"),
)


@dataclasses.dataclass(frozen=True)
class Job:
    """One bag, and where its results go."""

    bag: Path
    out: Path
    configs: Configs
    remembered: tuple[SeenThing, ...] | None = None
    """What a memory has made of the bag, if one was filled from it."""

    @property
    def inputs(self) -> str:
        """Identifies all that the results depend on."""
        return digest(self.models, file_stamps(str(self.bag)), self.remembered is None)

    @property
    def models(self) -> str:
        """Identifies the settings, and the files that they name."""
        values = {k: v for each in self.configs for k, v in vars(each).items() if k != "threads"}
        named = [values[name] for name in ("pretrained", "answer_pretrained", *_FILES)]
        if values["examples"]:
            named += sorted(map(str, Path(values["examples"]).rglob("*")))
        return digest(__version__, values, [file_stamps(name) for name in named])

    def finished(self) -> Facts | None:
        """Return the summary that an earlier run with the same inputs left, if one did."""
        return finished(self.out, self.inputs)


def plan(bags: Sequence[Path], out: Path, configs: Configs) -> list[Job]:
    """One bag goes to `out` itself. Several go to folders under it that mirror their paths."""
    paths = list(dict.fromkeys(Path(os.path.abspath(bag)) for bag in bags))  # noqa: PTH100
    out = out.absolute()
    anchored = (_anchored(configs[0]), _anchored(configs[1]), _anchored(configs[2]))
    if len(bags) == 1:
        return [Job(paths[0], out, anchored)]
    root = os.path.commonpath([path.parent for path in paths])
    jobs = [Job(path, out / path.relative_to(root), anchored) for path in paths]
    if {job.out.resolve() for job in jobs} & {path.resolve() for path in paths}:
        raise SettingError(f"Results in {out} would change the bags. Choose another --out.")
    return jobs


def replay_all(jobs: Sequence[Job], ray_address: str) -> Iterator[tuple[Job, Facts | FocalError]]:
    """Yield each job as it finishes. A bag that cannot be read does not stop the others."""
    if not ray_address:
        yield from ((job, _replay(job)) for job in jobs)
        return
    gpu = any(job.configs[1].device == "cuda" for job in jobs)
    for index, result in spread(_on_one_core, jobs, ray_address, gpu):
        yield jobs[index], result


def _anchored(config: S) -> S:
    """A worker on a cluster has a working directory of its own."""
    files = {name: file for name in _FILES if (file := getattr(config, name, ""))}
    whole = {name: str(Path(file).expanduser().absolute()) for name, file in files.items()}
    return dataclasses.replace(config, **whole)  # type: ignore[arg-type]


def _on_one_core(job: Job) -> Facts | FocalError:
    config, scorer, batclip = job.configs
    single = dataclasses.replace(scorer, threads=scorer.threads or 1)
    return _replay(dataclasses.replace(job, configs=(config, single, batclip)))


def _replay(job: Job) -> Facts | FocalError:
    # What BATCLIP learns from one bag must not reach the next.
    load = functools.partial(_load.__wrapped__ if job.configs[2].wanted else _load, job.configs)
    try:
        known = job.inputs, job.remembered or ()
        return replay(job.bag, job.out, job.configs[0], lambda: load(job.models), *known)
    except DataError as error:
        return error


@functools.lru_cache(1)
def _load(configs: Configs, _key: str) -> FrameScorer:
    return FrameScorer(*configs)
