"""Runs the Python on the manual's page about the package."""

import contextlib
import io
import re
from pathlib import Path

from support import ScratchTest

PAGE = Path(__file__).resolve().parents[2] / "docs/python.md"


class ManualTest(ScratchTest):
    def test_its_code_runs_and_writes_the_files_that_it_names(self):
        blocks = re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)
        with contextlib.redirect_stdout(io.StringIO()):
            exec("\n".join(blocks), {})
        self.assertTrue(Path("scaling.pdf").read_bytes().startswith(b"%PDF"))
        self.assertTrue(Path("report/report.html").exists())
