"""Sweeps and designs against a real Slurm. .ci/slurm.sh starts one and runs these."""

import json
import os
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

SCENARIO = {
    "model": "llama3.1-8b",
    "cluster": {"gpu": "h100-sxm", "gpus": 16},
    "training": {"global_batch": 16, "seq_len": 2048},
}


def queue(*options):
    return subprocess.check_output(["squeue", "--noheader", *options], text=True).splitlines()


def results_in(folder):
    files = [folder / "results.csv", folder / "study.json", *folder.glob("points/*")]
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


class SlurmTest(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        (self.folder / "scenario.json").write_text(json.dumps(SCENARIO))

    def start(self, out, *options):
        command = [os.environ["LOCKSTEP"], "sweep", "scenario.json", "--vary", "plan.tp=1..4", "--out", out]
        return subprocess.Popen([*command, "--json", *options], cwd=self.folder, text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def sweep(self, out, *options, status=0):
        process = self.start(out, *options)
        output, errors = process.communicate(timeout=120)
        self.assertEqual(process.returncode, status, errors)
        return json.loads(output) if status == 0 else errors

    def test_gives_the_bytes_of_a_local_sweep_whatever_the_folder_is_called(self):
        self.sweep("local")
        name = "it's $(touch stray) `touch stray` \"100%j\"\n#SBATCH --hold"
        summary = self.sweep(name, "--slurm", "--jobs", "3", "--sbatch=--job-name=a b; touch stray")
        self.assertEqual((summary["points"], summary["ok"]), (4, 3))
        self.assertEqual(results_in(self.folder / name), results_in(self.folder / "local"))
        self.assertEqual(len(list((self.folder / name).glob("slurm/task-*.log"))), 3)
        self.assertEqual(list(self.folder.rglob("stray")), [])
        self.assertEqual(len(queue("--states=all", "--array", "--name=a b; touch stray")), 3)

        (self.folder / name / "points" / "00001.json").unlink()
        self.assertEqual(self.sweep(name, "--slurm")["reused"], 2)
        self.assertEqual(results_in(self.folder / name), results_in(self.folder / "local"))

    def test_gives_the_bytes_of_a_local_design(self):
        for out, *options in (["local"], ["queued", "--slurm", "--jobs", "2"]):
            subprocess.run([os.environ["LOCKSTEP"], "design", "scenario.json", "--budget", "800K", "--vary",
                            "cluster.fabric.kind=fat-tree,rail-only", "--out", out, *options],
                           cwd=self.folder, check=True, capture_output=True, timeout=300)
        self.assertEqual(len(list((self.folder / "queued").glob("slurm/task-*.log"))), 2)
        self.assertEqual(results_in(self.folder / "queued"), results_in(self.folder / "local"))
        for file in ("design.json", "winner.json"):
            self.assertEqual((self.folder / "queued" / file).read_bytes(),
                             (self.folder / "local" / file).read_bytes())

    def test_passes_on_what_sbatch_refuses(self):
        errors = self.sweep("out", "--slurm", "--sbatch=--partition=absent", status=2)
        self.assertIn("invalid partition", errors)

    def held_job(self):
        process = self.start("out", "--slurm", "--sbatch=--hold")
        return process, process.stderr.readline().split()[-1]

    def test_ctrl_c_cancels_the_job(self):
        process, job = self.held_job()
        self.assertTrue(queue("--jobs", job))
        process.send_signal(signal.SIGINT)
        self.assertIn(f"job {job} was cancelled", process.communicate(timeout=60)[1])
        time.sleep(0.5)
        self.assertEqual(queue("--jobs", job), [])

    def test_points_of_a_cancelled_job_become_rows_with_a_reason(self):
        process, job = self.held_job()
        subprocess.check_call(["scancel", job])
        self.assertIn("4 points were not run", process.communicate(timeout=60)[1])
        self.assertEqual(process.returncode, 1)
        self.assertEqual((self.folder / "out" / "results.csv").read_text().count("not run"), 4)
