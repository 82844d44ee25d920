"""A ROS 2 bag's `metadata.yaml`. It is only advice, by which to tell what is missing."""

import collections
import contextlib
import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

from focal_ros.recordings.damage import Contents, Loss, Lost
from focal_ros.settings import read_yaml


class Metadata:
    """Knows nothing if the file is missing or damaged."""

    def __init__(self, folder: Path) -> None:
        self._splits: list[str] = []
        self._counts: collections.Counter[str] = collections.Counter()
        self._spans: dict[str, tuple[float, float]] = {}
        with contextlib.suppress(Exception):
            about = read_yaml(folder / "metadata.yaml")["rosbag2_bagfile_information"]
            self._splits = list(map(_name, about["relative_file_paths"]))
            for each in about["topics_with_message_count"]:
                self._counts[each["topic_metadata"]["name"]] += int(each["message_count"])
            whole = [{**about, "path": self._splits[0]}]
            for each in whole if len(self._splits) == 1 else about["files"]:
                start_s = each["starting_time"]["nanoseconds_since_epoch"] * 1e-9
                end_s = start_s + each["duration"]["nanoseconds"] * 1e-9
                self._spans[_name(each["path"])] = start_s, end_s

    def contents(self, file: Path) -> Contents:
        """Return what it says of one storage file."""
        counts = self._counts if self._splits == [_name(file.name)] else {}
        return Contents(counts, *self._spans.get(_name(file.name), (None, None)))

    def missing(self, files: Sequence[Path], counts: Mapping[str, int]) -> Loss | None:
        """Describe the splits that it lists besides `files`, which hold `counts` by topic."""
        if len(self._splits) <= len(files):
            return None
        present, spans = {_name(file.name) for file in files}, []
        for there, group in itertools.groupby(self._splits, present.__contains__):
            if not there:
                times = [self._spans.get(name, (None, None)) for name in group]
                spans.append((times[0][0], times[-1][1]))
        lost = (
            Lost(topic, *span, count if len(spans) == 1 else None)
            for topic, count in sorted((self._counts - collections.Counter(counts)).items())
            for span in dict.fromkeys(spans)
        )
        cause = f"{len(self._splits) - len(files)} of {len(self._splits)} splits are missing."
        return Loss(cause, tuple(lost))


def _name(path: str) -> str:
    return Path(path).name.removesuffix(".zstd")
