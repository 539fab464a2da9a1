"""Figures of a whole run: its progress, the checkpoint interval, and when it may finish."""

import pandas

from hover import describe_bars, describe_points
from metrics import duration, number
from results import Fields
from style import FAILURE, INK, NEUTRAL, PALE, USEFUL, Chart, new_axes, new_figure, plain_ticks, side_legend

MOST_DESCRIBED_FAILURES = 1000


def progress_chart(result: Fields, events: pandas.DataFrame) -> Chart:
    figure = new_figure("Progress of the median trial", 4.6)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    failures = events[events["event"] == "failure"]
    planned = events[events["event"].isin(["maintenance", "regrow"])]
    top.plot([0, result["run.ideal_days"]], [0, 100], "--", color=INK, linewidth=1, label="If nothing failed")
    top.plot(events["time_days"], 100 * events["progress"], color=USEFUL, label="Simulated")
    top.plot(failures["time_days"], [-6] * len(failures), "|", color=FAILURE, markersize=9,
             markeredgewidth=0.6 if len(failures) > 100 else 1.5, label=f"{len(failures):,} failures")
    if len(planned):
        top.plot(planned["time_days"], [-14] * len(planned), "|", color=NEUTRAL, markersize=9,
                 label=f"{len(planned):,} planned stops")
    top.set(ylabel="Tokens trained (%)", yticks=range(0, 101, 20))
    top.grid()
    side_legend(top)
    bottom.vlines(failures["time_days"], 0, failures["lost_s"] / 60, color=FAILURE, linewidth=0.8)
    described = failures.nlargest(MOST_DESCRIBED_FAILURES, "lost_s")
    texts = [f"Failure on day {number(failure.time_days, 4)}, at {failure.progress:.1%}: "
             f"{duration(failure.lost_s)} lost" for failure in described.itertuples()]
    describe_points(top, described["time_days"], [-6] * len(described), texts)
    describe_points(bottom, described["time_days"], described["lost_s"] / 60, texts)
    described = planned.head(MOST_DESCRIBED_FAILURES)
    describe_points(top, described["time_days"], [-14] * len(described),
                    [f"Planned stop on day {number(day, 4)}" for day in described["time_days"]])
    bottom.set(xlabel="Time (days)", ylabel="Work lost\n(min)", ylim=(0, None))
    bottom.grid()
    figure.align_ylabels()
    return Chart("progress", "Each failure loses the work done since the last durable checkpoint.", figure)


def interval_chart(result: Fields) -> Chart:
    curve = pandas.DataFrame(result["run.goodput_by_interval"])
    axes = new_axes("Goodput against checkpoint interval", "Training time between saves (min)", "Goodput (%)",
                    3.6)
    axes.plot(curve["interval_s"] / 60, 100 * curve["goodput"], "o-", color=NEUTRAL, markersize=4,
              label="Simulated")
    describe_points(axes, curve["interval_s"] / 60, 100 * curve["goodput"],
                    [f"Every {duration(point.interval_s)}\nGoodput: {point.goodput:.2%}"
                     for point in curve.itertuples()])
    for field, name, dashes in (("interval_s", "This run", "-"), ("young_interval_s", "Young", ":"),
                                ("daly_interval_s", "Daly", "--")):
        if seconds := result.get(f"run.checkpoint.{field}"):
            axes.axvline(seconds / 60, color=INK, linewidth=1, linestyle=dashes,
                         label=f"{name}: {duration(seconds)}")
    axes.set_xscale("log", base=2)
    plain_ticks(axes.xaxis)
    axes.grid()
    side_legend(axes)
    return Chart("checkpoint-interval", "Saving often stalls training, and saving rarely loses more at each "
                                        "failure.", axes.figure)


def finish_chart(result: Fields) -> Chart:
    bins = pandas.DataFrame(result["run.days_histogram"])
    axes = new_axes("When the run finishes", "Time from the start (days)", "Share of trials (%)", 3.4)
    bars = axes.bar(bins["from_days"], 100 * bins["trials"] / bins["trials"].sum(),
                    bins["to_days"] - bins["from_days"], align="edge", color=PALE, edgecolor="white")
    describe_bars(bars, [f"{number(span.from_days, 4)} to {number(span.to_days, 4)} days\n"
                         f"Trials: {span.trials:,}" for span in bins.itertuples()])
    for field, name, dashes in (("p5", "5% by", ":"), ("p50", "Half by", "-"), ("p95", "95% by", "--")):
        days = result[f"run.days.{field}"]
        axes.axvline(days, color=INK, linewidth=1.2, linestyle=dashes, label=f"{name} {number(days, 4)} days")
    caption = f"{bins['trials'].sum():,} trials, each with its own failures."
    if deadline := result.get("run.deadline.days"):
        caption += f" {result['run.deadline.chance']:.0%} meet the deadline of {number(deadline)} days."
        first, last = axes.get_xlim()
        # One that is far away would squeeze the trials into a line.
        if 2 * first - last < deadline < 2 * last - first:
            axes.axvline(deadline, color=NEUTRAL, linewidth=2.5, label="Deadline")
    plain_ticks(axes.xaxis)
    axes.grid(axis="y")
    side_legend(axes)
    return Chart("finish", caption, axes.figure)
