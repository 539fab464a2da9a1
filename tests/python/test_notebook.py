"""Runs the example notebook in a Jupyter kernel."""

import os
from unittest import mock

import nbclient
import nbformat

import lockstep
from support import ScratchTest


class NotebookTest(ScratchTest):
    def test_it_runs_and_shows_tables_and_figures(self):
        notebook = nbformat.read(lockstep.EXAMPLES / "notebook.ipynb", as_version=4)
        nbformat.validate(notebook)
        # The user's own kernels and settings stay out of it.
        with mock.patch.dict(os.environ, JUPYTER_DATA_DIR=str(self.folder), IPYTHONDIR=str(self.folder)):
            nbclient.execute(notebook)
        shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
        self.assertTrue(any("image/png" in data for data in shown))
        self.assertTrue(any("<table" in data.get("text/html", "") for data in shown))
