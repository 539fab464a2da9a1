"""Headlines, the fabric, designs and the report's own parts, on small folders that the tests write."""

import base64
import csv
import hashlib
import itertools
import json
import re
import tempfile
import unittest
from pathlib import Path

from lockstep.errors import InputError
from lockstep.plots.fabric_chart import MOST_CELLS, fabric_chart, marked_table, read_fabric
from lockstep.plots.folders import page_of
from lockstep.plots.hover import describe_bars, describe_points
from lockstep.plots.report import Page, page_html, render
from lockstep.plots.style import Chart, new_axes
from lockstep.plots.tables import Table, ranks_of

MARKUP = '</title></svg></script><script>x</script><b a="'


class WrittenFolderTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def write_json(self, name, **fields):
        (self.folder / name).write_text(json.dumps({"format_version": 1, **fields}))

    def write_csv(self, name, header, rows):
        with open(self.folder / name, "w", newline="") as file:
            csv.writer(file).writerows([header, *rows])


class HeadlineTest(WrittenFolderTest):
    def sweep(self, vary, days):
        self.write_json("study.json", command="sweep", description="", metrics=["run.days.mean"], vary=vary)
        self.write_csv("results.csv", ["status", "run.days.mean", "file"],
                       [["ok", value, f"points/{index:05}.json"] for index, value in enumerate(days)])
        (self.folder / "points").mkdir(exist_ok=True)
        for index, value in enumerate(days):
            self.write_json(f"points/{index:05}.json", run={"days": {"mean": value}},
                            step={"time_s": 1, "breakdown_s": {"compute": 1}})
        return page_of(self.folder, [])

    def test_a_small_model_on_a_slow_gpu_is_not_ranked_above_a_large_one_on_a_fast_gpu(self):
        page = self.sweep([{"model": ["small", "large"]}, {"cluster.gpu": ["slow", "fast"]}], [2, 1, 20, 10])
        self.assertEqual(page.answer, "In each of the 2 jobs, time to train is best at GPU = fast.")
        self.assertEqual([row[:3] for row in page.tables[0].rows],
                         [["model = small", "GPU = fast", "1.00"], ["model = large", "GPU = fast", "10.0"]])

    def test_jobs_may_have_different_winners_within_one_axis(self):
        page = self.sweep([{"training.seq_len": [1, 1, 2, 2], "plan.cp": [1, 2, 1, 2]}], [1, 2, 9, 8])
        self.assertIn("at cp = 1 for sequence length = 1; at cp = 2 for sequence length = 2", page.answer)

    def test_a_batch_that_grows_with_the_gpus_makes_different_jobs(self):
        page = self.sweep([{"cluster.gpus": [8, 16], "training.global_batch": [8, 16]}], [2, 1])
        self.assertIn("not ranked", page.answer)
        self.assertNotIn("best", page.answer + page.facts_title)

    def test_a_job_key_that_stays_the_same_leaves_one_job(self):
        page = self.sweep([{"cluster.gpus": [8, 16], "training.global_batch": [8, 8]}], [2, 1])
        self.assertIn("best, 1.00 days, at GPUs = 16", page.answer)

    def test_points_tie_even_across_a_rounding_boundary(self):
        vary = [{"plan.tp": [1, 2, 4]}]
        self.assertIn("2 points that tie: tp = 1 or 2.", self.sweep(vary, [5.004, 5.006, 6]).answer)
        self.assertIn("all 3 points", self.sweep(vary, [5, 5, 5]).answer)
        self.assertNotIn("tie", self.sweep(vary, [5, 5.1, 6]).answer)

    def test_a_tie_names_the_axis_that_makes_no_difference(self):
        vary = [{"plan.tp": [1, 2]}, {"plan.pp": [1, 2]}]
        self.assertIn("tie: tp = 2, with any pp.", self.sweep(vary, [6, 7, 5, 5]).answer)
        self.assertIn("tie: tp = 1, pp = 1; tp = 2, pp = 2.", self.sweep(vary, [5, 6, 7, 5]).answer)

    def test_a_heat_map_is_drawn_only_where_lines_are_many(self):
        for rows, is_drawn in ((2, False), (5, True)):
            page = self.sweep([{"plan.tp": [1, 2, 3, 4, 5, 6]}, {"plan.pp": list(range(1, rows + 1))}],
                              range(1, 6 * rows + 1))
            self.assertEqual(any(chart.name.startswith("heat-map") for chart in page.charts), is_drawn)


class FabricTest(WrittenFolderTest):
    def devices(self, rows):
        self.write_csv("fabric.csv", "tier,device,mean_use,peak_use,slow,dead,limiting".split(","), rows)
        return read_fabric(self.folder / "fabric.csv")

    def test_a_cell_hides_neither_a_hot_spot_nor_a_mark(self):
        # A count that the cells do not divide, with the dead cable in the short last cell.
        count, hot = 4099, 1001
        devices = self.devices([["nic", f"node{node}", 0.9 if node == hot else 0.1, 0.5, int(node == hot),
                                 int(node == count - 1), 0] for node in range(count)])
        figure = fabric_chart(devices).figure
        axes = figure.axes[0]
        means = list(axes.collections[0].get_array().reshape(2, -1)[0])
        self.assertLessEqual(len(means), MOST_CELLS)
        self.assertEqual(sorted(means), [10] * (len(means) - 1) + [90])
        self.assertEqual({line.get_label(): list(line.get_xdata()) for line in axes.lines},
                         {"Slow": [means.index(90) + 0.5], "Dead": [len(means) - 0.5]})
        self.assertIn("Slow: node1001\nDead: node4098", axes.get_title("left"))
        self.assertIn("90.0% at node1001", figure.spots[means.index(90)].text)
        self.assertEqual([row[0] for row in marked_table(devices).rows], ["node1001", "node4098"])

    def test_the_first_tier_is_at_the_bottom_and_names_stay_as_written(self):
        devices = self.devices([["low", "007", 0, 0, 1, 0, 0], ["high", "1e3", 0, 0, 0, 0, 1]])
        self.assertEqual([axes.get_title("left") for axes in fabric_chart(devices).figure.axes[:2]],
                         ["high: 1 device\nLimiting: 1e3", "low: 1 device\nSlow: 007"])


