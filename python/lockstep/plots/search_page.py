"""The report of a plan search."""

import math
from pathlib import Path

from ..errors import InputError
from .comparison_charts import breakdown_chart, time_and_cost_chart
from .grid import is_job_key
from .layouts_page import layouts_page
from .losses import basis_of, largest_losses
from .metrics import METRICS, Metric, value_text
from .plan_names import differing_keys, key_text, labelled, plan_text
from .ranking import ties
from .report import Page
from .results import Fields, read_json, read_result, read_table, rows_of
from .run_page import facts_of, job_of
from .step_charts import memory_chart, waterfall_chart
from .style import Chart
from .tables import Table

TIME = METRICS["score.hours_per_billion_tokens"]
COST = METRICS["score.usd_per_billion_tokens"]
MOST_BARS = 16


def plan_in(rows: list[Fields], row: int, headline: Fields, folder: Path) -> Fields:
    """A row of results.csv, with the keys' values as search.json has them: the table has only their text."""
    if row >= len(rows) or not math.isclose(rows[row].get("step.time_s", 0), headline["step_time_s"]):
        raise InputError(f"{folder / 'results.csv'}: its rows were sorted or removed; run the search again")
    return {**rows[row], **headline["values"]}


def plans_table(title: str, plans: list[Fields], keys: list[str]) -> Table:
    shown = [metric for metric in (METRICS["step.time_s"], METRICS["step.mfu"], METRICS["memory.peak_bytes"],
                                   TIME, COST) if any(metric.field in plan for plan in plans)]
    # The keys that all plans share come last, so that they do not push the scores off the page.
    first = differing_keys(plans, keys)
    last = [key for key in keys if key not in first and plans[0][key] is not None]
    return Table(title, [*map(key_text, first), *(metric.label for metric in shown), *map(key_text, last)],
                 [[*(value_text(plan[key]) for key in first), *(metric.cell(plan) for metric in shown),
                   *(value_text(plan[key]) for key in last)] for plan in plans])


def plans_chart(name: str, title: str, plans: list[Fields], keys: list[str]) -> Chart:
    chart = breakdown_chart(title, "Plan", labelled(plans[:MOST_BARS], keys))
    return Chart(name, f"{chart.caption} mb is the micro-batch, and vs the virtual stages.", chart.figure)


def jobs_among(plans: list[Fields], keys: list[str]) -> list[str]:
    """The job of each plan, which is empty if the search varied nothing about the work."""
    return [plan_text(plan, [key for key in keys if is_job_key(key)]) for plan in plans]


def answer_of(summary: Fields, leaders: list[Fields], bests: list[Fields], score: Metric) -> str:
    keys = list(summary["leaders"][0]["values"])
    jobs = jobs_among(leaders, keys)
    best = f"{plan_text(leaders[0], keys)}: {score.text(leaders[0])} per billion tokens."
    if (count := len(set(jobs_among(bests, keys)))) > 1:
        answer = (f"The search covers {count:,} different jobs, and a table below has the best plan of each. "
                  f"For one of them it is {best}")
    else:
        answer = f"Of {summary['plans']:,} plans, the best is {best}"
    tied = sum(job == jobs[0] and ties(score, plan, leaders[0]) for job, plan in zip(jobs, leaders)) - 1
    if tied:
        answer += (f" It ties with {'at least ' if tied + 1 == len(leaders) else ''}{tied:,} other "
                   f"plan{'s' if tied > 1 else ''}.")
    return answer


def search_page(folder: Path) -> Page:
    summary = read_json(folder / "search.json")
    if not summary["leaders"]:
        raise InputError(f"{folder}: the search found no plan; search.json says why")
    if "layouts" in summary:
        return layouts_page(folder, summary)
    rows = rows_of(read_table(folder / "results.csv", ["status"]).head(summary["simulated"]))
    leaders = [plan_in(rows, row, leader, folder) for row, leader in enumerate(summary["leaders"])]
    bests = [plan_in(rows, best["row"], best, folder) for best in summary["best_at_each_point"]]
    keys = list(summary["leaders"][0]["values"])
    winner = read_result(folder / summary["leaders"][0]["file"])
    is_by_time = summary["objective"] == "time"

    charts = [plans_chart("breakdown", "The best plans, by where a step's time goes", leaders, keys)]
    tables = [plans_table("The best plans", leaders, keys)]
    if len(bests) > 1:
        if not all(plan in leaders[:MOST_BARS] for plan in bests):
            charts.append(plans_chart("breakdown-by-point", "The best plan at each point", bests, keys))
        tables.append(plans_table("The best plan at each point", bests, keys))
    priced = [plan for plan in bests if COST.field in plan]
    is_one_job = len(set(jobs_among(bests, keys))) == 1
    if is_one_job and len({f"{COST.of(plan) / TIME.of(plan):.3g}" for plan in priced}) > 1:
        charts.append(time_and_cost_chart("Plan", labelled(priced, keys), TIME, COST))
    tables.append(Table("Why the others were rejected", ["Plans", "Reason", "For example"],
                        [[f"{group['plans']:,}", group["reason"],
                          group["example"]["status"].split(": ", 1)[-1]]
                         for group in summary["rejected"]]))
    return Page(title=f"The {'fastest' if is_by_time else 'cheapest'} plan for {job_of(winner)}",
                question=read_json(folder / "study.json")["description"],
                answer=answer_of(summary, leaders, bests, TIME if is_by_time else COST),
                facts=facts_of(winner),
                losses_title=f"The winner's largest losses, as shares of {basis_of(winner)}",
                losses=largest_losses(winner),
                warnings=winner.get("warnings", []),
                charts=[*charts, waterfall_chart(winner), memory_chart(winner)],
                tables=tables)
