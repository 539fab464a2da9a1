"""The report of a design study: which machine to buy."""

from pathlib import Path

from .design_charts import PRICE, SCORE, capital_chart, designs_chart, front_chart, priced_parts
from .designs import DesignStudy, read_designs, workload_metric
from .grid import key_name
from .metrics import METRICS, Metric, dollars, number, shortened
from .report import Page
from .results import read_json
from .tables import Table

POWER = METRICS["capital.power_mw"]
WORKLOAD_METRICS = [SCORE, Metric("step_s", "Step time", "s"), METRICS["step.mfu"], METRICS["run.goodput"]]


def designs_table(study: DesignStudy) -> Table:
    shown = [*(METRICS[field] for field in priced_parts(study)), POWER]
    return Table("The designs",
                 ["Place", *map(key_name, study.keys), "GPUs bought", SCORE.label, PRICE.label,
                  "On the front", *(metric.label for metric in shown)],
                 [[str(design.place), *design.values.values(), design.gpus, SCORE.cell(design.result),
                   number(PRICE.of(design.result), 5), "yes" if design.is_on_front else "no",
                   *(metric.cell(design.result) for metric in shown)] for design in study.designs])


def plans_table(study: DesignStudy) -> Table:
    table = Table("The plan of each workload", ["Design", "Workload", "GPUs used", "Global batch", "Plan",
                                                *(metric.label for metric in WORKLOAD_METRICS)], [])
    for design in study.designs:
        for name in study.workloads:
            gpus, batch, plan = (design.result[f"workloads.{name}.{field}"]
                                 for field in ("gpus", "global_batch", "plan"))
            table.rows.append([f"{design.place}. {design.label}", name, f"{gpus:,.0f}", f"{batch:,.0f}",
                               str(plan), *(workload_metric(name, metric).cell(design.result)
                                            for metric in WORKLOAD_METRICS)])
    return table


def failures_table(study: DesignStudy) -> Table:
    return Table("Designs without a result", [*map(key_name, study.keys), "Why"],
                 [[*design.values.values(), design.result["status"]]
                  for design in study.tried if not design.is_ok])


def warnings_of(study: DesignStudy) -> list[str]:
    failed = len(study.tried) - len(study.designs)
    counted = [f"{failed:,} of {len(study.tried):,} designs have no result; the last table says why."]
    of_winner = str(study.designs[0].result.get("warnings", "")).split(" | ")
    warnings = (counted if failed else []) + study.summary["warnings"] + of_winner
    return [warning for warning in dict.fromkeys(warnings) if warning]


def design_page(folder: Path) -> Page:
    study = read_designs(folder)
    winner = study.designs[0]
    power = f" and {study.summary['power_mw']:,g} MW" if study.summary.get("power_mw") else ""
    # The facts above the figures already say what one design achieves.
    compared = [designs_chart(study), front_chart(study)] if len(study.designs) > 1 else []
    return Page(title=f"The best cluster for {dollars(study.summary['budget_usd'], 4)}{power}",
                question=read_json(folder / "study.json").get("description", ""),
                answer=study.summary["reason"],
                facts_title=f"The winner: {shortened(winner.label, 80)}",
                facts={"GPUs bought": winner.gpus,
                       **{metric.name: metric.text(winner.result) for metric in (SCORE, PRICE, POWER)}},
                warnings=warnings_of(study),
                charts=[*compared, capital_chart(study)],
                tables=[designs_table(study), plans_table(study), failures_table(study)])
