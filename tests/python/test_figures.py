"""lockstep.plot."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

import lockstep
from support import SCENARIO, ScratchTest


class FigureTest(ScratchTest):
    def test_a_table_is_drawn_with_its_own_numbers_and_no_file(self):
        table = lockstep.sweep(SCENARIO, {"training.seq_len": [256, 512, 1024]})
        figures = lockstep.plot(table, metrics=["step.tflops_per_gpu"])
        figure = figures["lines-step-tflops_per_gpu"]
        self.assertIsInstance(figure, Figure)
        self.assertEqual(list(figure.axes[0].lines[0].get_ydata()), list(table["step.tflops_per_gpu"]))
        self.assertEqual(figures._repr_html_().count("<img"), len(figures))
        self.assertEqual(list(self.folder.iterdir()), [])
        with self.assertRaisesRegex(lockstep.InputError, "whole study"):
            lockstep.plot(table[:2])

    def test_a_result_has_the_figures_of_its_folder_and_leaves_the_style_alone(self):
        result = lockstep.run(SCENARIO, out="out")
        names = list(lockstep.plot(result))
        self.assertIn("waterfall", names)
        self.assertEqual(list(lockstep.plot("out", out="drawn")), names)
        self.assertEqual({file.stem for file in Path("drawn/plots").iterdir()}, {*names})
        self.assertTrue(Path("drawn/report.html").exists())
        for setting in ("axes.spines.top", "text.parse_math"):
            self.assertEqual(matplotlib.rcParams[setting], matplotlib.rcParamsOrig[setting])

    def test_what_holds_no_results_is_refused(self):
        for results in (self.folder, SCENARIO, 7):
            with self.assertRaises(lockstep.InputError):
                lockstep.plot(results)
