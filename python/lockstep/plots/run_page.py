"""The report of one run: a training step, a whole run, inference, a server, or a replayed trace."""

from pathlib import Path

import pandas

from .fabric_chart import fabric_chart, marked_table, read_fabric
from .jobs_charts import jobs_answer, jobs_charts, jobs_of, jobs_table
from .losses import basis_of, largest_losses
from .metrics import METRICS, duration, number, shortened
from .report import Page
from .results import Fields, fits, read_result, read_table
from .run_charts import finish_chart, interval_chart, progress_chart
from .serving_charts import serving_answer, serving_charts
from .step_charts import memory_chart, network_chart, pipeline_chart, request_chart, waterfall_chart
from .style import Chart
from .tables import Table

FACTS = ["run.days.mean", "run.goodput", "run.cost_usd", "run.gpu_hours", "run.energy_mwh", "step.time_s",
         "step.tokens_per_s", "step.mfu", "inference.ttft_s", "inference.time_per_token_s",
         "inference.output_tokens_per_s", "inference.cost_per_million_tokens_usd",
         "serving.output_tokens_per_s", "serving.ttft_s.p90", "serving.time_per_token_s.p90",
         "serving.cost_per_million_tokens_usd", "serving.targets.max_requests_per_s", "memory.peak_bytes",
         "collective.time_s", "collective.busbw_bytes_per_s", "capital.total_usd", "capital.fabric_usd",
         "capital.power_mw", "sharing.mean_slowdown", "sharing.worst_slowdown", "sharing.tokens_per_s"]


def facts_of(result: Fields) -> dict[str, str]:
    return {METRICS[field].name: METRICS[field].text(result) for field in FACTS if field in result}


def job_of(result: Fields) -> str:
    """"llama3.1-405b on 16,384 × h100-sxm"."""
    model = result.get("scenario.model.name", "a model" if "memory.fits" in result else "a trace")
    model = result.get("collective.op", f"{len(result['jobs']):,} jobs" if "jobs" in result else model)
    gpu = result.get("scenario.cluster.gpu.name", "GPU")
    return f"{shortened(model, 80)} on {result['scenario.cluster.gpus']:,} × {shortened(gpu, 80)}"


def answer_of(result: Fields) -> str:
    if "jobs" in result:
        answer = jobs_answer(jobs_of(result))
    elif "inference.ttft_s" in result:
        answer = (f"The first token takes {duration(result['inference.ttft_s'])}, and each after it "
                  f"{duration(result['inference.time_per_token_s'])}.")
    elif "serving.requests" in result:
        answer = serving_answer(result)
    elif "run.days.mean" in result:
        answer = (f"Training on {number(result['run.tokens'])} tokens takes "
                  f"{number(result['run.days.mean'])} days")
        early, late = number(result["run.days.p5"]), number(result["run.days.p95"])
        answer += f", and in nine trials of ten between {early} and {late}." if early != late else "."
    elif "collective.time_s" in result:
        answer = f"The collective takes {duration(result['collective.time_s'])}."
    else:
        answer = f"A step takes {duration(result['step.time_s'])}."
    if crossing := result.get("step.between_sites_s"):
        answer += f" Each step waits {duration(crossing)} for traffic between the sites."
    return answer if fits(result) else answer + " But the plan does not fit in memory."


def faults_of(cause: Fields) -> float:
    return float(cause["interruptions"] + cause.get("episodes", 0))


def run_charts(result: Fields, devices: pandas.DataFrame, folder: Path) -> list[Chart]:
    charts = jobs_charts(jobs_of(result)) if "jobs" in result else []
    if "step.time_s" in result:
        charts.append(waterfall_chart(result))
    if "inference.ttft_s" in result:
        charts.append(request_chart(result))
    if "serving.requests" in result:
        charts += serving_charts(result, folder)
    if any(map(faults_of, result.get("run.causes", []))) and (folder / "events.csv").exists():
        events = read_table(folder / "events.csv", ["time_days", "event", "progress", "lost_s"])
        charts.append(progress_chart(result, events))
    if len(result.get("run.days_histogram", [])) > 1:
        charts.append(finish_chart(result))
    if result.get("run.goodput_by_interval"):
        charts.append(interval_chart(result))
    if "step.time_s" in result and (folder / "pipeline.csv").exists():
        calls = read_table(folder / "pipeline.csv", ["stage", "name", "start_s", "end_s"])
        charts += [pipeline_chart(calls)] if len(calls) else []
    if result.get("network.tiers"):
        charts.append(network_chart(result))
    if len(devices):
        charts.append(fabric_chart(devices))
    if result.get("memory.stages"):
        charts.append(memory_chart(result))
    return charts


def run_tables(result: Fields) -> list[Table]:
    links = [[link["name"], link["tier"], f"{link['mean_use']:.1%}", f"{link['peak_use']:.1%}"]
             for link in result.get("network.busiest_links", [])]
    causes = [[cause["name"], cause.get("effect", "stop"), f"{faults_of(cause):,.1f}"]
              for cause in result.get("run.causes", [])]
    return [jobs_table(jobs_of(result)),
            Table("The busiest links", ["Link", "Tier", "Mean use", "Peak use"], links),
            Table("Faults by cause", ["Cause", "Effect", "Mean number"], causes)]


def run_page(folder: Path) -> Page:
    result = read_result(folder / "result.json")
    # Folders of earlier releases have no fabric.csv.
    devices = read_fabric(folder / "fabric.csv") if (folder / "fabric.csv").exists() else pandas.DataFrame()
    return Page(title=job_of(result),
                question=result.get("scenario.description", ""),
                answer=answer_of(result),
                facts=facts_of(result),
                losses_title=f"The largest losses, as shares of {basis_of(result)}",
                losses=largest_losses(result),
                warnings=result.get("warnings", []),
                charts=run_charts(result, devices, folder),
                tables=([marked_table(devices)] if len(devices) else []) + run_tables(result))
