"""Which integer instructions this CPU has."""

import functools
import os


@functools.cache
def instructions() -> str:
    """Name the instructions that the products use; empty where OpenVINO is the better path."""
    from llvmlite import binding

    features = (
        os.environ.get("NUMBA_CPU_FEATURES") or binding.get_host_cpu_features().flatten()
    ).split(",")
    # Matrix units multiply bfloat16 faster than vector units multiply bytes.
    if os.name != "posix" or "+amx-bf16" in features:
        return ""
    return next((name for name in ("avx512vnni", "avxvnni", "avx2") if f"+{name}" in features), "")
