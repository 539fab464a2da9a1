"""Figures of a whole run: its progress, the checkpoint interval, and when it may finish."""

import pandas
from matplotlib.axes import Axes

from .hover import describe_bars, describe_points
from .losses import RUN_CAUSES
from .metrics import duration, number
from .results import Fields
from .style import (FAILURE, IDLE, INK, NEUTRAL, PALE, USEFUL, Chart, new_axes, new_figure, plain_ticks,
                    side_legend)

MOST_DESCRIBED_EVENTS = 1000
# More events of one kind may be only a sample.
MOST_SURELY_COMPLETE = 2500
# Each row of marks under the progress curve: its events, what one and several are called, and its colour.
MARKS = [(["failure"], "Failure", "failures", FAILURE),
         (["group_failure"], "Failure of a replica group", "failures of one group", "#AA4499"),
         (["corruption"], "Corruption", "corruptions", "#882255"),
         (["slow", "stall"], "Slow or stalling fault", "slow or stalling faults", "#999933"),
         (["eviction"], "Eviction", "evictions", "#44AA99"),
         (["maintenance", "regrow"], "Planned stop", "planned stops", NEUTRAL)]
# The parts of the lost time, which elsewhere share one colour.
PART_COLOURS = {"checkpoint": "#88CCEE", "lost_work": FAILURE, "detection": "#DDCC77", "restart": "#CC6677",
                "reload": "#332288", "maintenance": NEUTRAL, "waiting": IDLE, "fewer_replicas": "#666666",
                "slowdown": "#999933", "stall": "#000000", "corruption": "#882255", "eviction": "#44AA99",
                "groups_down": "#AA4499"}


def mark_events(axes: Axes, events: pandas.DataFrame) -> None:
    rows = [(events[events["event"].isin(kinds)], *looks) for kinds, *looks in MARKS]
    for place, (marked, one, several, colour) in enumerate(row for row in rows if len(row[0])):
        height = -7 - 8 * place
        count = f"{len(marked):,}" if len(marked) <= MOST_SURELY_COMPLETE else "Thousands of"
        axes.plot(marked["time_days"], [height] * len(marked), "|", color=colour, markersize=7,
                  markeredgewidth=0.6 if len(marked) > 100 else 1.5, label=f"{count} {several}")
        described = marked.nlargest(MOST_DESCRIBED_EVENTS, "lost_s")
        describe_points(axes, described["time_days"], [height] * len(described),
                        [f"{one} on day {number(event.time_days, 4)}, at {event.progress:.1%}"
                         + (f": {duration(event.lost_s)} lost" if event.lost_s else "")
                         for event in described.itertuples()])


def stack_losses(axes: Axes, events: pandas.DataFrame) -> None:
    parts = [part for part in RUN_CAUSES if events[f"{part}_days"].iloc[-1] > 0]
    if parts:
        axes.stackplot(events["time_days"], [events[f"{part}_days"] for part in parts],
                       colors=[PART_COLOURS[part] for part in parts],
                       labels=[f"{RUN_CAUSES[part].name}: {duration(events[f'{part}_days'].iloc[-1] * 86400)}"
                               for part in parts])
        handles, labels = axes.get_legend_handles_labels()
        axes.legend(handles[::-1], labels[::-1], loc="upper left", bbox_to_anchor=(1.01, 1))
    axes.set_ylabel("Time lost so far (days)")


def progress_chart(result: Fields, events: pandas.DataFrame) -> Chart:
    figure = new_figure("Progress of the median trial", 6.2)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[5, 4])
    top.plot([0, result["run.ideal_days"]], [0, 100], "--", color=INK, linewidth=1, label="If nothing failed")
    top.plot(events["time_days"], 100 * events["progress"], color=USEFUL, label="Simulated")
    mark_events(top, events)
    top.set(ylabel="Tokens trained (%)", yticks=range(0, 101, 20))
    top.grid()
    side_legend(top)
    # The events of release 0.1 say only what each failure lost.
    if "lost_work_days" in events:
        stack_losses(bottom, events)
    else:
        bottom.vlines(events["time_days"], 0, events["lost_s"] / 60, color=FAILURE, linewidth=0.8)
        bottom.set_ylabel("Work lost (min)")
    bottom.set(xlabel="Time (days)", ylim=(0, None))
    bottom.grid()
    figure.align_ylabels()
    return Chart("progress", "The marks are the run's events, and the lower panel shows what they cost.",
                 figure)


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
