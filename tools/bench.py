#!/usr/bin/env python3
"""Measures Lockstep's CPU time and peak memory, and compares them with another build's in the same run.

docs/performance.md holds the current figures.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = ROOT / "build" / "lockstep"

HEADLINE = "examples/llama3-405b-16k.json"
ONE_STEP = f"{HEADLINE} --set training.tokens=null --set failures=null --set checkpoint=null"
STEP = f"run {ONE_STEP}"
ECMP = "--set cluster.fabric.routing=ecmp"
# The profile's own spread would hide most of this jitter.
DISORDER = f"--set degraded.jitter=0.02 --set software.speed_spread=0 {ECMP}"
META = "--set cluster=meta-24k --set cluster.gpus=16384"
DEEPSEEK = "run examples/deepseek-v3-2k.json"
DOUBLED = "--set cluster.gpus=4096 --set training.global_batch=30720"
SMALL = "examples/tutorial.json"
TORUS = f"""run {SMALL} --set 'cluster={{"gpu": "h100-sxm", "gpus": 64, "gpus_per_node": 1,
    "placement": "random", "fabric": {{"kind": "torus", "nodes_per_leaf": 1}}}}'
    --set plan.virtual_stages=4 --set plan.tp_overlap=true --set training.seq_len=4096"""
ON_256 = f"{SMALL} --set cluster.gpus=256 --set training.global_batch=128"
FABRICS = """--vary cluster.fabric.oversubscription=1..16:x2 --vary cluster.nic_bandwidth=25Gb/s..400Gb/s:x2
    --vary cluster.fabric.kind=fat-tree,rail-optimized --vary cluster.fabric.switch_ports=64,128"""


def on_gpus(gpus: int) -> str:
    """The headline step, with as many micro-batches for each replica."""
    return f"{STEP} --set cluster.gpus={gpus} --set training.global_batch={gpus // 8}"


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    # A command to compare with, on the same line.
    base: str = ""
    # A command that first writes the case's input, and is not timed.
    preparation: str = ""


SPEED = [
    Case("405B step, 16,384 GPUs", STEP),
    Case("with one slow GPU", f"""{STEP} --set 'degraded.slow_gpus=[{{"rank": 77, "slowdown": 1.5}}]'"""),
    Case("with random placement", f"{STEP} --set cluster.placement=random"),
    Case("with jitter and ECMP", f"{STEP} {DISORDER}"),
    Case("on meta-24k", f"{STEP} {META}"),
    Case("on 1,048,576 GPUs", f"{on_gpus(1048576)} --set cluster.fabric.switch_ports=256"),
    Case("64 GPUs scattered over a torus", TORUS),
    Case("ZeRO-3 over 16,384 GPUs",
         f"""{STEP} --set 'plan={{"zero": 3, "recompute": "full"}}' --set training.global_batch=16384
         --set cluster.gpu.memory=1TB"""),
    Case("all-to-all, 4,096 GPUs",
         f"collective {ONE_STEP} --set cluster.gpus=4096 --op all_to_all --bytes 1GiB"),
    Case("all-reduce, 4,096 GPUs",
         f"collective {ONE_STEP} --set cluster.gpus=4096 --op all_reduce --bytes 1GiB"),
    Case("whole run, 1,000 trials", f"run {HEADLINE} --set trials=1000"),
    Case("128K context, 16,384 GPUs", "run examples/llama3-405b-128k.json"),
    Case("DeepSeek-V3, 2,048 GPUs", DEEPSEEK),
    Case("DeepSeek-V3 under ECMP", f"{DEEPSEEK} {ECMP}"),
    Case("DeepSeek-V3 on NVL72, 16,384 GPUs",
         f"{DEEPSEEK} {ECMP} --set cluster.gpu=gb200 --set cluster.gpus=16384 "
         "--set training.global_batch=122880"),
    Case("Chakra trace, 70B on 256 GPUs", f"replay {{scratch}}/trace --on {ON_256}",
         preparation=f"trace {ON_256} --format chakra --out {{scratch}}/trace"),
    Case("sixteen jobs, scattered, 8:1 core", "run examples/sixteen-jobs.json --set cluster.placement=random "
                                              "--set cluster.fabric.oversubscription=8"),
    Case("inference, 2,048 tokens", "run examples/serve-llama3-70b.json --set inference.output_tokens=2048"),
    Case("serving 10,000 requests",
         "run examples/serve-chat.json --set inference.load.requests=10000 --set inference.targets=null"),
    Case("sweep, 100 fabrics", f"sweep {ONE_STEP} {FABRICS} --out {{scratch}}/out"),
    Case("search, 70B on 1,024 GPUs", "search examples/studies/plans-70b.json --out {scratch}/out"),
]
GROWTH = [
    Case("10 x layers", f"{STEP} --set model.layers=1260 --set cluster.gpu.memory=1TB", STEP),
    Case("10 x micro-batches", f"{STEP} --set training.global_batch=20480", STEP),
    Case("10 x trace length", f"{on_gpus(256)} --no-fold --set training.global_batch=320",
         f"{on_gpus(256)} --no-fold"),
]
EVERY_FAULT = "run examples/every-fault.json"
FAULTS = [Case("200 trials of every fault, 131,072 GPUs", EVERY_FAULT,
               f"""{EVERY_FAULT} --set training.tokens=null
               --set 'degraded.slow_gpus=[{{"rank": 77, "slowdown": 1.5}}]'""")]
FOLDING = [Case(f"{gpus:,} GPUs", f"{on_gpus(gpus)} --no-fold", on_gpus(gpus)) for gpus in (1024, 4096)]
APPROXIMATION = [
    Case(name, command, f"{command} --exact") for name, command in [
        ("4,096 GPUs, jitter and ECMP", f"{on_gpus(4096)} {DISORDER}"),
        ("4,096 GPUs of meta-24k", f"{STEP} {META} --set cluster.gpus=4096 --set training.global_batch=512"),
        ("4,096 GPUs, random, 16:1 core",
         f"{on_gpus(4096)} --set cluster.placement=random --set cluster.fabric.oversubscription=16"),
        ("DeepSeek-V3, ECMP", f"{DEEPSEEK} {ECMP}"),
        ("DeepSeek-V3, 4,096 GPUs, ECMP", f"{DEEPSEEK} {ECMP} {DOUBLED}"),
        ("the same with a real router", f"{DEEPSEEK} {ECMP} {DOUBLED} --set training.balanced_routing=false"),
        ("the same with very uneven experts",
         f"{DEEPSEEK} {ECMP} {DOUBLED} --set training.expert_imbalance=0.5"),
        ("DeepSeek-V3 on NVL72, 4,096 GPUs", f"{DEEPSEEK} {ECMP} {DOUBLED} --set cluster.gpu=gb200"),
    ]
]


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    megabytes: float
    output: str

    def step_s(self) -> float:
        return float(json.loads(self.output)["step"]["time_s"])


class Failure(Exception):
    pass


def measure(command: list[str]) -> Cost:
    """CPU time includes child processes; memory is that of the largest."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, cwd=ROOT, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise Failure(f"{shlex.join(command)} failed:\n{errors.read()}")
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output.read())


