#!/usr/bin/env python3
"""Fits the built-in software profiles to the published runs, and prints the errors with rows left out.

Usage: tools/fits/profiles.py [PROFILE...]. Rebuild afterwards to use the profiles.

Each fit begins at the round numbers of analysis/measured/start/, never at the last fit. So it gives the same
answer every time, and a model or a source that is left out of it has had no say.
"""

import csv
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean, median
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
MEASURED = ROOT / "analysis/measured"
FITS = {"predicted": "all rows", "left_out": "model left out", "source_left_out": "source left out"}
TABLES = ["training", "training-recent", "inference", "serving"]
TABLES_OF_ENGINE = {"tensorrt-llm": ["inference", "serving"], "vllm": ["serving"]}


def fit(profile: str) -> list[dict[str, Any]]:
    """Writes the profile, and returns its rows."""
    tables = TABLES_OF_ENGINE.get(profile, ["training", "training-recent"])
    command = [os.environ.get("LOCKSTEP", ROOT / "build/lockstep"), "calibrate", "--json",
               *(MEASURED / f"{table}.csv" for table in tables), "--on", MEASURED / f"start/{profile}.json",
               "--out", ROOT / f"platforms/presets/software/{profile}.json"]
    rows: list[dict[str, Any]] = json.loads(subprocess.check_output(command))["rows"]
    return rows


def groups_by_id() -> dict[str, list[str]]:
    groups = {}
    for table in TABLES:
        with open(MEASURED / f"{table}.csv") as file:
            for row in csv.DictReader(file):
                kind = "experts" if int(row["experts"] or 0) > 0 else "dense"
                groups[row["id"]] = [table, f"{table}, {kind}"]
    return groups


def report(rows_of_profile: dict[str, list[dict[str, Any]]]) -> None:
    """A profile that was fitted to one source has no figure without it, so each mean gives its own count."""
    groups = groups_by_id()
    errors: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for profile, rows in rows_of_profile.items():
        for row in rows:
            run, _, metric = row["id"].partition(": ")
            for group in [*groups[run], profile, *([f"serving, {metric}"] if metric else [])]:
                for field in FITS.keys() & row.keys():
                    errors[group][field].append(abs(row[field] / row["measured"] - 1))
    print(f"{'mean, median error (rows)':30}" + "".join(f"{title:>22}" for title in FITS.values()))
    for group, of_fit in sorted(errors.items()):
        samples = [of_fit[field] for field in FITS]
        cells = [f"{mean(each):.1%}, {median(each):.1%} ({len(each)})" if each else "-" for each in samples]
        print(f"{group:30}" + "".join(f"{cell:>22}" for cell in cells))


if __name__ == "__main__":
    profiles = sys.argv[1:] or sorted(path.stem for path in MEASURED.glob("start/*.json"))
    report({profile: fit(profile) for profile in profiles})
