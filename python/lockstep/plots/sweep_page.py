"""The report of a sweep."""

import difflib
from pathlib import Path

from ..errors import InputError
from .comparison_charts import breakdown_chart, inference_chart, scaling_chart, time_and_cost_chart
from .grid import Grid, read_grid
from .grid_charts import metric_charts
from .losses import basis_of, largest_losses
from .metrics import METRICS, Metric, in_sentence, metric_of
from .ranking import Contest, answer_of, contests_of, has_rivals, winners_table
from .report import Page
from .results import Fields, fits, read_result
from .run_page import facts_of
from .serving_charts import PER_GPU, PER_USER, speeds_chart
from .style import Chart
from .tables import Table

# The first that a sweep has is its measure of the best point.
TRAINING_METRICS = ["run.days.mean", "step.tokens_per_s", "step.mfu"]
INFERENCE_METRICS = ["inference.output_tokens_per_s", "inference.cost_per_million_tokens_usd",
                     "inference.ttft_s", "inference.time_per_token_s"]
SERVING_METRICS = ["serving.targets.max_requests_per_s", PER_GPU.field, "serving.ttft_s.p90",
                   "serving.time_per_token_s.p90", "serving.cost_per_million_tokens_usd"]
JOBS_METRICS = ["sharing.mean_slowdown", "sharing.tokens_per_s", "sharing.worst_slowdown"]
COLLECTIVE_METRICS = ["collective.busbw_bytes_per_s", "collective.time_s"]
TABLE_METRICS = ["step.time_s", "step.mfu", "run.days.mean", "run.goodput", "run.cost_usd",
                 *INFERENCE_METRICS, *SERVING_METRICS, *COLLECTIVE_METRICS, *JOBS_METRICS,
                 "memory.peak_bytes", "capital.total_usd"]
MOST_BARS = 30


def known_metrics(grid: Grid, fields: list[str]) -> list[Metric]:
    return [metric_of(field) for field in dict.fromkeys(fields) if grid.has(field)]


def chosen_metrics(grid: Grid, asked: list[str]) -> list[Metric]:
    numeric = {name for point in grid.results for name, value in point.result.items()
               if not isinstance(value, str)}
    for field in asked:
        if field not in numeric:
            nearest = difflib.get_close_matches(field, sorted(numeric), 1, cutoff=0)
            raise InputError(f"results.csv has no numbers under {field}; did you mean {nearest[0]}?")
    return (known_metrics(grid, asked) or known_metrics(grid, TRAINING_METRICS)[:2]
            or known_metrics(grid, INFERENCE_METRICS) or known_metrics(grid, COLLECTIVE_METRICS)[:1]
            or known_metrics(grid, SERVING_METRICS)[:3] or known_metrics(grid, JOBS_METRICS)[:2])


def scaling_charts(grid: Grid, metric: Metric) -> list[Chart]:
    """If the GPUs are varied, and with them at most the batch and the plan."""
    for index, axis in enumerate(grid.axes):
        others = [key for key in axis.values if key != "cluster.gpus"]
        if "cluster.gpus" in axis.values and all(key.startswith(("training.", "plan.")) for key in others):
            best = grid.ranked(metric)[0]
            jobs = [(axis.values["cluster.gpus"][point.steps[index]], point.result)
                    for point in grid.through(best, [index]) if "step.tokens_per_s" in point.result]
            held = grid.where(best, [other for other in range(len(grid.axes)) if other != index])
            if len(jobs) > 1:
                return [scaling_chart(sorted(jobs, key=lambda job: job[0]), f" At {held}." if held else "")]
    return []


def speeds_charts(grid: Grid) -> list[Chart]:
    """If the load is varied, each choice of the other keys has a curve."""
    others = [index for index, axis in enumerate(grid.axes)
              if not any(key.startswith("inference.load") for key in axis.values)]
    curves: dict[str, list[tuple[str, Fields]]] = {}
    for point in grid.results:
        if PER_USER.field in point.result:
            label = ", ".join(grid.axes[index].labels[point.steps[index]] for index in others)
            curves.setdefault(label, []).append((point.label, point.result))
    names = ", ".join(grid.axes[index].name for index in others)
    varies_load = len(others) < len(grid.axes)
    return [speeds_chart(curves, names)] if varies_load and 0 < len(curves) <= MOST_BARS else []


