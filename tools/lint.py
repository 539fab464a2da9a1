#!/usr/bin/env python3
"""Runs clang-tidy on the given sources, or on all of them, remembering which were clean.

A source is checked again only when it, a project header that it includes, the checks or clang-tidy changed.
"""

import functools
import hashlib
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "lockstep" / "lint"
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)


@functools.cache
def direct_includes(file: Path) -> list[Path]:
    candidates = [folder / name for name in INCLUDE.findall(file.read_text())
                  for folder in (ROOT, ROOT / "tests", file.parent)]
    return [path for path in candidates if path.is_file()]


def fingerprint(source: Path, tool_version: bytes) -> str:
    files = [source, ROOT / ".clang-tidy"]
    for file in files:
        files.extend(path for path in direct_includes(file) if path not in files)
    return hashlib.sha256(tool_version + b"\0".join(file.read_bytes() for file in files)).hexdigest()


def is_clean(source: Path, tool_version: bytes) -> bool:
    stamp = CACHE / fingerprint(source, tool_version)
    if stamp.exists():
        return True
    command = ["clang-tidy", "--quiet", "-p", str(ROOT / "build"), "--extra-arg=-w", str(source)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def all_sources() -> list[str]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.cpp"]
    return [str(ROOT / name) for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()]


def main() -> int:
    sources = [Path(name).resolve() for name in sys.argv[1:] or all_sources() if name.endswith(".cpp")]
    tool_version = subprocess.check_output(["clang-tidy", "--version"])
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = list(pool.map(lambda source: is_clean(source, tool_version), sources))
    print(f"clang-tidy: {sum(clean)} of {len(sources)} sources are clean")
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
