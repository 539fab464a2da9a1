"""The report of a plan search."""

from pathlib import Path

from comparison_charts import breakdown_chart, time_and_cost_chart
from grid import Point
from losses import largest_losses
from metrics import METRICS, shortened, value_text
from report import Page, Table
from results import Fields, InputError, read_json, read_result, read_table, rows_of
from run_page import facts_of, job_of
from step_charts import memory_chart, waterfall_chart

TIME = METRICS["score.hours_per_billion_tokens"]
COST = METRICS["score.usd_per_billion_tokens"]
SHORT_KEYS = {"plan.micro_batch": "mb", "plan.virtual_stages": "vs",
              "cluster.gpus": "GPUs", "cluster.gpu": ""}
MOST_BARS = 12


def plan_text(plan: Fields, keys: list[str]) -> str:
    return ", ".join(f"{key.removeprefix('plan.')} {value_text(plan[key])}" for key in keys)


def labelled(plans: list[Fields], keys: list[str]) -> list[Point]:
    """Each under the keys in which the plans differ, in a short form."""
    differing = [key for key in keys if len({plan[key] for plan in plans}) > 1] or keys[:1]
    points = []
    for plan in plans:
        words = [f"{SHORT_KEYS.get(key, key.split('.')[-1])} {value_text(plan[key])}" for key in differing]
        label = ", ".join(word.strip().removeprefix("recompute ") for word in words)
        points.append(Point((), shortened(label, 60), plan))
    return points


def search_tables(summary: Fields, plans: list[Fields], keys: list[str]) -> list[Table]:
    shown = [metric for metric in (METRICS["step.time_s"], METRICS["step.mfu"], METRICS["memory.peak_bytes"],
                                   TIME, COST) if metric.field in plans[0]]
    header = [key.removeprefix("plan.").replace("_", " ") for key in keys] + [metric.name for metric in shown]
    leaders = [[value_text(plan[key]) for key in keys] + [metric.text(plan) for metric in shown]
               for plan in plans[:len(summary["leaders"])]]
    rejected = [[f"{group['plans']:,}", group["reason"], group["example"]["status"]]
                for group in summary["rejected"]]
    return [Table("The best plans", header, leaders),
            Table("Why the others were not simulated", ["Plans", "Reason", "For example"], rejected)]


def search_page(folder: Path) -> Page:
    summary = read_json(folder / "search.json")
    if not summary["leaders"]:
        raise InputError(f"{folder}: the search found no plan; search.json says why")
    table = read_table(folder / "results.csv", ["status"])
    plans = rows_of(table[table["status"] == "ok"])
    keys = list(summary["leaders"][0]["values"])
    winner = read_result(folder / summary["leaders"][0]["file"])
    is_by_time = summary["objective"] == "time"

    leaders = labelled(plans[:min(len(summary["leaders"]), MOST_BARS)], keys)
    charts = [breakdown_chart("The best plans, by where a step's time goes", leaders)]
    charts[0].caption += " mb is the micro-batch, vs the virtual stages, and a last word the recomputation."
    if len({f"{COST.of(plan) / TIME.of(plan):.3g}" for plan in plans}) > 1:
        priced = [plan for plan in plans if COST.field in plan]
        charts.append(time_and_cost_chart(labelled(priced, keys), TIME, COST))
    return Page(title=f"The {'fastest' if is_by_time else 'cheapest'} plan for {job_of(winner)}",
                question=read_json(folder / "study.json")["description"],
                answer=f"Of {summary['plans']:,} plans, the best is {plan_text(plans[0], keys)}: "
                       f"{(TIME if is_by_time else COST).text(winner)} per billion tokens.",
                facts=facts_of(winner),
                losses_title="The winner's largest losses, as shares of the peak rate",
                losses=largest_losses(winner),
                warnings=winner.get("warnings", []),
                charts=[*charts, waterfall_chart(winner), memory_chart(winner)],
                tables=search_tables(summary, plans, keys))
