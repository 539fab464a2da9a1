"""Figures of a design study: what each machine achieves, the front of cost against it, and its price."""

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from .designs import Design, DesignStudy, workload_metric
from .hover import describe_bars, describe_points
from .metrics import METRICS, dollars, number, shortened
from .style import (IDLE, INK, NEUTRAL, PALE, USEFUL, Chart, bottom_legend, height_for, label_rows, new_axes,
                    new_panels, plain_ticks, thinned, write_beside)

SCORE = METRICS["score.tokens_per_s"]
PRICE = METRICS["capital.total_usd"]
PARTS = {"capital.gpus_usd": "#08306B", "capital.fabric_usd": "#4292C6", "capital.storage_usd": "#5B4B8A",
         "capital.power_usd": "#DDCC77"}
MOST_BARS = 24
MOST_NAMED = 8


def cut_note(study: DesignStudy) -> str:
    count = len(study.designs)
    return f" These are the best {MOST_BARS} of {count:,} designs." if count > MOST_BARS else ""


def priced_parts(study: DesignStudy) -> dict[str, str]:
    """Of `PARTS`, those on which some design spends."""
    return {field: colour for field, colour in PARTS.items()
            if any(design.result.get(field) for design in study.designs)}


def designs_chart(study: DesignStudy) -> Chart:
    designs = study.designs[:MOST_BARS]
    shown = [("The mix", SCORE)]
    if len(study.workloads) > 1:
        shown += [(shortened(name, 22), workload_metric(name, SCORE)) for name in study.workloads]
    panels = new_panels("Useful throughput of each design", len(shown), height_for(1.2 * len(designs) + 1),
                        sharey=True)
    for axes, (title, metric) in zip(panels, shown):
        rates = [metric.of(design.result) for design in designs]
        bars = axes.barh(range(len(designs)), rates, 0.7,
                         color=[NEUTRAL if rate == max(rates) else PALE for rate in rates])
        axes.bar_label(bars, [metric.cell(design.result) for design in designs], padding=3, fontsize=9)
        describe_bars(bars, [f"{design.name}\n{metric.line(design.result)}" for design in designs])
        axes.set(title=title if len(shown) > 1 else "", xlabel="Tokens/s")
        axes.margins(x=0.16 * axes.get_gridspec().ncols)
        axes.locator_params(axis="x", nbins=7 // axes.get_gridspec().ncols)
        plain_ticks(axes.xaxis)
        label_rows(axes, [design.name for design in designs])
    scales = " Each panel has its own scale." if len(shown) > 1 else ""
    return Chart("designs", "Tokens a second after failures, with the best plan on each machine. The dark "
                            f"bar is the highest.{scales}{cut_note(study)}", panels[0].figure)


def number_points(axes: Axes, designs: list[Design]) -> None:
    """Writes each design's place beside it, unless it would cover the number of an earlier one."""
    axes.autoscale_view()
    taken: list[tuple[float, float]] = []
    for design in designs:
        place = PRICE.of(design.result), SCORE.of(design.result)
        x, y = axes.transLimits.transform(place)
        if all(abs(x - other_x) > 0.035 or abs(y - other_y) > 0.045 for other_x, other_y in taken):
            taken.append((x, y))
            axes.annotate(str(design.place), place, xytext=(-5, 3), textcoords="offset points", ha="right",
                          fontsize=9, color=INK if design.is_on_front else "#666666")


def front_chart(study: DesignStudy) -> Chart:
    def places(chosen: list[Design]) -> tuple[list[float], list[float]]:
        return [PRICE.of(one.result) for one in chosen], [SCORE.of(one.result) for one in chosen]

    axes = new_axes("Cost against throughput", PRICE.label, SCORE.label)
    budget = study.summary["budget_usd"]
    front = [design for design in study.designs if design.is_on_front]
    beaten = [design for design in study.designs if not design.is_on_front]
    handles = axes.plot(*places(front[::-1]), "o-", color=NEUTRAL, linewidth=1, drawstyle="steps-post",
                        zorder=3, label="The front")
    if beaten:
        handles += axes.plot(*places(beaten), "o", color=IDLE, markersize=5, label="Off the front")
    handles += axes.plot(*places(study.designs[:1]), "*", color=USEFUL, markersize=14, zorder=4,
                         label="The winner")
    handles.append(axes.axvline(budget, color=INK, linestyle="--", linewidth=1,
                                label=f"Budget, {dollars(budget)}"))
    # The axes span only the designs and the budget, since costs often differ by less than 1%.
    axes.update_datalim([(budget, SCORE.of(study.designs[0].result))])
    axes.margins(0.08, 0.12)
    number_points(axes, front + beaten[:MOST_BARS])
    describe_points(axes, *places(study.designs),
                    [f"{design.name}\n{PRICE.name}: {dollars(PRICE.of(design.result), 6)}\n"
                     f"{SCORE.line(design.result)}" for design in study.designs])
    axes.locator_params(axis="x", nbins=6)
    plain_ticks(axes.xaxis)
    plain_ticks(axes.yaxis)
    axes.grid()
    axes.legend(handles=handles, loc="lower left", bbox_to_anchor=(0, 1), ncols=len(handles))
    if front:
        bottom_legend(axes.figure, [Line2D([], [], linestyle="", label=front[index].name)
                                    for index in thinned(len(front), MOST_NAMED)], "On the front")
    cheapest = min(places(study.designs)[0])
    return Chart("front", "No design beats one on the front in both cost and throughput. The numbers are "
                          f"places in the table. The cheapest design costs {cheapest / budget:.2%} of the "
                          "budget, and the axes do not start at zero.", axes.figure)


def capital_chart(study: DesignStudy) -> Chart:
    designs, parts = study.designs[:MOST_BARS], priced_parts(study)
    axes = new_axes("Where each design's money goes", PRICE.label, height=height_for(1.2 * len(designs)))
    for row, design in enumerate(designs):
        left, total = 0.0, PRICE.of(design.result)
        for field, colour in parts.items():
            price = design.result.get(field, 0.0)
            describe_bars(axes.barh(row, price, 0.7, left, color=colour),
                          [f"{design.name}\n{METRICS[field].name}: {dollars(price)} ({price / total:.1%})"])
            if price > 0.08 * study.summary["budget_usd"]:
                axes.text(left + price / 2, row, f"{price / total:.0%}", ha="center", va="center", fontsize=8,
                          color=INK if field == "capital.power_usd" else "white")
            left += price
        write_beside(axes, left, row, number(total, 4))
    label_rows(axes, [design.name for design in designs])
    axes.set_xlim(0, 1.16 * max(PRICE.of(design.result) for design in designs))
    axes.locator_params(axis="x", nbins=6)
    plain_ticks(axes.xaxis)
    bottom_legend(axes.figure, [Patch(color=colour, label=METRICS[field].name)
                                for field, colour in parts.items()])
    return Chart("capital", "What a design does not spend on its fabric, storage and power, it can spend on "
                            f"GPUs.{cut_note(study)}", axes.figure)
