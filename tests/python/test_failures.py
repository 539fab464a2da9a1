"""Exceptions and warnings."""

import os
import warnings
from pathlib import Path
from unittest import mock

import lockstep
from support import SCENARIO, ScratchTest


class FailureTest(ScratchTest):
    def test_bad_input_names_its_place(self):
        cases = {
            "(?s)^scenario: .*plan.tp": lambda: lockstep.run(SCENARIO, set={"plan.tp": 3}),
            "absent.json: cannot read": lambda: lockstep.run("absent.json"),
            "scenario: is of type list": lambda: lockstep.run([SCENARIO]),
            "seed: cannot be written": lambda: lockstep.run(SCENARIO, set={"seed": float("nan")}),
            "scenario: cannot be written": lambda: lockstep.run({"model": object()}),
            "set: is": lambda: lockstep.run(SCENARIO, set="plan.tp=2"),
            "null byte": lambda: lockstep.run("a\0b"),
            "too long": lambda: lockstep.run(SCENARIO, set={"description": "x" * 10 ** 7}),
            "vary: seed is 4": lambda: lockstep.sweep(SCENARIO, {"seed": 4}),
            "vary: seed has no values": lambda: lockstep.sweep(SCENARIO, {"seed": []}),
            "vary: is": lambda: lockstep.sweep(SCENARIO, "seed=1,2"),
            "slurm needs out": lambda: lockstep.sweep(SCENARIO, {"seed": [1]}, slurm=True),
            "--jobs": lambda: lockstep.advise(SCENARIO, jobs=-1),
        }
        for message, attempt in cases.items():
            with self.subTest(message), self.assertRaisesRegex(lockstep.InputError, message):
                attempt()

    def test_work_that_cannot_finish_is_a_run_error(self):
        with self.assertRaisesRegex(lockstep.RunError, "^no point has a result.*timed out"):
            lockstep.sweep(SCENARIO, {"seed": [1, 2]}, timeout="1us")

    def test_a_crash_is_an_exception_with_the_last_words(self):
        program = Path("crash").resolve()
        program.write_text("#!/bin/sh\necho last words >&2\nkill -KILL $$\n")
        with mock.patch.dict(os.environ, LOCKSTEP=str(program)):
            with self.assertRaisesRegex(lockstep.RunError, "is not a program"):
                lockstep.run(SCENARIO)
            program.chmod(0o755)
            with self.assertRaisesRegex(lockstep.RunError, "signal 9.*\nlast words"):
                lockstep.run(SCENARIO)

    def test_warnings_are_those_of_the_result_and_name_the_caller(self):
        with warnings.catch_warnings(record=True, action="always") as caught:
            result = lockstep.run(SCENARIO, set={"model": "llama3.1-405b"})
        self.assertEqual([str(warning.message) for warning in caught], result["warnings"])
        self.assertEqual({(warning.category, warning.filename) for warning in caught},
                         {(lockstep.LockstepWarning, __file__)})
