"""Writes `report.html`. Its text is laid out here; its scripts draw the timeline and the map."""

import collections
import shlex
from collections.abc import Mapping, Sequence

import numpy as np

from focal_ros.corruption_names import CLEAN
from focal_ros.replay.album import Album
from focal_ros.replay.colours import colours_for
from focal_ros.replay.pictures import jpeg
from focal_ros.replay.problems import Problem
from focal_ros.replay.standing import Standing
from focal_ros.replay.summary import Findings, Summary
from focal_ros.replay.templates import as_base64, fill
from focal_ros.replay.things import Things
from focal_ros.replay.timeline import UNDECODABLE, UNJUDGED, Rows
from focal_ros.replay.travel import STILL_M
from focal_ros.search.types import Verdict

_SCRIPTS = ("run.js", "drawing.js", "timeline.js", "map.js", "frame.js", "report.js")
_MOST_PROBLEMS, _MOST_THINGS = 100, 200
_ALL_PICTURES_BYTES = 5_000_000
_SEEN_IN_FRAMES = ("fault", "degraded")


def render(
    summary: Summary,
    findings: Findings,
    seen: Things,
    facts: Mapping[str, object],
    of_target: Verdict | None,
) -> str:
    """Return the page. `facts` is the content of `summary.json`."""
    recording, rows, album = findings.recording, findings.rows, summary.album
    index_of = np.argsort(rows.number).tolist()
    counts = _counts(rows.diagnosis, rows.diagnoses)
    colours = colours_for(counts)
    best, worst = album.best_and_worst()
    keyframes = album.some_keyframes()
    galleries = {
        "Best frames": best,
        "Worst frames": worst,
        f"Keyframes ({len(keyframes)} of {summary.keyframes})": keyframes,
    }
    listed = [(it, _pictured(it, rows, album)) for it in findings.problems[:_MOST_PROBLEMS]]
    things, guesses = seen.in_order()[:_MOST_THINGS], seen.guesses()
    times_s = [each.time_s - recording.start_s for each in (*things, *guesses)]
    wanted = [at for _, at in listed if at is not None]
    wanted += (
        np.searchsorted(rows.offset_s, np.subtract(times_s, 1e-5)).clip(max=len(rows) - 1).tolist()
    )
    pictures = _pictures(album, [*album.evenly(), *rows.number[wanted].tolist()])
    pictures |= {it.row: jpeg(it.rgb) for stills in galleries.values() for it in stills}
    markers = [
        {"number": number, "position": each.position, "offset": times_s[number - 1]}
        for number, each in enumerate(things, 1)
        if each.position and each.world_frame == recording.world_frame
    ]
    data = {
        "start": recording.start_s,
        "span": findings.coverage.run,
        "period": findings.coverage.period_s,
        "silences": findings.coverage.silences,
        "gaps": findings.gaps,
        "problems": [
            {**each.summary(), "title": str(each), **_key(each, colours)}
            for each in findings.problems
        ],
        "diagnoses": [{"name": _shown(it), "colour": colours[it]} for it in rows.diagnoses],
        "labels": rows.labels,
        "columns": _columns(rows),
        "pictures": {index_of[row]: as_base64(each) for row, each in pictures.items()},
        "markers": markers,
    }
    return fill(
        "report.html",
        _SCRIPTS,
        facts=facts,
        data=data,
        recording=recording,
        quoted_bag=shlex.quote(str(facts["bag"])),
        rows=rows,
        standing=Standing.of(facts),
        listed=[(each, at, _key(each, colours).get("colour")) for each, at in listed],
        unlisted=_unlisted(rows, findings.problems),
        judged=UNJUDGED not in counts,
        legend=[(_shown(name), colours[name], count) for name, count in counts.items()],
        things=things,
        guesses=guesses,
        of_target=of_target,
        answers=summary.answers,
        travel=summary.travel.describe(recording.tracked, recording.world_frame),
        has_map=summary.travel.extent_m >= STILL_M or bool(markers),
        galleries={name: [index_of[it.row] for it in each] for name, each in galleries.items()},
        labels=_counts(rows.label[rows.label > 0], rows.labels),
    )


def _counts(indices: np.ndarray, names: Sequence[str]) -> dict[str, int]:
    """Count by name, commonest first."""
    return {names[at]: count for at, count in collections.Counter(indices.tolist()).most_common()}


def _shown(diagnosis: str) -> str:
    return diagnosis.replace("_", " ") or "no fault"


def _key(problem: Problem, colours: Mapping[str, str]) -> dict[str, str]:
    """Return the entry of the legend that stands for a problem with the picture."""
    names = [UNDECODABLE] if problem.kind == "undecodable" else problem.names
    return {"name": _shown(names[0]), "colour": colours[names[0]]} if names else {}


def _pictured(problem: Problem, rows: Rows, album: Album) -> int | None:
    """Return the first frame that shows a problem and has a picture."""
    if problem.kind not in _SEEN_IN_FRAMES:
        return None
    first, end = np.searchsorted(rows.offset_s, [problem.start_s, problem.end_s - 1e-6])
    showing = first + np.flatnonzero(rows.diagnosed(*problem.names)[first:end])
    return next((at for at in showing.tolist() if rows.number[at] in album.jpegs), None)


def _pictures(album: Album, rows: Sequence[int]) -> dict[int, bytes]:
    """Return those of some rows or, if that keeps the page small, all that there are."""
    if sum(map(len, album.jpegs.values())) < _ALL_PICTURES_BYTES:
        return dict(album.jpegs)
    return {row: album.jpegs[row] for row in rows if row in album.jpegs}


def _unlisted(rows: Rows, problems: Sequence[Problem]) -> int:
    """Count the degraded frames that are too few in a row to be a problem."""
    bad = int((~rows.diagnosed(CLEAN, UNJUDGED)).sum())
    return bad - sum(it.frames for it in problems if it.kind in (*_SEEN_IN_FRAMES, "undecodable"))


def _columns(rows: Rows) -> dict[str, dict[str, object]]:
    """Give each column as steps between whole numbers, which are short. None is no value."""
    columns = {
        "offset": (rows.offset_s, 1e6),
        "stamp": (rows.stamp_s, 1e6),
        "energy": (rows.energy, 1e4),
        "probability": (rows.probability, 100),
        "diagnosis": (rows.diagnosis, 1),
        "label": (rows.label, 1),
        **{axis: (values, 1e3) for axis, values in zip("xyz", rows.position.T, strict=True)},
    }
    packed: dict[str, dict[str, object]] = {}
    for name, (values, scale) in columns.items():
        known, steps = np.isfinite(values), np.full(len(values), None)
        steps[known] = np.diff(np.rint(values[known] * scale).astype(np.int64), prepend=0)
        packed[name] = {"scale": scale, "steps": steps.tolist()}
    return packed
