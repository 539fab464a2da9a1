"""The rules about includes that ./dev lint enforces."""

import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tools"))

from includes import ROOT, broken_rules  # noqa: E402


def complaints(*edges):
    return broken_rules({ROOT / file: [ROOT / header] for file, header in edges})


class Rules(unittest.TestCase):
    def test_folders_may_include_each_other_one_way(self):
        self.assertEqual(complaints(("sim/a/x.cpp", "sim/b/y.hpp"), ("sim/b/y.cpp", "sim/b/y.hpp")), [])

    def test_a_circle_is_named_by_its_includes(self):
        edges = [("sim/a/x.cpp", "sim/b/y.hpp"), ("sim/b/y.cpp", "sim/z.hpp"), ("sim/z.cpp", "sim/a/x.hpp")]
        (complaint,) = complaints(*edges)
        for file, header in edges:
            self.assertIn(f"{file} includes {header}", complaint)

    def test_nothing_includes_the_old_names(self):
        self.assertIn("earlier release", complaints(("cli/main.cpp", "compat/generation.hpp"))[0])
