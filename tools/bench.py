#!/usr/bin/env python3
"""Measures Lockstep's CPU time and peak memory, with times as ratios to a yardstick from the same run.

docs/performance.md explains the yardstick and holds the current figures.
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
YARDSTICK = ["/usr/bin/python3", "-c", "sum(range(50_000_000))"]
# SimAI's analytical mode takes this share of the yardstick for a GPT-3 step on 16,384 GPUs.
FORMULA_SHARE = 0.83

HEADLINE = "examples/llama3-405b-16k.json"
ONE_STEP = f"{HEADLINE} --set training.tokens=null --set failures=null --set checkpoint=null"
STEP = f"run {ONE_STEP}"
DISORDER = "--set degraded.jitter=0.02 --set cluster.fabric.routing=ecmp"


def on_gpus(gpus: int) -> str:
    """The headline step, with as many micro-batches for each replica."""
    return f"{STEP} --set cluster.gpus={gpus} --set training.global_batch={gpus // 8}"


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    # A command to compare with, on the same line.
    base: str = ""


SPEED = [
    Case("405B step, 16,384 GPUs", STEP),
    Case("with one slow GPU", f"""{STEP} --set 'degraded.slow_gpus=[{{"rank": 77, "slowdown": 1.5}}]'"""),
    Case("with random placement", f"{STEP} --set cluster.placement=random"),
    Case("with jitter and ECMP", f"{STEP} {DISORDER}"),
    Case("163,840 GPUs", f"{on_gpus(163840)} --set cluster.fabric.switch_ports=128"),
    Case("ZeRO-3 over 16,384 GPUs",
         f"""{STEP} --set 'plan={{"zero": 3, "recompute": "full"}}' --set training.global_batch=16384"""),
    Case("all-to-all, 4,096 GPUs",
         f"collective {ONE_STEP} --set cluster.gpus=4096 --op all_to_all --bytes 1GiB"),
    Case("all-reduce, 4,096 GPUs",
         f"collective {ONE_STEP} --set cluster.gpus=4096 --op all_reduce --bytes 1GiB"),
    Case("whole run, 1,000 trials", f"run {HEADLINE} --set trials=1000"),
    Case("128K context, 16,384 GPUs", "run examples/llama3-405b-128k.json"),
    Case("DeepSeek-V3, 2,048 GPUs", "run examples/deepseek-v3-2k.json"),
    Case("inference, 2,048 tokens", "run examples/serve-llama3-70b.json --set inference.output_tokens=2048"),
    Case("sweep, 100 topologies", "sweep examples/studies/topologies.json --out {scratch}/out"),
    Case("search, 70B on 1,024 GPUs", "search examples/studies/plans-70b.json --out {scratch}/out"),
]
GROWTH = [
    Case("10 x layers", f"{STEP} --set model.layers=1260", STEP),
    Case("10 x micro-batches", f"{STEP} --set training.global_batch=20480", STEP),
    Case("10 x trace length", f"{on_gpus(256)} --no-fold --set training.global_batch=320",
         f"{on_gpus(256)} --no-fold"),
]
FOLDING = [Case(f"{gpus:,} GPUs", f"{on_gpus(gpus)} --no-fold", on_gpus(gpus)) for gpus in (1024, 4096)]
APPROXIMATION = [
    Case(name, command, f"{command} --exact") for name, command in [
        ("2,048 GPUs, jitter and ECMP", f"{on_gpus(2048)} {DISORDER}"),
        *((f"4,096 GPUs, random, {ratio}:1 core",
           f"{on_gpus(4096)} --set cluster.placement=random --set cluster.fabric.oversubscription={ratio}")
          for ratio in (4, 16)),
        ("16,384 GPUs, ECMP", f"{STEP} --set cluster.fabric.routing=ecmp"),
    ]
]


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    megabytes: float
    output: str

    def step_s(self) -> float:
        return float(json.loads(self.output)["step"]["time_s"])


def measure(command: list[str]) -> Cost:
    """CPU time includes child processes; memory is that of the largest."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, cwd=ROOT, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            sys.exit(f"{shlex.join(command)} failed:\n{errors.read()}")
        return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output.read())


def best_of(run: Callable[[], Cost]) -> Cost:
    """Short commands run three times, since other work on the machine only ever adds."""
    costs = [run()]
    if costs[0].cpu_s < 3:
        costs += [run(), run()]
    return min(costs, key=lambda cost: cost.cpu_s)


def lockstep(arguments: str) -> Cost:
    def run() -> Cost:
        with tempfile.TemporaryDirectory() as scratch:
            words = [word.replace("{scratch}", scratch) for word in shlex.split(arguments)]
            return measure([str(ROOT / "build" / "lockstep"), *words, "--json"])
    return best_of(run)


def compare_growth(cost: Cost, base: Cost) -> str:
    return f"{cost.cpu_s / base.cpu_s:.1f} x the time of the original"


def compare_folding(cost: Cost, base: Cost) -> str:
    difference = abs(cost.step_s() / base.step_s() - 1)
    return f"{cost.cpu_s / base.cpu_s:.0f} x the folded time; the steps differ by {difference:.0e}"


def compare_approximation(cost: Cost, base: Cost) -> str:
    if json.loads(cost.output)["simulation"]["approximation"] == "none":
        return "small enough to be exact"
    return f"error {cost.step_s() / base.step_s() - 1:+.2%}; exact takes {base.cpu_s / cost.cpu_s:.0f} x"


GROUPS: dict[str, tuple[list[Case], Callable[[Cost, Cost], str] | None]] = {
    "speed": (SPEED, None),
    "growth": (GROWTH, compare_growth),
    "unfolded": (FOLDING, compare_folding),
    "approximation": (APPROXIMATION, compare_approximation),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("words", nargs="*", help=f"run only {', '.join(GROUPS)}, or cases with these words")
    parser.add_argument("--quick", action="store_true", help="run only the first case of each cheap group")
    arguments = parser.parse_args()

    formula_s = FORMULA_SHARE * best_of(lambda: measure(YARDSTICK)).cpu_s
    print(f"1 x is {formula_s:.2f} s of CPU time: a formula-based simulator's step on this machine.")
    for group, (cases, compare) in GROUPS.items():
        if arguments.words and group not in arguments.words:
            cases = [case for case in cases if any(word in case.name for word in arguments.words)]
        if arguments.quick:
            cases = [] if group == "approximation" else cases[:1]
        if cases:
            print(f"\n{group:<36}{'CPU':>10}{'ratio':>10}{'memory':>10}")
        for case in cases:
            cost = lockstep(case.command)
            remark = compare(cost, lockstep(case.base)) if compare else ""
            print(f"  {case.name:<34}{cost.cpu_s:>8.2f} s{cost.cpu_s / formula_s:>8.2f} x"
                  f"{cost.megabytes:>7.0f} MB  {remark}".rstrip(), flush=True)


if __name__ == "__main__":
    main()
