"""The plotting scripts, on folders that the program writes. ctest sets LOCKSTEP and PYTHONPATH."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from html.parser import HTMLParser
from pathlib import Path

from lockstep.errors import InputError
from lockstep.plots.comparison_charts import frontier, gpu_seconds_per_token, scaling_shares
from lockstep.plots.folders import page_of
from lockstep.plots.grid import Point
from lockstep.plots.losses import INTERRUPTIONS, SLOW_KERNELS, STEP_CAUSES, losses_from_peak, useful_share
from lockstep.plots.metrics import metric_of
from lockstep.plots.report import page_html
from lockstep.plots.results import read_result, read_table

EXAMPLES = Path(__file__).parents[2] / "examples"
NAME = '<script>x</script>" $\\frac{$'
MODEL = {"name": NAME, "layers": 8, "hidden": 1024, "heads": 8, "vocab": 1024}
TRAINING = {
    "description": NAME,
    "model": MODEL,
    "cluster": {"gpu": "h100-sxm", "gpus": 16, "price_per_gpu_hour": 2},
    "plan": {"pp": 2},
    "training": {"global_batch": 64, "seq_len": 1024, "tokens": 1e12},
    "failures": {"mtbf": "6h"},
    "trials": 10,
}
INFERENCE = {
    "model": MODEL,
    "cluster": {"gpu": "h100-sxm", "gpus": 1},
    "inference": {"input_tokens": 128, "output_tokens": 16, "batch": 1},
}
SERVER = {**INFERENCE, "inference": {"input_tokens": 128, "output_tokens": 16, "load": {"concurrency": 1}}}


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.names, self.sources, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.names.append(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def names_of(page):
    return {chart.name for chart in page.charts}


class ArithmeticTest(unittest.TestCase):
    def test_scaling_losses_are_the_growth_of_each_cause(self):
        def job(compute, bubble, goodput):
            return {"step.time_s": compute + bubble, "step.tokens_per_s": 100 / (compute + bubble),
                    "step.breakdown_s.compute": compute, "step.breakdown_s.bubble": bubble,
                    "run.goodput": goodput}

        # 80 + 10 GPU-seconds a step become 80 + 20, and a goodput of 0.8 makes that 125.
        efficiency, losses = scaling_shares(job(4, 1, 0.8), 20, gpu_seconds_per_token(job(8, 1, 1), 10))
        self.assertAlmostEqual(efficiency, 90 / 125)
        self.assertAlmostEqual(losses[SLOW_KERNELS], 0)
        self.assertAlmostEqual(losses[STEP_CAUSES["bubble"]], 10 / 125)
        self.assertAlmostEqual(losses[INTERRUPTIONS], 25 / 125)

    def test_each_level_of_the_waterfall_loses_from_what_the_one_before_leaves(self):
        # Kernels run at half the peak for 8 s of a 10 s step, and a tenth of the run goes to restarts.
        losses = losses_from_peak({"step.time_s": 10, "step.mfu": 0.4, "step.breakdown_s.compute": 8,
                                   "step.breakdown_s.bubble": 2, "run.split_days.training": 9,
                                   "run.split_days.restart": 1})
        self.assertEqual({cause.name: round(share, 9) for cause, share in losses.items() if share},
                         {"Kernels below peak": 0.5, "Pipeline bubble": 0.1, "Restarting": 0.04})

    def test_the_frontier_leaves_out_what_is_both_slower_and_dearer(self):
        points = [Point((), label, {"time": time, "cost": cost})
                  for label, time, cost in [("slow", 9, 1), ("beaten", 5, 6), ("fast", 1, 9), ("fair", 4, 5)]]
        best = frontier(points, metric_of("time"), metric_of("cost"))
        self.assertEqual([point.label for point in best], ["fast", "fair", "slow"])


class FolderTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.out = self.folder / "out"

    def lockstep(self, *arguments, **environment):
        return subprocess.run([os.environ["LOCKSTEP"], *arguments], cwd=self.folder, text=True,
                              capture_output=True, env={**os.environ, **environment})

    def simulate(self, command, scenario, *options):
        (self.folder / "scenario.json").write_text(json.dumps(scenario))
        outcome = self.lockstep(command, "scenario.json", "--out", "out", *options)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)

    def test_a_run_has_every_figure_and_its_losses_sum_to_the_peak(self):
        self.simulate("run", TRAINING)
        page = page_of(self.out, [])
        self.assertEqual(names_of(page), {"waterfall", "progress", "finish", "checkpoint-interval",
                                          "pipeline", "network", "fabric", "memory"})
        self.assertIn("Price of the fabric", page.facts)
        for chart in page.charts:
            self.assertTrue(chart.figure.axes[-1].get_xlabel(), chart.name)
        result = read_result(self.out / "result.json")
        self.assertAlmostEqual(useful_share(result) + sum(losses_from_peak(result).values()), 1)
        tags = Tags(page_html(page, [b""] * len(page.charts)))
        self.assertEqual(tags.names.count("script"), 1)
        self.assertIn(NAME, tags.text)

        (self.out / "fabric.csv").unlink()
        self.assertEqual(names_of(page) - names_of(page_of(self.out, [])), {"fabric"})

    def test_the_waterfall_of_an_fp8_job_starts_from_the_fp8_peak(self):
        self.simulate("run", TRAINING, "--set", "training.precision=fp8")
        result = read_result(self.out / "result.json")
        page = page_of(self.out, [])
        axes = page.charts[0].figure.axes[0]
        self.assertEqual(axes.get_yticklabels()[0].get_text(), "FP8 peak")
        self.assertAlmostEqual(axes.patches[0].get_width(), result["scenario.cluster.gpu.tflops.fp8"])
        self.assertAlmostEqual(axes.patches[-1].get_width(),
                               result["step.tflops_per_gpu"] * result["run.goodput"])
        self.assertAlmostEqual(useful_share(result) + sum(losses_from_peak(result).values()), 1)
        self.assertAlmostEqual(float(page.facts["MFU"][:-1]), 100 * result["step.mfu"], delta=0.05)

    def test_a_sweep_of_fp8_jobs_counts_its_losses_from_the_fp8_peak(self):
        self.simulate("sweep", TRAINING, "--set", "training.precision=fp8", "--vary", "plan.zero=0,1")
        self.assertIn("the FP8 peak", page_of(self.out, []).losses_title)

    def test_a_search_does_not_rank_different_jobs(self):
        self.simulate("search", TRAINING, "--set", "cluster.gpus=2", "--vary", "training.seq_len=512,1024")
        self.assertIn("2 different jobs", page_of(self.out, []).answer)

    def test_a_sweep_names_its_best_point_and_explains_the_impossible(self):
        self.simulate("sweep", TRAINING, "--vary", "cluster.gpus=8,9,16", "--vary", "plan.zero=0,1")
        page = page_of(self.out, ["step.time_s"])
        self.assertEqual(names_of(page), {"scaling", "lines-step-time_s", "breakdown", "time-and-cost"})
        self.assertRegex(page.answer, "best.*GPUs = 16.*worst.*GPUs = 8")
        self.assertEqual([row[0] for row in page.tables[-1].rows], ["9", "9"])
        with self.assertRaisesRegex(InputError, "did you mean step.mfu"):
            page_of(self.out, ["step.mfuu"])

        header, *rows = (self.out / "results.csv").read_text().splitlines()
        (self.out / "results.csv").write_text("\n".join([header, *reversed(rows)]))
        with self.assertRaisesRegex(InputError, "sorted or removed"):
            page_of(self.out, [])

    def test_a_third_axis_becomes_panels_that_hold_every_point(self):
        self.simulate("sweep", INFERENCE, "--vary", "model.layers=4,8",
                      "--vary", "cluster.gpu=a100-80gb,h200", "--vary", "inference.precision=bf16,fp8")
        chart, = page_of(self.out, ["inference.total_s"]).charts
        self.assertEqual([axes.get_title() for axes in chart.figure.axes],
                         ["model layers = 4", "model layers = 8"])
        table = read_table(self.out / "results.csv", [])
        for axes, (_, rows) in zip(chart.figure.axes, table.groupby("model.layers")):
            bars = sorted(axes.patches, key=lambda bar: bar.get_y())
            self.assertEqual([bar.get_width() for bar in bars], list(rows["inference.total_s"].fillna(0)))

    def test_a_sweep_over_the_load_joins_the_points_of_each_layout(self):
        self.simulate("sweep", SERVER, "--vary", "inference.precision=bf16,fp8",
                      "--vary", "inference.load.concurrency=1,4,16")
        chart, = [chart for chart in page_of(self.out, []).charts if chart.name == "speeds"]
        table = read_table(self.out / "results.csv", [])
        curves = [line for line in chart.figure.axes[0].lines if line.get_label() in ("bf16", "fp8")]
        self.assertEqual(len(curves), 2)
        for curve in curves:
            rows = table[table["inference.precision"] == curve.get_label()]
            outputs = rows["serving.output_tokens_per_s_per_gpu"]
            for drawn, given in zip(curve.get_ydata(), outputs, strict=True):
                self.assertAlmostEqual(drawn / given, 1)

    def test_a_server_with_targets_and_its_search_are_drawn(self):
        sized = ["--set", 'inference.load={"requests_per_s": 50}', "--set", "inference.targets.ttft=1s"]
        self.simulate("run", SERVER, *sized)
        self.assertLessEqual({"rates", "speeds", "latencies", "requests"}, names_of(page_of(self.out, [])))
        shutil.rmtree(self.out)
        self.simulate("search", SERVER, *sized, "--set", "plan.pp=1")
        self.assertEqual(names_of(page_of(self.out, [])), {"layouts", "rates", "speeds"})

    def test_a_profile_stands_beside_its_replay(self):
        traces = str(EXAMPLES / "own-launch" / "profile")
        self.lockstep("profile", traces, "--set", "cluster.gpu=h100-sxm", "--set", "cluster.gpus=16",
                      "--out", "out").check_returncode()
        page = page_of(self.out, [])
        self.assertEqual(names_of(page), {"comparison", "ranks"})
        self.assertIn("wait most for rank 1", page.answer)
        measured = page.charts[0].figure.axes[0].containers[0]
        self.assertAlmostEqual(sum(bar.get_width() for bar in measured), 4712)

    def test_a_search_leads_with_its_winner(self):
        self.simulate("search", TRAINING, "--set", "plan.micro_batch=1", "--set", "plan.virtual_stages=1",
                      "--set", "plan.recompute=none", "--set", "plan.zero=1", "--vary", "cluster.gpus=2,4")
        winner = json.loads((self.out / "winner.json").read_text())
        page = page_of(self.out, [])
        self.assertIn(f"GPUs 4, tp {winner['plan']['tp']},", page.answer)
        self.assertEqual(names_of(page) - {"breakdown-by-point"},
                         {"breakdown", "time-and-cost", "waterfall", "memory"})
        self.assertEqual([row[0] for row in page.tables[1].rows], ["2", "4"])

    def test_a_design_study_shows_the_gpus_bought_and_all_of_their_price(self):
        self.simulate("design", TRAINING, "--budget", "1e6", "--vary", "cluster.gpu=h100-sxm,b200")
        page = page_of(self.out, [])
        table = read_table(self.out / "results.csv", [])
        self.assertEqual(page.answer, json.loads((self.out / "design.json").read_text())["reason"])
        self.assertEqual([chart.name for chart in page.charts], ["designs", "front", "capital"])
        self.assertEqual([int(row[2]) for row in page.tables[0].rows], list(table["cluster.installed_gpus"]))
        self.assertAlmostEqual(sum(bar.get_width() for bar in page.charts[2].figure.axes[0].patches),
                               table["capital.total_usd"].sum(), places=2)

    def test_a_validation_has_a_panel_for_each_table(self):
        (self.folder / "validation.csv").write_text(
            "table,id,source,gpu,measured,predicted,error,unit\n"
            "training,1,a,h100,10,12,0.2,s\n"
            "training,2,a,a100,20,19,-0.05,s\n"
            "inference,3,b,h100,2,2.1,0.05,tokens/s\n")
        page = page_of(self.folder, [])
        self.assertEqual(len(page.charts[0].figure.axes), 2)
        self.assertIn("the mean error is 10.0%", page.answer)

    def test_the_command_passes_over_a_bare_python_and_keeps_names_as_text(self):
        self.simulate("sweep", INFERENCE, "--vary", f"model.name={json.dumps(NAME)},other")
        bare = self.folder / "python3"
        bare.write_text(f'#!/bin/sh\nexec "{sys.executable}" -I -S "$@"\n')
        bare.chmod(0o755)
        outcome = self.lockstep("plot", "out", "--json", "--metric", "inference.total_s",
                                PATH=f"{self.folder}:{Path(sys.executable).parent}", LOCKSTEP_PYTHON="")
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        figures = [self.folder / path for path in json.loads(outcome.stdout)["figures"]]
        self.assertEqual([figure.stem for figure in figures], ["inference", "bars-inference-total_s"])
        for figure in figures:
            self.assertTrue(figure.read_bytes().startswith(b"\x89PNG"))
            self.assertIn("<svg", figure.with_suffix(".svg").read_text())

        tags = Tags((self.out / "report.html").read_text())
        self.assertEqual(tags.names.count("script"), 1)
        self.assertIn(NAME, tags.text)
        self.assertEqual([source[:5] for source in tags.sources], ["data:"] * len(figures))

        outcome = self.lockstep("plot", "out", LOCKSTEP_PYTHON=str(bare))
        self.assertEqual(outcome.returncode, 1)
        self.assertIn("python3-matplotlib", outcome.stderr)

    def test_the_scripts_run_alone_and_refuse_a_folder_without_results(self):
        outcome = subprocess.run([sys.executable, "-B", "-m", "lockstep.plots", self.folder],
                                 text=True, capture_output=True)
        self.assertEqual(outcome.returncode, 2)
        self.assertIn("holds no results", outcome.stderr)
