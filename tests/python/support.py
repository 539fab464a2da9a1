"""Small scenarios, and a scratch working folder for each test."""

import contextlib
import tempfile
import unittest
import warnings
from pathlib import Path

import lockstep

MODEL = {"layers": 4, "hidden": 512, "heads": 8, "vocab": 1024}
SCENARIO = {"model": MODEL, "cluster": {"gpu": "h100-sxm", "gpus": 8},
            "training": {"global_batch": 16, "seq_len": 512}}


class ScratchTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(contextlib.chdir(self.folder))
        self.enterContext(warnings.catch_warnings(action="ignore", category=lockstep.LockstepWarning))
