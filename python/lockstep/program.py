"""Calls the `lockstep` program, and turns what it prints into a result, warnings or an exception."""

import errno
import json
import os
import signal
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any, Iterable

from .arguments import Scenario, scenario_input
from .errors import InputError, LockstepWarning, RunError
from .progress import ProgressLine

PACKAGE = Path(__file__).resolve().parent
EXAMPLES = (PACKAGE / "examples").resolve()
# Long enough for the program to cancel a Slurm job.
STOPPING_TIME_S = 30


def program_path() -> str:
    path = os.environ.get("LOCKSTEP") or str(PACKAGE / "bundle/bin/lockstep")
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        raise RunError(f"{path} is not a program; install the package with pip, or set LOCKSTEP to the path "
                       "of a built lockstep")
    return path


def start(words: list[str], **streams: Any) -> "subprocess.Popen[str]":
    try:
        return subprocess.Popen(words, stderr=subprocess.PIPE, encoding="utf-8", errors="replace", **streams)
    except ValueError as error:
        raise InputError(f"an argument cannot be passed to the program: {error}") from None
    except OSError as error:
        if error.errno == errno.E2BIG:
            raise InputError("set or vary is too long for a command line; put the values into the scenario "
                             "or a sweep file, which may be a dict") from None
        raise RunError(f"cannot start {words[0]}: {error.strerror}") from None


def stop(process: "subprocess.Popen[str]") -> None:
    """The program ends its workers on SIGTERM, and they die with it if it must be killed."""
    try:
        process.terminate()
        process.wait(STOPPING_TIME_S)
    except subprocess.TimeoutExpired:
        pass
    finally:
        process.kill()
        process.wait()


def follow(lines: Iterable[str], progress: ProgressLine) -> tuple[list[str], list[str]]:
    """Reads standard error to its end. Returns the warnings, and the lines that the program did not label."""
    warned, others = [], []
    has_failed = False
    for line in lines:
        label, _, text = line.rstrip("\n").partition(": ")
        # A failure's message comes last, and is in the JSON too.
        has_failed = has_failed or label == "lockstep"
        if label == "progress":
            progress.update(text)
        elif label == "warning":
            warned.append(text)
        else:
            others.append(line.rstrip("\n"))
            if not has_failed:
                progress.say(others[-1])
    return warned, others


def warn_caller(message: str) -> None:
    """The warning names the user's line that called into this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, LockstepWarning, stacklevel=level)


def result_of(status: int, printed: bytes, other_lines: list[str]) -> dict[str, Any]:
    try:
        result = json.loads(printed)
    except ValueError:
        ending = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"status {status}"
        raise RunError("\n".join([f"the program ended with {ending} and no result", *other_lines])) from None
    if status != 0:
        error = result["error"]
        # The user gave a dict, and knows of no standard input.
        message = error["message"].replace("standard input: ", "scenario: ", 1)
        raise (InputError if error["kind"] == "input" else RunError)(message)
    return result


def call(command: str, scenario: Scenario, options: list[str], progress: bool | None) -> dict[str, Any]:
    name, text = scenario_input(scenario)
    words = [program_path(), command, "--json", "--progress", *options, "--", name]
    line = ProgressLine(progress)
    # Files in place of pipes leave only one stream to wait for.
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as output:
        source.write(text)
        source.seek(0)
        with start(words, stdin=source, stdout=output) as process:
            try:
                warned, other_lines = follow(process.stderr or [], line)
                process.wait()
            finally:
                stop(process)
                line.clear()
        output.seek(0)
        printed = output.read()
    for message in warned:
        warn_caller(message)
    return result_of(process.returncode, printed, other_lines)