class DesignTest(WrittenFolderTest):
    # The fabric, the throughput and the price, best first. The second is dearer and slower than the first.
    DESIGNS = [("rail-only", 300, 998), (MARKUP, 200, 999), ("fat-tree", 100, 995)]

    def page(self, workloads, designs=DESIGNS):
        self.write_json("study.json", command="design", description="")
        self.write_json("design.json", budget_usd=1000, reason="It buys more.", front=[0, 2], warnings=[])
        fields = ["tokens_per_s", "gpus", "global_batch", "plan", "step_s", "mfu", "goodput"]
        header = ["cluster.fabric.kind", "status", "cluster.gpus", "score.tokens_per_s",
                  *(f"capital.{part}_usd" for part in ("total", "gpus", "fabric", "storage", "power")),
                  "capital.power_mw",
                  *(f"workloads.{name}.{field}" for name, field in itertools.product(workloads, fields))]
        rows = [[kind, "ok", 16, rate, price, price - 300, 200, 40, 60, 1,
                 *[rate, 16, 32, "tp 8", 1, 0.4, 0.9] * len(workloads)] for kind, rate, price in designs]
        self.write_csv("results.csv", header, rows + [["torus", "no plan fits"] + [""] * (len(header) - 2)])
        return page_of(self.folder, [])

    def test_it_leads_with_the_reason_and_marks_the_front_and_the_budget(self):
        page = self.page(["dense", "moe"])
        self.assertEqual(page.answer, "It buys more.")
        figures = {chart.name: chart.figure for chart in page.charts}
        self.assertEqual([axes.get_title() for axes in figures["designs"].axes], ["The mix", "dense", "moe"])
        front = figures["front"].axes[0]
        lines = {line.get_label(): list(line.get_xdata()) for line in front.lines}
        self.assertEqual((lines["The front"], lines["Budget, $1,000"]), ([995, 998], [1000, 1000]))
        low, high = front.get_xlim()
        self.assertTrue(990 < low < 995 and 1000 < high < 1005)
        self.assertEqual(sum(bar.get_width() for bar in figures["capital"].axes[0].patches), 998 + 999 + 995)
        self.assertEqual(page.tables[-1].rows, [["torus", "no plan fits"]])
        self.assertNotIn("<b ", page_html(page, [b""] * 3))

    def test_one_workload_has_one_panel(self):
        self.assertEqual(len(self.page(["dense"]).charts[0].figure.axes), 1)

    def test_sorted_rows_and_an_unfinished_study_are_refused(self):
        with self.assertRaisesRegex(InputError, "sorted or removed"):
            self.page(["dense"], self.DESIGNS[::-1])
        (self.folder / "design.json").unlink()
        with self.assertRaisesRegex(InputError, "has not finished"):
            page_of(self.folder, [])


class ReportTest(unittest.TestCase):
    def test_amounts_sort_by_size_and_names_by_their_numbers(self):
        for column in (["900 µs", "20.0 ms", "1.20 s", "2.00 min"], ["-5.0%", "+2.0%", "+10.0%"],
                       ["999", "16,384", "1.5M", "2B"], ["512B", "4KiB", "1MiB"], ["400Gb/s", "100GB/s"],
                       ["leaf9", "leaf10", "spine1"]):
            self.assertEqual(list(ranks_of(column[::-1])), column)

    def test_a_spot_lies_over_its_bar_or_marker(self):
        axes = new_axes("", "")
        describe_bars(axes.bar(0, 5, 2, align="edge"), ["bar"])
        describe_points(axes, [5, 6], [10, float("nan")], ["point", "missing"])
        axes.set(xlim=(0, 10), ylim=(0, 10))
        render(Chart("", "", axes.figure))
        frame = axes.get_position()
        bar, point = axes.figure.areas()
        for found, share in ((bar.left, frame.x0), (bar.top + bar.height, 1 - frame.y0),
                             (bar.width, frame.width / 5), (bar.height, frame.height / 2),
                             (point.left + point.width / 2, frame.x0 + frame.width / 2),
                             (point.top + point.height / 2, 1 - frame.y1)):
            self.assertAlmostEqual(found, 100 * share)

    def test_only_the_pages_own_script_may_run_and_text_stays_text(self):
        axes = new_axes("", "")
        describe_points(axes, [0], [0], [MARKUP])
        html = page_html(Page(MARKUP, MARKUP, charts=[Chart("", MARKUP, axes.figure)],
                              tables=[Table(MARKUP, [MARKUP], [[MARKUP]])]), [b""])
        script, = re.findall(r"<script>(.*?)</script>", html, re.DOTALL)
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        self.assertIn(f"script-src 'sha256-{digest}'", html)
        self.assertNotIn("<b ", html)
        self.assertIn(script, page_html(Page("", ""), []))
