"""Each function against the program, a closed form or another function."""

import csv
import json
import os
import subprocess
from pathlib import Path
from unittest import mock

import numpy

import lockstep
from support import MODEL, SCENARIO, ScratchTest


class RunTest(ScratchTest):
    def test_a_dict_and_a_path_give_what_the_program_prints(self):
        Path("-s.json").write_text(json.dumps(SCENARIO))
        printed = subprocess.run([os.environ["LOCKSTEP"], "run", "./-s.json", "--set", "plan.tp=2", "--json"],
                                 capture_output=True, check=True).stdout
        for scenario in (SCENARIO, "-s.json", self.folder / "-s.json"):
            self.assertEqual(lockstep.run(scenario, set={"plan.tp": numpy.int64(2)}), json.loads(printed))

    def test_a_result_runs_again_and_none_restores_a_default(self):
        result = lockstep.run(SCENARIO)
        self.assertEqual(lockstep.run(result)["step"], result["step"])
        self.assertEqual(lockstep.run(SCENARIO | {"plan": {"tp": 2}}, set={"plan.tp": None}), result)

    def test_another_gpu_in_a_result_is_said_to_keep_the_old_links(self):
        with self.assertWarnsRegex(lockstep.LockstepWarning, "keeps their links"):
            lockstep.run(lockstep.run(SCENARIO), set={"cluster.gpu": "b200"})

    def test_a_tilde_is_the_home_folder(self):
        Path("s.json").write_text(json.dumps(SCENARIO))
        with mock.patch.dict(os.environ, HOME=str(self.folder)):
            lockstep.run("~/s.json", out="~/out")
        self.assertTrue(Path("out/result.json").exists())

    def test_paths_in_a_dict_start_from_the_working_folder(self):
        Path("model.json").write_text(json.dumps(MODEL))
        step = lockstep.run(SCENARIO)["step"]
        for model in ("model.json", Path("model.json")):
            self.assertEqual(lockstep.run(SCENARIO | {"model": model})["step"], step)

    def test_the_files_that_were_asked_for_are_written(self):
        result = lockstep.run(SCENARIO, out="out", timeline=Path("step.json"), timeline_ranks="0-1",
                              exact=True, no_fold=True)
        self.assertEqual(json.loads(Path("out/result.json").read_text()), result)
        self.assertTrue(result["scenario"]["exact"])
        self.assertIn("traceEvents", Path("step.json").read_text())

    def test_an_ideal_ring_runs_at_the_speed_of_nvlink(self):
        for size in ("1GiB", 2 ** 30):
            result = lockstep.collective({"cluster": SCENARIO["cluster"]}, op="all_reduce", bytes=size,
                                         algorithm="ring", set={"software": "ideal"})
            self.assertAlmostEqual(result["time_s"] / (2 * 7 / 8 * 2 ** 30 / 450e9), 1)


class SweepTest(ScratchTest):
    def test_a_row_is_a_run_and_the_columns_are_those_of_the_file(self):
        table = lockstep.sweep(SCENARIO, {"cluster.gpus": numpy.array([4, 8]), "plan.tp": "1..3"}, out="out")
        with open("out/results.csv") as file:
            self.assertEqual(list(table.columns), next(csv.reader(file)))
        self.assertEqual(list(table["cluster.gpus"]), [4, 4, 4, 8, 8, 8])
        self.assertEqual(list(table["status"] == "ok"), [True, True, False] * 2)
        self.assertEqual((len(table[table["memory.fits"]]), len(table[~table["memory.fits"]])), (4, 0))
        alone = lockstep.run(SCENARIO, set={"plan.tp": 2})
        self.assertEqual(table["step.time_s"][4], alone["step"]["time_s"])

    def test_keys_of_one_axis_vary_together_and_values_stay_whole(self):
        names = ['a,b; "c"', "1..3"]
        table = lockstep.sweep(SCENARIO, [{"description": names, "plan.tp": (1, 2)}, {"seed": range(3)}])
        self.assertEqual(list(zip(table["description"], table["plan.tp"])),
                         [(names[0], 1)] * 3 + [(names[1], 2)] * 3)
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_sweep_file_may_be_a_dict_and_resumes_in_its_folder(self):
        study = {"scenario": SCENARIO, "vary": [{"seed": [1, 2]}]}
        self.assertEqual(lockstep.sweep(study, out="out", jobs=1, timeout=60).attrs["summary"]["reused"], 0)
        self.assertEqual(lockstep.sweep(study, out="out").attrs["summary"]["reused"], 2)


class ChoosingTest(ScratchTest):
    def test_the_winner_of_a_search_runs_as_its_first_row_says(self):
        table = lockstep.search(SCENARIO, set={"plan.cp": 1, "plan.pp": 1}, by="time", top=2, time_limit=600)
        self.assertEqual(lockstep.run(table.attrs["winner"])["step"]["time_s"], table["step.time_s"].min())
        self.assertEqual(table["step.time_s"].idxmin(), 0)

    def test_a_result_can_be_designed_for(self):
        table = lockstep.design(lockstep.run(SCENARIO), {"cluster.fabric.oversubscription": [1, 2]},
                                budget=1e6, set={"plan": None})
        self.assertEqual(list(table["status"]), ["ok", "ok"])

    def test_designs_keep_to_the_budget_and_come_best_first(self):
        Path("other.json").write_text(json.dumps(SCENARIO))
        table = lockstep.design(SCENARIO, {"cluster.gpu": ["a100-80gb", "h100-sxm"]}, budget=1e6, power=1,
                                workloads={"other.json": 2}, set={"plan.pp": 1})
        self.assertEqual(list(table["capital.total_usd"] <= 1e6), [True, True])
        self.assertTrue(table["score.tokens_per_s"].is_monotonic_decreasing)
        self.assertIn("workloads.other.tokens_per_s", table)

    def test_advice_gives_the_step_that_it_promises(self):
        scenario = SCENARIO | {"plan": {"recompute": "full"}}
        best = lockstep.advise(scenario).iloc[0]
        self.assertEqual(lockstep.run(scenario, set=best["set"])["step"]["time_s"], best["step_s"])
        self.assertLess(best["step_s"], lockstep.run(scenario)["step"]["time_s"])
