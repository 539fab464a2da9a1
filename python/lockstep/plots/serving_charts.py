"""A server under load: its latencies, how they rise with the rate, and what speed costs in throughput."""

from pathlib import Path
from typing import Mapping, Sequence

import pandas
from matplotlib.axes import Axes

from .hover import describe_points
from .metrics import METRICS, duration, number
from .results import Fields, flatten, read_table
from .style import (FAILURE, MARKERS, NEUTRAL, USEFUL, Chart, new_axes, new_panels, plain_ticks,
                    series_colours, side_legend, thinned, wrapped)

PER_USER = METRICS["serving.tokens_per_s_per_user"]
PER_GPU = METRICS["serving.output_tokens_per_s_per_gpu"]
LATENCIES = {"ttft_s": "Time to first token", "time_per_token_s": "Time per token"}
MOST_DOTS = 3000


def serving_answer(result: Fields) -> str:
    answer = (f"Nine requests in ten have their first token within {duration(result['serving.ttft_s.p90'])}, "
              f"at {number(result['serving.output_tokens_per_s'])} output tokens a second.")
    if result["serving.overloaded"]:
        answer = "The server is overloaded, so its queue keeps growing. " + answer
    if "serving.targets.met" in result:
        highest = result["serving.targets.max_requests_per_s"]
        answer += (f" The targets are met at up to {number(highest)} requests a second." if highest
                   else " No rate meets the targets.")
    return answer


def target_ms(result: Fields, column: str) -> float:
    """0 if there is none."""
    return 1e3 * float(result.get(f"serving.targets.{column}", 0))


def latencies_chart(result: Fields, requests: pandas.DataFrame) -> Chart:
    columns = [column for column in LATENCIES if requests[column].notna().any()]
    panels = new_panels("How long requests wait", len(columns), 3.4, sharey=True)
    for axes, column in zip(panels, columns):
        shares = [step / 500 for step in range(501)]
        axes.plot(1e3 * requests[column].quantile(shares), [100 * share for share in shares], color=NEUTRAL)
        if target := target_ms(result, column):
            axes.plot(target, result["scenario.inference.targets.percentile"], "X", color=FAILURE,
                      label="Target")
            axes.legend(loc="lower right")
        axes.set(xlabel=f"{LATENCIES[column]} (ms)", xlim=(0, None), ylim=(0, 102))
        plain_ticks(axes.xaxis)
        axes.grid()
    panels[0].set_ylabel("Requests within that time (%)")
    return Chart("latencies", "Each curve rises to the share of the requests that were at least as quick.",
                 panels[0].figure)


def requests_chart(requests: pandas.DataFrame) -> Chart:
    axes = new_axes("The first token of each request", "When it was sent (s)", "Time to first token (ms)",
                    3.4)
    shown = requests.iloc[thinned(len(requests), MOST_DOTS)]
    axes.plot(shown["time_s"], 1e3 * shown["ttft_s"], ".", color=NEUTRAL, markersize=3)
    axes.set_ylim(0, None)
    plain_ticks(axes.yaxis)
    axes.grid(axis="y")
    sample = f" It shows {len(shown):,} of {len(requests):,} requests." if len(shown) < len(requests) else ""
    return Chart("requests", "Bursts show as spikes, and an overloaded server as a steady climb." + sample,
                 axes.figure)


def draw_trials(axes: Axes, result: Fields, column: str) -> None:
    trials = result["serving.targets.trials"]
    rates = [trial["requests_per_s"] for trial in trials]
    times = [1e3 * trial[column] for trial in trials]
    axes.plot(rates, times, color=NEUTRAL, marker="o", markersize=4, markerfacecolor="white")
    settled = [index for index, trial in enumerate(trials) if trial["settled"]]
    axes.plot(rates, times, "o", color=NEUTRAL, markersize=4, markevery=settled)
    describe_points(axes, rates, times, [f"{number(rate)} requests/s\n{duration(time / 1e3)}"
                                         for rate, time in zip(rates, times)])
    if target := target_ms(result, column):
        axes.axhline(target, color=FAILURE, linewidth=1, label="Target")
    if highest := result["serving.targets.max_requests_per_s"]:
        axes.axvline(highest, color=USEFUL, linewidth=1, label="Highest rate")
    # Past its limit a server's latency is as long as one cares to wait.
    top = 3 * max([target, *(time for time, trial in zip(times, trials) if trial["met"])]) or max(times) or 1
    percentile = result["scenario.inference.targets.percentile"]
    axes.set(xlabel="Requests a second", ylabel=f"{LATENCIES[column]}, p{percentile:g} (ms)", xlim=(0, None),
             ylim=(0, min(top, 1.1 * max(target, *times)) or 1))
    plain_ticks(axes.yaxis)
    axes.grid()


def rates_chart(result: Fields) -> Chart:
    panels = new_panels("Latency against the rate of requests", len(LATENCIES), 3.4)
    for axes, column in zip(panels, LATENCIES):
        draw_trials(axes, result, column)
    max(panels, key=lambda axes: len(axes.lines)).legend(loc="upper left")
    percentile = result["scenario.inference.targets.percentile"]
    return Chart("rates", f"The times are those within which {percentile:g}% of the requests are served. "
                          "At a hollow point the server had not settled, so they would rise further.",
                 panels[0].figure)


def speeds_chart(curves: Mapping[str, Sequence[tuple[str, Fields]]], names: str = "") -> Chart:
    """A curve joins results that differ only in their load. Each comes with its description."""
    axes = new_axes("Throughput against speed for each user", PER_USER.label, PER_GPU.label)
    colours = series_colours(len(curves), False)
    for index, (label, points) in enumerate(curves.items()):
        speeds = [PER_USER.of(result) for _, result in points]
        outputs = [PER_GPU.of(result) for _, result in points]
        axes.plot(speeds, outputs, color=colours[index], marker=MARKERS[index % len(MARKERS)], markersize=5,
                  label=wrapped(label))
        describe_points(axes, speeds, outputs, [f"{text}\n{PER_USER.line(result)}\n{PER_GPU.line(result)}"
                                                for text, result in points])
    axes.set(xlim=(0, None), ylim=(0, None))
    plain_ticks(axes.yaxis)
    axes.grid()
    if len(curves) > 1:
        side_legend(axes, title=wrapped(names))
    return Chart("speeds", "A heavier load moves a server up and to the left: each GPU makes more tokens, "
                           "and each user gets them more slowly.", axes.figure)


def sizing_charts(result: Fields) -> list[Chart]:
    trials = result.get("serving.targets.trials", [])
    steady = [(f"{number(trial['requests_per_s'])} requests/s", flatten({"serving": trial}))
              for trial in trials if trial["settled"] and "tokens_per_s_per_user" in trial]
    return ([rates_chart(result)] if trials else []) + ([speeds_chart({"": steady})] if steady else [])


def serving_charts(result: Fields, folder: Path) -> list[Chart]:
    charts = sizing_charts(result)
    if (folder / "requests.csv").exists():
        requests = read_table(folder / "requests.csv", ["time_s", *LATENCIES])
        charts.append(latencies_chart(result, requests))
        charts += [requests_chart(requests)] if requests["time_s"].max() > 0 else []
    return charts
