import os
import time
from pathlib import Path

import numpy as np


class Failing:
    """A recogniser whose GPU runs out of memory, or that hangs or exits, when a file says so."""

    labels = ("mug", "bowl")

    def __call__(self, crops):
        order = Path(os.environ["ORDER"])
        while order.read_text() == "hang":
            time.sleep(0.05)
        if order.read_text() == "fail":
            raise MemoryError("CUDA out of memory")
        if order.read_text() == "exit":
            raise SystemExit(1)
        return np.full((len(crops), 2), 0.45)
