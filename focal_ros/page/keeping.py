"""Keeps the report of every search that the page runs."""

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from focal_ros.errors import describe_error
from focal_ros.progress import say
from focal_ros.search.pictures import write_report
from focal_ros.search.report import REPORT_FILES, SearchReport


class Reports:
    """Draws on a thread of its own, so that the next request need not wait."""

    def __init__(self, folder: Path, warn: Callable[[str], None]) -> None:
        self._folder, self._warn = folder, warn
        self._writer = ThreadPoolExecutor(1)

    def keep(self, report: SearchReport) -> None:
        """Write into the folder or, if that has a report, into a new `search-N` inside it."""
        self._writer.submit(self._write, report)

    def close(self) -> None:
        """Wait until all are written."""
        self._writer.shutdown()

    def _write(self, report: SearchReport) -> None:
        try:
            write_report(report, folder := self._free_folder())
            say(f"Saved in {folder}.")
        except Exception as error:  # The executor would keep it to itself.
            say(problem := f"A search was not saved: {describe_error(error)}")
            self._warn(problem)

    def _free_folder(self) -> Path:
        if not any((self._folder / name).exists() for name in REPORT_FILES):
            return self._folder
        folders = (self._folder / f"search-{number}" for number in itertools.count(2))
        return next(each for each in folders if not each.exists())
