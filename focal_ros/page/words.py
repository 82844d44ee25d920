"""What the page says of a search."""

from typing import NamedTuple

from focal_ros.geometry.robot import Point
from focal_ros.search.types import Answer, Goal, Outcome, Result, Searched


class Status(NamedTuple):
    """Plain text. `tone` is `idle`, `busy`, `yes`, `no` or `fault`."""

    tone: str
    headline: str
    details: tuple[str, ...] = ()


_CUT_SHORT = {
    Outcome.CANCELLED: ("idle", "Stopped"),
    Outcome.PREEMPTED: ("idle", "Replaced by a new request"),
    Outcome.ADVISED: ("no", "The robot may not move"),
    Outcome.DEADLINE: ("no", "Out of time"),
    Outcome.NO_INPUT: ("fault", "The robot cannot see"),
    Outcome.MOTION_FAILED: ("fault", "The robot cannot move"),
    Outcome.ERROR: ("fault", "The search failed"),
}


def place(point: Point) -> str:
    """Return a position to the centimetre."""
    return f"({', '.join(f'{round(x, 2) + 0:.2f}' for x in point)}) m"


def doing(goal: Goal | None) -> str:
    """Name a goal; None is one that the page did not send."""
    if not goal:
        return "Working on another program's goal"
    where = f"at {place(goal.target)}" if goal.target else "ahead"
    return {
        "find": f"Looking for “{goal.text}”",
        "identify": f"Identifying the thing {where}",
        "teach": f"Learning “{goal.text}”",
        "inventory": f"Listing the things {where}",
        "explore": "Exploring",
    }[goal.kind]


def under_way(
    goal: Goal | None, answer: Answer, travel_m: float, searched: Searched | None
) -> Status:
    """Describe a search that runs."""
    effort = f"Driven {travel_m:.1f} m"
    if searched:
        effort += f", searched {searched.area_m2:.0f} m² ({searched.share:.0%})"
    teaching = goal and goal.kind == "teach"
    guessing = answer.label and not teaching and (answer.position or not searched)
    guess = [f"Best guess: {answer}"] if guessing else []
    return Status("busy", f"{doing(goal)}…", (*guess, f"{effort}."))


def ending(goal: Goal | None, result: Result) -> Status:
    """Describe how a search ended."""
    answer, outcome = result.answer, result.outcome
    tone, headline = _CUT_SHORT.get(outcome) or _verdict(goal, result)
    was = doing(goal)
    details = [f"It was {was[0].lower()}{was[1:]}."] if outcome in _CUT_SHORT else []
    if outcome in (Outcome.NOT_FOUND, Outcome.NOTHING_THERE):
        details.append(f"{answer.confidence:.0%} sure of that.")
    elif result.things:
        details.append(", ".join(map(str, result.located().values())) + ".")
    elif answer.position and outcome not in _CUT_SHORT:
        details.append(f"At {place(answer.position)}.")
    if answer.runners_up and outcome not in _CUT_SHORT:
        others = (f"{label} ({chance:.0%})" for label, chance in answer.runners_up)
        details.append(f"Next likeliest: {', '.join(others)}.")
    if result.searched and (outcome is not Outcome.FOUND or result.things):
        details.append(str(result.searched))
    moves = f"{result.moves} move{'s' * (result.moves != 1)}"
    details.append(f"{result.message} {moves}, {result.travel_m:.1f} m.".strip())
    return Status(tone, headline, tuple(details))


def _verdict(goal: Goal | None, result: Result) -> tuple[str, str]:
    answer, outcome = result.answer, result.outcome
    if goal and goal.kind == "teach":
        learned = outcome is Outcome.FOUND
        return ("yes", f"Learned “{goal.text}”") if learned else ("no", "Nothing was taught")
    if outcome is Outcome.FOUND:
        return "yes", f"Found {len(result.things)} in all" if result.things else f"Found: {answer}"
    if outcome is Outcome.NOT_FOUND:
        return "no", f"Not found: “{goal.text}”" if goal else "Not found"
    if outcome is Outcome.NOTHING_THERE:
        return "no", "Nothing is there"
    if outcome is Outcome.NONE_OF_THESE:
        return "no", "A thing is there, but no label fits it"
    if result.searched and not answer.position:
        return "no", f"Not found so far: “{answer.label}”. It may still be there"
    return "no", f"Not sure: {answer}"
