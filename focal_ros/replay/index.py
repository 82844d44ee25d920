"""Writes `index.html`, which lists several bags, worst first."""

import os
import urllib.parse
from collections.abc import Mapping
from pathlib import Path

from focal_ros.errors import FocalError
from focal_ros.files import output
from focal_ros.replay.results import Facts
from focal_ros.replay.standing import Standing
from focal_ros.replay.templates import fill

INDEX = "index.html"


def write_index(path: Path, results: Mapping[Path, Facts | FocalError]) -> None:
    """Take each bag's folder, which lies under that of `path`, with its summary or its error."""
    failed, runs = [], []
    for folder, result in sorted(results.items()):
        name = folder.relative_to(path.parent)
        if isinstance(result, FocalError):
            failed.append((name, result))
        else:
            link = urllib.parse.quote(os.fsencode(name / "report.html"))
            runs.append((name, link, Standing.of(result), result))
    runs.sort(key=lambda run: run[2].badness, reverse=True)
    with output(path) as draft:
        draft.write_text(fill(INDEX, failed=failed, runs=runs), "utf-8", "replace")
