"""Several jobs on one machine: how much each is slowed, and by whom."""

from .comparison_charts import steps_chart
from .hover import describe_bars
from .metrics import duration, shortened
from .results import Fields, flatten
from .style import INK, NEUTRAL, Chart, new_axes
from .tables import Table

MOST_DRAWN = 40


def jobs_of(result: Fields) -> list[Fields]:
    return [flatten(job) for job in result.get("jobs", [])]


def jobs_answer(jobs: list[Fields]) -> str:
    worst = max(jobs, key=lambda job: job["slowdown"])
    if "slowed_by.job" not in worst:
        return "No job slows another."
    return (f"The worst-hit job is {shortened(worst['name'])}, whose step is {worst['slowdown'] - 1:.1%} "
            f"longer than it is alone, mostly because of {shortened(worst['slowed_by.job'])}.")


def slowdown_chart(jobs: list[Fields]) -> Chart:
    axes = new_axes("How much each job is slowed", "Longer than its step alone (%)", "",
                    1.5 + 0.28 * len(jobs))

    def excess(field: str) -> list[float]:
        return [100 * (job[field] / job["alone_s"] - 1) if job["alone_s"] else 0 for job in jobs]

    rows = range(len(jobs))
    bars = axes.barh(rows, excess("step.time_s"), color=NEUTRAL)
    axes.hlines(rows, excess("spread.min_s"), excess("spread.max_s"), color=INK, linewidth=1.2)
    describe_bars(bars, [f"{shortened(job['name'])}\nAlone: {duration(job['alone_s'])}\n"
                         f"Beside the others: {duration(job['step.time_s'])}" for job in jobs])
    axes.set_yticks(rows, [shortened(job["name"], 24) for job in jobs])
    axes.set(ylim=(len(jobs) - 0.4, -0.6), xlim=(0, max(1.0, *excess("spread.max_s")) * 1.04))
    axes.grid(axis="x")
    return Chart("slowdown", "A bar is the mean step, and its line runs from the shortest step to the "
                             "longest.", axes.figure)


def jobs_charts(jobs: list[Fields]) -> list[Chart]:
    """Of a great many jobs, the worst-hit are drawn."""
    if len(jobs) > MOST_DRAWN:
        jobs = sorted(jobs, key=lambda job: -job["slowdown"])[:MOST_DRAWN]
    names = [shortened(job["name"], 24) for job in jobs]
    return [slowdown_chart(jobs), steps_chart("Where each job's mean step goes", "", names, jobs)]


def jobs_table(jobs: list[Fields]) -> Table:
    return Table("Jobs", ["Job", "GPUs", "Alone", "Step", "Slowdown", "Slowed most by", "On"],
                 [[job["name"], f"{job['gpus']:,}", duration(job["alone_s"]), duration(job["step.time_s"]),
                   f"{job['slowdown']:.3f}", job.get("slowed_by.job", ""),
                   job.get("slowed_by.links", [""])[0]] for job in jobs])