def best_of(run: Callable[[], Cost]) -> Cost:
    """Short commands run three times, since other work on the machine only ever adds."""
    costs = [run()]
    if costs[0].cpu_s < 3:
        costs += [run(), run()]
    return min(costs, key=lambda cost: cost.cpu_s)


def lockstep(arguments: str, preparation: str = "", program: Path = PROGRAM) -> Cost:
    def run() -> Cost:
        with tempfile.TemporaryDirectory() as scratch:
            def command(text: str) -> list[str]:
                return [str(program), *(word.replace("{scratch}", scratch) for word in shlex.split(text))]
            if preparation:
                measure(command(preparation))
            return measure([*command(arguments), "--json"])
    return best_of(run)


def compare_programs(case: Case, cost: Cost, other: Path) -> str:
    try:
        theirs = lockstep(case.command, case.preparation, other)
    except Failure:
        return "the other program cannot run it"
    return f"{theirs.cpu_s / cost.cpu_s:5.1f} x as fast as {theirs.cpu_s:.2f} s, {theirs.megabytes:.0f} MB"


def compare_growth(cost: Cost, base: Cost) -> str:
    return f"{cost.cpu_s / base.cpu_s:.1f} x the time of the original"


def compare_faults(cost: Cost, base: Cost) -> str:
    return f"{cost.cpu_s / base.cpu_s:.1f} x the {base.cpu_s:.2f} s of one step with a slow GPU"


def compare_folding(cost: Cost, base: Cost) -> str:
    difference = abs(cost.step_s() / base.step_s() - 1)
    return f"{cost.cpu_s / base.cpu_s:.0f} x the folded time; the steps differ by {difference:.0e}"


def compare_approximation(cost: Cost, base: Cost) -> str:
    if json.loads(cost.output)["simulation"]["approximation"] == "none":
        return "replayed exactly"
    return f"error {cost.step_s() / base.step_s() - 1:+.2%}; exact takes {base.cpu_s / cost.cpu_s:.0f} x"


GROUPS: dict[str, tuple[list[Case], Callable[[Cost, Cost], str] | None]] = {
    "speed": (SPEED, None),
    "growth": (GROWTH, compare_growth),
    "faults": (FAULTS, compare_faults),
    "unfolded": (FOLDING, compare_folding),
    "approximation": (APPROXIMATION, compare_approximation),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("words", nargs="*", help=f"run only {', '.join(GROUPS)}, or cases with these words")
    parser.add_argument("--quick", action="store_true", help="run only the first case of each cheap group")
    parser.add_argument("--against", type=Path, metavar="PROGRAM", help="another lockstep to compare with")
    arguments = parser.parse_args()
    if arguments.against and not os.access(arguments.against, os.X_OK):
        parser.error(f"--against: {arguments.against} is not a program; give its path")

    for group, (cases, compare) in GROUPS.items():
        if arguments.words and group not in arguments.words:
            cases = [case for case in cases if any(word in case.name for word in arguments.words)]
        if arguments.quick:
            cases = [] if group == "approximation" else cases[:1]
        if cases:
            print(f"\n{group:<36}{'CPU':>10}{'memory':>10}")
        for case in cases:
            cost = lockstep(case.command, case.preparation)
            remark = compare(cost, lockstep(case.base)) if compare else ""
            if arguments.against and not compare:
                remark = compare_programs(case, cost, arguments.against.resolve())
            print(f"  {case.name:<34}{cost.cpu_s:>8.2f} s{cost.megabytes:>7.0f} MB  {remark}".rstrip(),
                  flush=True)


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
