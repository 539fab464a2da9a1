"""The bar of progress, as a terminal gets it."""

import io
import os
import pty
import re
import subprocess
from contextlib import redirect_stderr
from unittest import mock

import lockstep
from lockstep.progress import Countdown, ProgressLine
from support import SCENARIO, ScratchTest

ERASE = b"\r\x1b[K"


class TerminalTest(ScratchTest):
    def test_an_estimate_is_drawn_and_then_erased_for_the_last_message(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        # Hours of work, so it is cut short if no estimate ever comes.
        program = self.enterContext(subprocess.Popen(
            ["timeout", "--foreground", "5m", os.environ["LOCKSTEP"], "sweep",
             lockstep.EXAMPLES / "llama3-405b-16k.json", "--out", "out", "--vary", "seed=1..200",
             "--set", "degraded.jitter=0.02", "--exact", "--jobs", "2"],
            stderr=terminal))
        self.addCleanup(program.terminate)
        os.close(terminal)
        shown = b""
        while not re.search(rb"Simulating 200 points \[#* +\] \d+%, about [\d.]+ (s|min|h) left", shown):
            shown += os.read(screen, 1000)
        program.terminate()
        while b"\n" not in shown:
            shown += os.read(screen, 1000)
        self.assertTrue(shown.rpartition(ERASE)[2].startswith(b"lockstep: "), shown)

    def test_python_estimates_its_own_drawing_after_a_second(self):
        with mock.patch("time.monotonic", side_effect=[0, 0.5, 3]), redirect_stderr(io.StringIO()) as shown:
            countdown = Countdown("Drawing", ProgressLine(True))
            countdown.report(0.125)
            countdown.report(0.25)
        self.assertEqual(shown.getvalue(), "\rDrawing 25%, about 9 s left")

    def test_plot_works_with_standard_input_closed(self):
        lockstep.run(SCENARIO, out="out")
        for folder, status in [("out", 0), ("nowhere", 2)]:
            outcome = subprocess.run(["sh", "-c", '"$LOCKSTEP" plot "$0" <&-', folder], capture_output=True)
            self.assertEqual(outcome.returncode, status, outcome.stderr)
        self.assertIn(b"nowhere", outcome.stderr)
