"""Replays one bag into a folder of results."""

import contextlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from focal_ros.errors import DataError, SettingError
from focal_ros.files import check_outputs, output, write_json
from focal_ros.progress import track
from focal_ros.recordings import messages
from focal_ros.recordings.bags import Bag
from focal_ros.recordings.recorder import Recorder
from focal_ros.replay.answers import Answers
from focal_ros.replay.reading import BagFrames
from focal_ros.replay.report import render
from focal_ros.replay.scoring import FrameScorer, ScoredFrame
from focal_ros.replay.settings import ReplayConfig
from focal_ros.replay.summary import Summary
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
        return facts if whole and facts["inputs"] == inputs else None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def replay(
    path: Path, out: Path, config: ReplayConfig, load: Callable[[], FrameScorer], inputs: str = ""
) -> Facts:
    """Write the results and return the content of `summary.json`. A failure replaces nothing.

    `load` is called only once the bag has proved to have a camera. `inputs` goes into the summary.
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
        identifier = scorer.identifier if config.answers else None
        answers = Answers(bag, topic, config, identifier, scorer.rgb) if identifier else None
        depth_topic = answers.depth_topic if answers else ""
        frames = BagFrames(bag, topic, config.max_rate_hz, depth_topic, config.tf_topic)
        total = bag.topics[topic].count
        summary, dropped, first_error = Summary(scorer.rgb), 0, ""
        page = stack.enter_context(output(out / "report.html"))
        lines = stack.enter_context(stack.enter_context(output(out / "frames.jsonl")).open("w", 1))
        recorder = stack.enter_context(Recorder(out / "results.mcap", replace=True))
        expected = None if config.max_rate_hz else total
        for scored in track(scorer.score(frames), f"Scoring {topic}", expected):
            if isinstance(scored, DataError):
                dropped, first_error = dropped + 1, first_error or str(scored)
                continue
            scored = answers.add(scored) if answers else scored
            lines.write(json.dumps(_line(scored, topic)) + "\n")
            _record(recorder, scored)
            summary.add(scored, scored.frame.index / total)
        if not summary.frames:
            raise DataError(f"No frame on {topic} in {path} is usable. {first_error}")
        unusable = [f"{dropped} frames could not be decoded. The first: {first_error}"]
        facts = {
            "format_version": FORMAT_VERSION,
            "inputs": inputs,
            "bag": path.resolve().name.encode(errors="replace").decode(),
            "topic": topic,
            "model": scorer.encoder.network.card.name,
            "frames": summary.frames,
            "keyframes": summary.keyframes,
            "dropped": dropped,
            "duration_s": summary.duration_s,
            "position_of": frames.position_of,
            "losses": [*bag.losses, *(unusable if dropped else [])],
            **(answers.facts() if answers else {}),
        }
        if (adapter := scorer.encoder.adapter) and not adapter.frozen:
            adapter.save(out / _LEARNED)
            facts.update(adapter.status())
        page.write_text(
            render(summary, facts, answers.of_target() if answers else None), "utf-8", "replace"
        )
    facts["files"] = {name: checksum(out / name) for name in names}
    write_json(out / "summary.json", facts)
    return facts


def _line(scored: ScoredFrame, topic: str) -> dict[str, object]:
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
        "position": frame.position,
        "keyframe": scored.keyframe,
        "answer": scored.answer and scored.answer.summary(),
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
