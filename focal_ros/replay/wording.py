"""Writes numbers for people."""


def counted(count: int, noun: str) -> str:
    """Return `1 frame` or `2 frames`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    """Return a length of time, no more exactly than it is read."""
    if seconds < 100:
        return f"{seconds:.{2 if seconds < 1 else 1}f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 100 else f"{minutes // 60} h {minutes % 60} min"


def percent(share: float) -> str:
    """Never round something down to nothing."""
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"
