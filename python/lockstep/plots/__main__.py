"""Draws the --out folder of a Lockstep command, and writes its report.html."""

import argparse
import functools
import json
import sys
from pathlib import Path

from ..errors import InputError

CANNOT_FINISH = 1
BAD_INPUT = 2
LACKS_PACKAGES = 3


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m lockstep.plots", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--metric", action="append", default=[],
                        help="a column of a sweep's results.csv to draw, instead of the usual ones")
    parser.add_argument("--json", action="store_true", help="print the paths as one JSON object")
    parser.add_argument("--progress", action="store_true",
                        help="first print lines with the fraction of the figures that is drawn")
    return parser.parse_args()


def fail(status: int, message: str) -> int:
    print(message, file=sys.stderr)
    return status


def main() -> int:
    arguments = parse_arguments()
    try:
        from .folders import page_of
        from .report import publish
        from .results import FORMAT_VERSION
    except ImportError as error:
        return fail(LACKS_PACKAGES, f"{sys.executable} cannot draw: {error}. Install matplotlib, pandas "
                                    "and Jinja2; Debian's packages are for /usr/bin/python3")
    try:
        page = page_of(arguments.folder, arguments.metric)
        progress = functools.partial(print, flush=True) if arguments.progress else None
        figures, report = publish(page, arguments.folder, progress)
    except InputError as error:
        return fail(BAD_INPUT, str(error))
    except OSError as error:
        return fail(CANNOT_FINISH, f"cannot write into {arguments.folder}: {error.strerror}")
    except KeyboardInterrupt:
        return fail(CANNOT_FINISH, "interrupted")
    if arguments.json:
        print(json.dumps({"format_version": FORMAT_VERSION, "figures": [str(figure) for figure in figures],
                          "report": str(report)}))
    else:
        print(*figures, report, sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
