"""The `lockstep` command that pip installs. It becomes the program."""

import os
import sys

from .errors import RunError
from .program import program_path


def main() -> None:
    try:
        program = program_path()
    except RunError as error:
        sys.exit(f"lockstep: {error}")
    # This Python has the packages that `lockstep plot` needs, even if it is not on PATH.
    os.execve(program, [program, *sys.argv[1:]], {"LOCKSTEP_PYTHON": sys.executable, **os.environ})


if __name__ == "__main__":
    main()
