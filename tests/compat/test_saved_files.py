"""Files that release 0.1 saved still open. ctest gives the program's path in LOCKSTEP.

release-0.1/saved/ is frozen. Release 0.1 made it in /data/study, from scenario.json: `run`, `trace` in both
formats, `calibrate`, `sweep` and `search`. replayed/ has what it then made of the traces and the profile.
"""

import csv
import json
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SAVED = Path(__file__).parent / "release-0.1" / "saved"
MADE_IN = "/data/study"
# A later release may correct a result, but a file that is misread is further off than this.
CORRECTION = 0.05


def leaves(value, key=""):
    if isinstance(value, dict):
        return {leaf: item for name in value for leaf, item in leaves(value[name], f"{key}.{name}").items()}
    return {key: value}


class SavedFiles(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve() / "study"
        shutil.copytree(SAVED, self.folder)

    def pretend_it_was_made_here(self):
        for file in self.folder.rglob("*.json"):
            file.write_text(file.read_text().replace(MADE_IN, str(self.folder)))

    def read(self, name):
        return json.loads((self.folder / name).read_text())

    def rows(self, name):
        return list(csv.DictReader((self.folder / name).read_text().splitlines()))

    def lockstep(self, *arguments):
        done = subprocess.run([os.environ["LOCKSTEP"], *arguments, "--json"], cwd=self.folder,
                              capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)

    def profile_of_the_release(self):
        """The built-in profiles are fitted anew for each release."""
        return ["--set", "software=" + json.dumps(self.read("run/result.json")["scenario"]["software"])]

    def assert_same_result(self, result, name):
        added_by_studies = ["point", "score", "bound"]
        saved = {key: value for key, value in self.read(name).items() if key not in added_by_studies}
        self.assertEqual(leaves(saved).keys() - leaves(result).keys(), set())
        self.assertAlmostEqual(result["step"]["time_s"] / saved["step"]["time_s"], 1, delta=CORRECTION)

    def test_a_scenario_gives_every_field_that_it_did(self):
        result = self.lockstep("run", "scenario.json", *self.profile_of_the_release())
        self.assert_same_result(result, "run/result.json")

    def test_a_result_runs_again_with_every_key_that_it_holds(self):
        self.pretend_it_was_made_here()
        for name in ["run/result.json", "sweep/points/00000.json", "search/points/00001.json"]:
            result = self.lockstep("run", name)
            self.assert_same_result(result, name)
            self.assertEqual(leaves(result["scenario"]) | leaves(self.read(name)["scenario"]),
                             leaves(result["scenario"]))
        self.assert_same_result(self.lockstep("run", "search/winner.json"), "search/points/00000.json")

    def test_a_profile_keeps_its_numbers(self):
        result = self.lockstep("run", "scenario.json", "--set", "software=profile.json")
        self.assert_same_result(result, "replayed/profile.json")
        numbers = leaves(result["scenario"]["software"])
        self.assertEqual(numbers | leaves(self.read("profile.json")), numbers)

    def test_a_trace_keeps_its_time_and_the_overhead_that_it_implied(self):
        for trace in ["native", "chakra"]:
            replay = ["replay", trace, "--on", "scenario.json", *self.profile_of_the_release()]
            self.assert_same_result(self.lockstep(*replay), f"replayed/{trace}.json")
            short, long = [self.lockstep(*replay, "--set", f"software.step_overhead={time}")["step"]["time_s"]
                           for time in ["1s", "3s"]]
            self.assertAlmostEqual(long - short, 2)

    def test_each_folder_is_drawn(self):
        for name in ["run", "sweep", "search"]:
            self.assertTrue(self.lockstep("plot", name)["figures"])

    def assert_study_goes_on(self, command, name):
        before = self.rows(f"{name}/results.csv")
        self.lockstep(command, f"{name}/study.json", "--out", name)
        after = self.rows(f"{name}/results.csv")
        # A search tries more plans than it did.
        count = len(before) if command == "sweep" else 1
        self.assertEqual([row["status"] for row in after[:count]], [row["status"] for row in before[:count]])
        self.assertLessEqual(before[0].keys(), after[0].keys())

    def test_a_study_goes_on_after_moving_with_its_scenario(self):
        self.assert_study_goes_on("sweep", "sweep")
        self.assert_study_goes_on("search", "search")

    def test_a_sweep_goes_on_after_moving_alone_and_then_again_with_its_scenario(self):
        self.pretend_it_was_made_here()
        (self.folder / "old" / "results").mkdir(parents=True)
        (self.folder / "sweep").rename(self.folder / "old/results/sweep")
        self.assert_study_goes_on("sweep", "old/results/sweep")
        self.folder = self.folder.rename(self.folder.with_name("elsewhere"))
        self.assert_study_goes_on("sweep", "old/results/sweep")


if __name__ == "__main__":
    unittest.main()
