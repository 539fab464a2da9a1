"""The commands that simulate many scenarios, and return a table."""

from typing import TYPE_CHECKING, Any, Literal, Mapping, Sequence

from .arguments import (Amount, Axes, FilePath, Scenario, Settings, axis_options, options, setting_options,
                        with_unit)
from .program import call
from .study_tables import study_table

if TYPE_CHECKING:
    import pandas


def shared_options(settings: Settings | None, jobs: int | None, timeout: Amount | None,
                   exact: bool) -> list[str]:
    return setting_options(settings) + options(jobs=jobs, timeout=with_unit(timeout, "s"), exact=exact)


def sweep(scenario: Scenario, vary: Axes | None = None, *, set: Settings | None = None,
          out: FilePath | None = None, jobs: int | None = None, timeout: Amount | None = None,
          exact: bool = False, slurm: bool = False, sbatch: Sequence[str] = (),
          progress: bool | None = None) -> "pandas.DataFrame":
    """Simulates every combination of the values in `vary`, as in `{"cluster.gpus": [64, 128]}`.

    The table has a row for each point, and the columns of results.csv. With `out`, the files are kept, and
    the same call goes on from where an interrupted one stopped.
    """
    words = shared_options(set, jobs, timeout, exact) + axis_options(vary)
    words += options(slurm=slurm, sbatch=sbatch)
    return study_table("sweep", scenario, words, out, progress)


def search(scenario: Scenario, vary: Axes | None = None, *, set: Settings | None = None,
           by: Literal["time", "cost"] | None = None, top: int | None = None, exhaustive: bool = False,
           time_limit: Amount | None = None, out: FilePath | None = None, jobs: int | None = None,
           timeout: Amount | None = None, exact: bool = False,
           progress: bool | None = None) -> "pandas.DataFrame":
    """Ranks the plans of a job, best first. The table's `attrs["winner"]` is the best, as a scenario."""
    words = shared_options(set, jobs, timeout, exact) + axis_options(vary)
    words += options(by=by, top=top, exhaustive=exhaustive, time_limit=with_unit(time_limit, "s"))
    return study_table("search", scenario, words, out, progress)


def design(scenario: Scenario, vary: Axes | None = None, *, budget: Amount | None = None,
           power: Amount | None = None, workloads: Mapping[Any, float] | None = None,
           set: Settings | None = None, out: FilePath | None = None, jobs: int | None = None,
           timeout: Amount | None = None, exact: bool = False, slurm: bool = False,
           sbatch: Sequence[str] = (), progress: bool | None = None) -> "pandas.DataFrame":
    """Ranks the clusters that `budget` dollars buy, best first. `attrs["winner"]` is the best, as a scenario.

    `power` is in megawatts. `workloads` gives the files of further scenarios, each with its weight.
    """
    words = shared_options(set, jobs, timeout, exact) + axis_options(vary)
    words += options(budget=budget, power=power, slurm=slurm, sbatch=sbatch,
                     workload=[f"{file}:{weight}" for file, weight in (workloads or {}).items()])
    return study_table("design", scenario, words, out, progress)


def advise(scenario: Scenario, *, set: Settings | None = None, jobs: int | None = None,
           timeout: Amount | None = None, exact: bool = False,
           progress: bool | None = None) -> "pandas.DataFrame":
    """Ranks the single changes that would speed a training job up. A row's `set` can be passed to `run`."""
    import pandas

    summary = call("advise", scenario, shared_options(set, jobs, timeout, exact), progress)
    table = pandas.DataFrame(summary["advice"],
                             columns=["kind", "set", "step_s", "gain", "capital_usd", "caveat",
                                      "approximation"])
    table.attrs["summary"] = summary
    return table
