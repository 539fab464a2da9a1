#!/usr/bin/env python3
"""Checks the includes between folders, and runs clang-tidy on what a change affects.

clang-tidy reads a folder's sources as one unit, as the compiler does. A unit that was clean is checked again
only when one of its sources, a project header that they include, the checks or clang-tidy changed.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from includes import ROOT, broken_rules, direct_includes, project_files, with_includes

BUILD = ROOT / "build"
CHECKS = ROOT / ".clang-tidy"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "lockstep" / "lint"


def inputs_of_units() -> dict[Path, list[Path]]:
    """Each unit that the build compiles from the project's sources, with the files that it reads."""
    units = [Path(entry["file"]) for entry in json.loads((BUILD / "compile_commands.json").read_text())]
    return {unit: [file for file in with_includes(unit) if BUILD not in file.parents] + [CHECKS]
            for unit in units if BUILD not in unit.parents or unit.parent.name == "Unity"}


def changed_since(revision: str) -> set[Path]:
    commands = [["diff", "--name-only", revision, "--"], ["ls-files", "--others", "--exclude-standard"]]
    return {ROOT / name for command in commands
            for name in subprocess.check_output(["git", *command], cwd=ROOT, text=True).splitlines()}


def stamp_of(inputs: list[Path], tool_version: bytes) -> Path:
    return CACHE / hashlib.sha256(tool_version + b"\0".join(file.read_bytes() for file in inputs)).hexdigest()


def is_clean(unit: Path, stamp: Path) -> bool:
    command = ["clang-tidy", "--quiet", f"-p={BUILD}", f"--config-file={CHECKS}", "--extra-arg=-w", str(unit)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument("--since", metavar="REVISION", help="check only what has changed since then")
    since = parser.parse_args().since

    files = project_files("*.cpp", "*.hpp")
    units = inputs_of_units()
    read = {file for inputs in units.values() for file in inputs}
    complaints = broken_rules({file: direct_includes(file) for file in files})
    complaints += [f"{file.relative_to(ROOT)} is in no unit of the build, so clang-tidy cannot check it"
                   for file in files if file not in read]
    print(*complaints, sep="\n", end="\n" if complaints else "", flush=True)

    tool_version = subprocess.check_output(["clang-tidy", "--version"])
    changed = changed_since(since) if since else read
    stamps = {unit: stamp_of(inputs, tool_version)
              for unit, inputs in units.items() if changed.intersection(inputs)}
    affected = {unit: stamp for unit, stamp in stamps.items() if not stamp.exists()}
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(is_clean, affected.keys(), affected.values()))
    print(f"clang-tidy: {sum(clean)} of {len(affected)} affected units are clean, of {len(units)} in all")
    return 0 if all(clean) and not complaints else 1


if __name__ == "__main__":
    sys.exit(main())
