"""The report of a search for the cheapest way to serve a load."""

from pathlib import Path

from .grid import Point
from .grid_charts import draw_bars
from .metrics import METRICS, value_text
from .plan_names import key_text, labelled, plan_text
from .report import Page
from .results import Fields, read_json, read_result
from .run_page import facts_of, job_of
from .serving_charts import sizing_charts
from .style import NEUTRAL, Chart, height_for, label_rows, new_axes
from .tables import Table

SHOWN = ["score.usd_per_hour", "serving.sustained.ttft_s", "serving.sustained.time_per_token_s",
         "serving.targets.max_requests_per_s"]


def cost_chart(points: list[Point]) -> Chart:
    is_priced = all("score.usd_per_hour" in point.result for point in points)
    metric = METRICS["score.usd_per_hour" if is_priced else "score.gpus"]
    axes = new_axes("The cheapest layouts that meet the targets", metric.label, "", height_for(len(points)))
    draw_bars(axes, [float(row) for row in range(len(points))], points, metric, 0.7, NEUTRAL)
    label_rows(axes, [point.label for point in points])
    return Chart("layouts", "Each has the fewest replicas of its shape that sustain the load.", axes.figure)


def layouts_page(folder: Path, summary: Fields) -> Page:
    keys = list(summary["leaders"][0]["values"])
    leaders: list[Fields] = [{**read_result(folder / leader["file"]), **leader["values"]}
                             for leader in summary["leaders"]]
    shown = [METRICS[field] for field in SHOWN]
    winner = leaders[0]
    return Page(title=f"The cheapest way to serve {job_of(winner)}",
                question=read_json(folder / "study.json")["description"],
                answer=f"Of {summary['layouts']:,} layouts, the cheapest has {plan_text(winner, keys)}.",
                facts=facts_of(winner),
                warnings=winner.get("warnings", []),
                charts=[cost_chart(labelled(leaders, keys)), *sizing_charts(winner)],
                tables=[Table("The cheapest layouts",
                              [*map(key_text, keys), *(metric.label for metric in shown)],
                              [[*(value_text(layout[key]) for key in keys),
                                *(metric.cell(layout) for metric in shown)] for layout in leaders]),
                        Table("Layouts that do not work", ["Layout", "Why"],
                              [[plan_text(layout["values"], keys), layout["status"].split(": ", 1)[-1]]
                               for layout in summary["rejected"]])])
