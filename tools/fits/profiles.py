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
from statistics import mean
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
MEASURED = ROOT / "analysis/measured"
FITS = {"predicted": "all rows", "left_out": "model left out", "source_left_out": "source left out"}
TABLES = ["training", "training-recent", "inference"]


def fit(profile: str) -> list[dict[str, Any]]:
    """Writes the profile, and returns its rows."""
    tables = ["inference"] if profile == "tensorrt-llm" else ["training", "training-recent"]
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
            for group in [*groups[row["id"]], profile]:
                for field in FITS.keys() & row.keys():
                    errors[group][field].append(abs(row[field] / row["measured"] - 1))
    print(f"{'mean error (rows)':26}" + "".join(f"{title:>18}" for title in FITS.values()))
    for group, of_fit in sorted(errors.items()):
        samples = [of_fit[field] for field in FITS]
        cells = [f"{mean(sample):.1%} ({len(sample)})" if sample else "-" for sample in samples]
        print(f"{group:26}" + "".join(f"{cell:>18}" for cell in cells))


if __name__ == "__main__":
    profiles = sys.argv[1:] or sorted(path.stem for path in MEASURED.glob("start/*.json"))
    report({profile: fit(profile) for profile in profiles})
