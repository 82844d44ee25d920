"""Replays one bag into a folder of results."""

import contextlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from focal_ros.errors import DataError, SettingError
from focal_ros.files import check_outputs, output, write_json
from focal_ros.geometry.transforms import TransformError
from focal_ros.progress import track
from focal_ros.recordings import messages
from focal_ros.recordings.bags import Bag
from focal_ros.recordings.damage import Loss
from focal_ros.recordings.poses import CameraTrack
from focal_ros.recordings.recorder import Recorder
from focal_ros.replay.answers import Answers
from focal_ros.replay.reading import BagFrame, BagFrames, is_on_robot, position_in
from focal_ros.replay.report import render
from focal_ros.replay.scoring import FrameScorer, ScoredFrame, Undecoded
from focal_ros.replay.settings import ReplayConfig
from focal_ros.replay.summary import Recording, Summary
from focal_ros.replay.things import SeenThing, Things
from focal_ros.runtime.cache import checksum

FORMAT_VERSION = 1
"""Of `summary.json`, and of the `frames.jsonl` and `results.mcap` beside it."""

Facts = dict[str, Any]
"""The content of `summary.json`."""

_FILES, _LEARNED = ("report.html", "frames.jsonl", "results.mcap"), "batclip.safetensors"


def check_folder(out: Path) -> None:
    """Refuse a folder in which the results would replace someone else's files."""
    check_outputs(*(out / name for name in ("summary.json", *_FILES)))


def finished(out: Path, inputs: str) -> Facts | None:
    """Return the summary of an earlier run with these inputs, if all that it wrote is whole."""
    try:
        facts = json.loads((out / "summary.json").read_bytes())
        whole = all(checksum(out / name) == crc for name, crc in facts["files"].items())
        return facts if whole and facts["inputs"] == inputs and "problems" in facts else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def replay(
    path: Path,
    out: Path,
    config: ReplayConfig,
    load: Callable[[], FrameScorer],
    inputs: str = "",
    remembered: Sequence[SeenThing] = (),
) -> Facts:
    """Write the results and return the content of `summary.json`. A failure replaces nothing.

    `load` is called only once the bag has proved to have a camera. `inputs` goes into the summary.
    `remembered` is what a memory has made of the bag.
    """
    if path.resolve() in (out.resolve(), (out / "results.mcap").resolve()):
        raise SettingError(f"Results in {out} would change the bag. Choose another --out.")
    check_folder(out)
    names = list(_FILES)
    with contextlib.ExitStack() as stack:
        bag = stack.enter_context(Bag(path))
        topic = bag.camera_topic(config.topic, relabelled=bool(config.encoding))
        scorer = load()
        if scorer.encoder.adapter and not scorer.encoder.adapter.frozen:
            names.append(_LEARNED)
            check_outputs(out / _LEARNED)
        things, answers = Things(remembered), None
        if config.answers and scorer.identifier:
            answers = Answers(bag, topic, config, scorer.identifier, scorer.rgb, things)
        depth_topic = (answers and answers.depth_topic) or next(iter(bag.depth_topics(topic)), "")
        frames = BagFrames(bag, topic, config.max_rate_hz, depth_topic, config.tf_topic)
        # The path must be in the frame of the things, if they have places.
        poses = answers.track if answers else None
        poses = None if poses and is_on_robot(poses.world_frame) else poses
        total, summary = bag.topics[topic].count, Summary()
        page = stack.enter_context(output(out / "report.html"))
        lines = stack.enter_context(stack.enter_context(output(out / "frames.jsonl")).open("w", 1))
        recorder = stack.enter_context(Recorder(out / "results.mcap", replace=True))
        expected = None if config.max_rate_hz else total
        for scored in track(scorer.score(frames), f"Scoring {topic}", expected):
            T_world_tracked = _pose(scored.frame, poses)
            if isinstance(scored, Undecoded):
                summary.drop(scored, T_world_tracked)
                continue
            scored = answers.add(scored) if answers else scored
            lines.write(json.dumps(_line(scored, topic, bag.start_s)) + "\n")
            _record(recorder, scored)
            summary.add(scored, T_world_tracked, scored.frame.index / total)
        if not summary.frames:
            raise DataError(f"No frame on {topic} in {path} is usable. {summary.first_error}")
        of_target, damage = answers.finish() if answers else None, bag.damage
        if summary.dropped:
            unusable = f"{summary.dropped} frames could not be decoded."
            damage.append(Loss(f"{unusable} The first: {summary.first_error}"))
        posed = ("the camera", poses.world_frame) if poses else (frames.tracked, frames.world_frame)
        times = bag.start_s, bag.end_s, frames.arrivals_s
        findings = summary.findings(Recording(topic, *times, damage, bag.is_ros1, *posed))
        facts = {
            "format_version": FORMAT_VERSION,
            "inputs": inputs,
            "bag": path.resolve().name.encode(errors="replace").decode(),
            "topic": topic,
            "model": scorer.encoder.network.card.name,
            "frames": summary.frames,
            "keyframes": summary.keyframes,
            "dropped": summary.dropped,
            "duration_s": summary.duration_s,
            "position_of": frames.position_of,
            "losses": list(map(str, damage)),
            **findings.facts(),
            "things": [each.summary(bag.start_s) for each in things.in_order()],
            **(answers.facts(of_target) if answers else {}),
        }
        if (adapter := scorer.encoder.adapter) and not adapter.frozen:
            adapter.save(out / _LEARNED)
            facts.update(adapter.status())
        html = render(summary, findings, things, facts, of_target)
        page.write_text(html, "utf-8", "replace")
    facts["files"] = {name: checksum(out / name) for name in names}
    write_json(out / "summary.json", facts)
    return facts


def _pose(frame: BagFrame, poses: CameraTrack | None) -> np.ndarray | None:
    try:
        return poses.at(frame.stamp_s) if poses else frame.T_world_tracked
    except TransformError:
        return None


def _line(scored: ScoredFrame, topic: str, start_s: float) -> dict[str, object]:
    frame, score, seen, answer = scored.frame, scored.score, scored.diagnosis, scored.recognition
    return {
        "stamp": frame.stamp_s,
        "topic": topic,
        "label": score["labels"][0],
        "probability": score["probabilities"][0],
        **score,
        "corruption": seen and seen.corruption,
        "class_index": answer and answer.class_index,
        "class_label": answer and answer.label,
        "position": position_in(frame.T_world_tracked),
        "keyframe": scored.keyframe,
        "answer": scored.answer and scored.answer.summary(),
        "offset_s": round(frame.time_s - start_s, 6),
    }


def _record(recorder: Recorder, scored: ScoredFrame) -> None:
    header = messages.same_header(scored.frame.message.header)
    for topic, kind, fields in (
        ("/focal/score", "ViewScore", scored.score),
        ("/frost/corruption", "Corruption", scored.diagnosis and vars(scored.diagnosis)),
        ("/frost/recognition", "Recognition", scored.recognition and vars(scored.recognition)),
    ):
        if fields:
            fields = {"header": header, **fields}
            recorder.write(topic, f"focal_ros/msg/{kind}", scored.frame.time_s, fields)