def sweep_charts(grid: Grid, metrics: list[Metric]) -> list[Chart]:
    charts = scaling_charts(grid, metrics[0]) + speeds_charts(grid)
    if grid.has("inference.ttft_s") and len(grid.axes) == 1 and len(grid.points) <= MOST_BARS:
        served = known_metrics(grid, INFERENCE_METRICS)
        # Each field is drawn once: along a scale as a line if it was chosen, and otherwise in this figure.
        if grid.axes[0].is_scale:
            served = [metric for metric in served if metric not in metrics]
        metrics = [metric for metric in metrics if metric not in served]
        charts += [inference_chart(grid.names, grid.points, served)] if served else []
    for metric in metrics:
        charts += metric_charts(grid, metric)
    steps = [point for point in grid.results if "step.time_s" in point.result]
    if len(steps) <= MOST_BARS and len({point.result["step.time_s"] for point in steps}) > 1:
        charts.append(breakdown_chart("Where each step's time goes", grid.names, steps))
    priced = [point for point in grid.results if "run.cost_usd" in point.result and fits(point.result)]
    # At one price a day, the figure would be a straight line.
    prices = {f"{point.result['run.cost_usd'] / point.result['run.days.mean']:.3g}" for point in priced}
    if len(prices) > 1 and not any(axis.changes_the_job for axis in grid.axes):
        charts.append(time_and_cost_chart(grid.names, priced, METRICS["run.days.mean"],
                                          METRICS["run.cost_usd"]))
    return charts


def point_warnings(grid: Grid) -> list[str]:
    """How many points are amiss, and the warnings that all results share."""
    first, *others = [str(point.result.get("warnings", "")).split(" | ") for point in grid.results]
    shared = [warning for warning in first if warning and all(warning in other for other in others)]
    counts = {
        "have no result; the last table says why": len(grid.points) - len(grid.results),
        "are overloaded": sum(bool(point.result.get("serving.overloaded")) for point in grid.results),
        "do not fit in memory": sum(not fits(point.result) for point in grid.results),
    }
    return [f"{count:,} of {len(grid.points):,} points {words}."
            for words, count in counts.items() if count] + shared


def point_tables(grid: Grid, metrics: list[Metric]) -> list[Table]:
    shown = known_metrics(grid, [metric.field for metric in metrics] + TABLE_METRICS)
    names = [axis.name for axis in grid.axes]
    labels = [axis.labels for axis in grid.axes]
    results = Table("Results", names + [metric.label for metric in shown] + [""], [])
    failures = Table("Points without a result", names + ["Why"], [])
    for point in grid.points:
        cells = [of_axis[step] for of_axis, step in zip(labels, point.steps)]
        if point.is_ok:
            remark = "" if fits(point.result) else "does not fit"
            results.rows.append(cells + [metric.cell(point.result) for metric in shown] + [remark])
        else:
            failures.rows.append(cells + [point.result["status"]])
    return [results, failures]


def add_best_point(page: Page, contest: Contest, folder: Path) -> None:
    best = contest.best.result
    # Only the point's own file has its scenario, and so the peak of its precision.
    if "file" in best and (folder / best["file"]).exists():
        best = read_result(folder / best["file"])
    is_tie = len(contest.winners) > 1
    page.facts_title = f"At {contest.winners[0]}, one of the best points" if is_tie else "At the best point"
    page.facts = facts_of(best)
    page.losses_title = f"Its largest losses, as shares of {basis_of(best)}"
    page.losses = largest_losses(best)


def sweep_page(folder: Path, asked: list[str]) -> Page:
    grid = read_grid(folder)
    if not grid.results:
        raise InputError(f"{folder}: no point has a result; the status column of results.csv says why")
    metrics = chosen_metrics(grid, asked or grid.metrics)
    contests = contests_of(grid, metrics[0])
    page = Page(title="A sweep of " + " × ".join(in_sentence(axis.name) for axis in grid.axes),
                question=grid.description,
                answer=answer_of(grid, metrics[0], contests),
                warnings=point_warnings(grid),
                charts=sweep_charts(grid, metrics),
                tables=point_tables(grid, metrics))
    if len(contests) == 1:
        add_best_point(page, contests[0], folder)
    elif has_rivals(contests):
        page.tables.insert(0, winners_table(metrics[0], contests))
    return page
