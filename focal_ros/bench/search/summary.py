"""Turns trials into a table and a plot. Intervals are 95%, paired over objects."""

from pathlib import Path

import numpy as np
from scipy import optimize, special

from focal_ros.bench.common import Table, interval
from focal_ros.bench.search.methods import BUDGET, Trial, Trials
from focal_ros.files import write_figure

Results = dict[str, list[Trials]]
"""For each setting, each object's trials."""

_FOLDS = 6
_MOVES, _TRAVEL = range(2)


def summarise(results: Results) -> Table:
    """Return a row per `<setting>/<method>`."""
    table: Table = {}
    for setting, objects in results.items():
        objects = _cross_validated(objects)
        for method in objects[0]:
            present = [each for each in objects if method in each]
            trials = [trial for each in present for trial in each[method]]
            row = table[f"{setting}/{method}"] = {
                "accuracy": np.mean(own := _accuracies(present, method)),
                "accuracy_ci95": interval(own),
                "top1": np.mean(first := _first_choices(present, method)),
                "moves": np.mean([trial.moves for trial in trials]),
                "travel_m": np.mean([trial.travel_m for trial in trials]),
                "collisions": sum(trial.collisions for trial in trials),
                "trials": len(trials),
            }
            if method.startswith("ours"):
                row["precision"] = np.mean([t.right for t in trials if t.outcome == "found"] or 0)
                errors_m = [t.position_error_m for t in trials if t.position_error_m is not None]
                row["position_error_m"] = np.median(errors_m or 0)
                row["worst_position_error_m"] = max(errors_m, default=0)
                row["placed"] = len(errors_m) / len(trials)
            if method != "ours":
                lead = _accuracies(present, "ours") - own
                row.update(ours_leads_by=lead.mean(), ours_leads_by_ci95=interval(lead))
                lead = _first_choices(present, "ours") - first
                row.update(top1_lead=lead.mean(), top1_lead_ci95=interval(lead))
            if method in ("random", "orbit"):
                budget_m = np.mean([trial.travel_m for each in objects for trial in each["ours"]])
                row["accuracy_at_our_travel"] = _accuracy_by(trials, _TRAVEL, budget_m)
        ours = [trial for each in objects for trial in each["ours"]]
        choose_ms = [ms for trial in ours for ms in trial.choose_ms] or 0
        row, pairs = table[f"{setting}/ours"], [(t.confidence, t.trace[-1][2]) for t in ours]
        row.update(choose_ms=np.median(choose_ms), choose_ms_p99=np.quantile(choose_ms, 0.99))
        row["calibration_error"] = calibration_error(pairs)
    table["confidence/refitted"] = _refit_confidence(list(zip(*results.values(), strict=True)))
    return table


def plot(results: Results, path: Path) -> None:
    """Draw the accuracy of the answer so far against moves and against travel."""
    from matplotlib.figure import Figure

    figure = Figure((10, 3.6 * len(results)), layout="constrained")
    rows = figure.subplots(len(results), 2, squeeze=False, sharey="row")
    for (setting, objects), row in zip(results.items(), rows, strict=True):
        longest = "random" if "random" in objects[0] else "ours"
        farthest = np.median([trial.travel_m for each in objects for trial in each[longest]])
        for along, axes in enumerate(row):
            budgets = np.arange(BUDGET + 1) if along == _MOVES else np.linspace(0, farthest, 40)
            for method in filter(objects[0].get, ("ours", "ours_imagined", "orbit", "random")):
                trials = [trial for each in objects for trial in each[method]]
                curve = [100 * _accuracy_by(trials, along, float(limit)) for limit in budgets]
                axes.plot(budgets, curve, label=method)
            allowed = "moves allowed" if along == _MOVES else "travel allowed (m)"
            axes.set(title=setting, xlabel=allowed, ylabel="top-1 (%)")
            axes.grid(alpha=0.3)
        row[0].legend(loc="lower right")
    write_figure(path, figure, dpi=90)


def _accuracies(objects: list[Trials], method: str) -> np.ndarray:
    return np.array([np.mean([trial.right for trial in each[method]]) for each in objects])


def _first_choices(objects: list[Trials], method: str) -> np.ndarray:
    return np.array([np.mean([t.first_choice for t in each[method]]) for each in objects])


def _accuracy_by(trials: list[Trial], along: int, budget: float | np.floating) -> float:
    """How often was the answer right when the budget ran out? A finished search gives its last."""

    def right(trial: Trial) -> bool:
        within = [step for step in trial.trace if step[along] <= budget]
        return trial.right if len(within) == len(trial.trace) else within[-1][2]

    return float(np.mean([right(trial) for trial in trials]))


def _cross_validated(objects: list[Trials]) -> list[Trials]:
    """Replace the tuned variants by one whose settings each object had no part in choosing."""
    variants = [name for name in objects[0] if name.startswith("tuned")]
    folds = np.arange(len(objects)) % _FOLDS
    kept = [{name: each[name] for name in each if name not in variants} for each in objects]
    for index, each in enumerate(objects if variants else ()):
        others = folds != folds[index]
        best = max(variants, key=lambda name: _accuracies(objects, name)[others].sum())
        kept[index]["ours_cross_validated"] = each[best]
    return kept


def calibration_error(pairs: list[tuple[float | None, bool]]) -> float:
    """Return the mean gap between confidence and accuracy, over five equal bins."""
    ordered = np.array(sorted(pairs, key=lambda pair: pair[0] or 0), float)
    bins = np.array_split(ordered, min(5, len(ordered)))
    return float(np.mean([abs(np.diff(part.mean(0))) for part in bins]))


def _refit_confidence(objects: list[tuple[Trials, ...]]) -> dict[str, float]:
    """Recalibrate the confidence on every stop of `ours`; 0, 1 and 0 would change nothing."""
    rows = [
        (index % _FOLDS, *terms, right)
        for index, settings in enumerate(objects)
        for each in settings
        for trial in each["ours"]
        for terms, right in trial.evidence
    ]
    table = np.array(rows, float)
    fold, terms, right = table[:, 0], table[:, 1:-1], table[:, -1]

    def fit(used: np.ndarray) -> np.ndarray:
        def loss(weights: np.ndarray) -> float:
            likelihood = special.log_expit((2 * right - 1) * (terms @ weights))[used].sum()
            return float(weights @ weights / 10 - likelihood)

        return np.asarray(optimize.minimize(loss, (0, 1, 0)).x)

    weights = np.array([fit(fold != each) for each in range(_FOLDS)])[fold.astype(int)]
    held_out = special.expit((terms * weights).sum(1))
    names = ("offset", "log_odds_weight", "log_views_weight")
    error = calibration_error(list(zip(held_out, right, strict=True)))
    return {**dict(zip(names, fit(fold >= 0), strict=True)), "calibration_error": error}
