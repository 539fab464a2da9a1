"""Which of the project's files include which, and the rules that those includes must keep."""

import functools
import graphlib
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
COMPAT = ROOT / "compat"


def project_files(*patterns: str) -> list[Path]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", *patterns]
    files = [ROOT / name for name in subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()]
    return [file for file in files if file.exists()]


@functools.cache
def direct_includes(file: Path) -> list[Path]:
    candidates = [folder / name for name in INCLUDE.findall(file.read_text())
                  for folder in (ROOT, ROOT / "tests")]
    return list(dict.fromkeys(path for path in candidates if path.is_file()))


def with_includes(file: Path) -> list[Path]:
    """The file, and every file of the project that it includes at any depth."""
    files = [file]
    for each in files:
        files.extend(path for path in direct_includes(each) if path not in files)
    return files


def broken_rules(includes: dict[Path, list[Path]]) -> list[str]:
    """Folders may not include each other in a circle, and nothing may depend on the old names in compat/."""
    complaints = []
    folders: graphlib.TopologicalSorter[Path] = graphlib.TopologicalSorter()
    example = {}
    for file, headers in includes.items():
        for header in headers:
            if header.parent == file.parent:
                continue
            edge = f"{file.relative_to(ROOT)} includes {header.relative_to(ROOT)}"
            folders.add(header.parent, file.parent)
            example[file.parent, header.parent] = edge
            if header.parent == COMPAT:
                complaints.append(f"{edge}, which is only for programs written against an earlier release")
    try:
        folders.prepare()
    except graphlib.CycleError as error:
        circle = error.args[1]
        edges = [example[pair] for pair in zip(circle, circle[1:])]
        complaints.append("\n  ".join(["these folders include each other in a circle:", *edges]))
    return complaints
