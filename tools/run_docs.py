#!/usr/bin/env python3
"""Runs every example, and every `sh` block of the README and the docs; or only those of the given files.

A page's blocks run in order, in a scratch folder that holds examples/. A comment such as
`<!-- ci: --set trials=10 -->` on the line before a block adds arguments to its first command, to shrink a
large study. A `./dev` command is not run from here, but must be one that .ci/run runs. Every example must
fit in memory.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BLOCK = re.compile(r"^(?:<!-- ci: ([^\n]*?) -->\n)?```sh\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]+)[^)]*\)")


def commands_of_page(page: Path) -> list[str]:
    commands = []
    for extra, block in BLOCK.findall(page.read_text()):
        lines = [re.sub(r"(^|\s+)# .*", "", line) for line in block.replace("\\\n", " ").splitlines()]
        first, *rest = [line for line in lines if line.strip()]
        commands += [f"{first} {extra}".strip(), *rest]
    return commands


def command_of_example(example: Path) -> str:
    name = example.relative_to(ROOT)
    return f"lockstep sweep {name} --out sweep" if '"vary"' in example.read_text() else f"lockstep run {name}"


def failure_of(command: str, folder: str, must_fit: bool) -> str:
    if command.startswith("./dev "):
        words = " ".join(command.split()[:2])
        return "" if words in (ROOT / ".ci" / "run").read_text() else f"{command}\n.ci/run does not run it"
    environment = os.environ | {"PATH": f"{ROOT / 'build'}:{os.environ['PATH']}"}
    result = subprocess.run(["bash", "-euo", "pipefail", "-c", command], cwd=folder, env=environment,
                            stdin=subprocess.DEVNULL, capture_output=True, text=True)
    overflows = must_fit and "does not fit" in result.stdout + result.stderr
    return f"{command}\n{result.stderr}" if result.returncode != 0 or overflows else ""


def check(file: Path) -> bool:
    is_page = file.suffix == ".md"
    commands = commands_of_page(file) if is_page else [command_of_example(file)]
    links = LINK.findall(file.read_text()) if is_page else []
    failures = [f"the link to {link} is broken" for link in links if not (file.parent / link).exists()]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "examples", Path(folder) / "examples")
        failures += filter(None, [failure_of(command, folder, must_fit=not is_page) for command in commands])
    verdict = "\n".join(["FAILED", *failures]) if failures else f"{len(commands)} ran"
    print(f"{file.relative_to(ROOT)}: {verdict}", flush=True)
    return not failures


def everything() -> list[Path]:
    """The pages, and the examples that none of them runs."""
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    words = {word for page in pages for command in commands_of_page(page) for word in command.split()}
    examples = sorted([*ROOT.glob("examples/*.json"), *ROOT.glob("examples/studies/*.json")])
    return pages + [example for example in examples if str(example.relative_to(ROOT)) not in words]


def main() -> int:
    files = [Path(name).resolve() for name in sys.argv[1:]] or everything()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(check, files))) else 1


if __name__ == "__main__":
    sys.exit(main())
