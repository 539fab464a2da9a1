"""The commands that simulate one thing, and return the object that --json prints."""

from typing import Any

from .arguments import Amount, FilePath, Scenario, Settings, full_path, options, setting_options, with_unit
from .program import call


def run(scenario: Scenario, *, set: Settings | None = None, out: FilePath | None = None,
        timeline: FilePath | None = None, timeline_ranks: str | None = None, exact: bool = False,
        no_fold: bool = False, progress: bool | None = None) -> dict[str, Any]:
    """Simulates a training step, a whole run or inference.

    `scenario` is a file's path, a dict or an earlier result, and `set` changes its dotted keys.
    """
    # As a key, `exact` stays in the result's scenario, from which `plot` simulates again.
    words = setting_options(set) + setting_options({"exact": True} if exact else None)
    words += options(out=out and full_path(out), timeline=timeline and full_path(timeline),
                     timeline_ranks=timeline_ranks, no_fold=no_fold)
    return call("run", scenario, words, progress)


def collective(scenario: Scenario, *, op: str | None = None, bytes: Amount | None = None,
               algorithm: str | None = None, set: Settings | None = None, no_fold: bool = False,
               progress: bool | None = None) -> dict[str, Any]:
    """Times one collective over all of a job's GPUs, as in `op="all_reduce", bytes="1GiB"`."""
    words = options(op=op, bytes=with_unit(bytes, "B"), algorithm=algorithm, no_fold=no_fold)
    return call("collective", scenario, setting_options(set) + words, progress)
