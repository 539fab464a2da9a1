"""The table of a sweep, a search or designs, and the folder that it remembers."""

import functools
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from .arguments import FilePath, Scenario, full_path, options
from .errors import InputError
from .program import call

if TYPE_CHECKING:
    import pandas


@functools.cache
def scratch() -> "tempfile.TemporaryDirectory[str]":
    """It is removed when Python exits."""
    return tempfile.TemporaryDirectory(prefix="lockstep-")


def study_table(command: str, scenario: Scenario, words: list[str], out: FilePath | None,
                progress: bool | None) -> "pandas.DataFrame":
    # pandas is slow to import, and the `lockstep` command has no use for it.
    from .plots.results import read_json, read_table

    if out is None and "--slurm" in words:
        raise InputError("slurm needs out, a folder that the compute nodes can see")
    folder = Path(tempfile.mkdtemp(dir=scratch().name) if out is None else full_path(out))
    summary = call(command, scenario, words + options(out=folder), progress)
    table = read_table(folder / "results.csv", ["status"], text=["status", "warnings", "file"])
    # With a gap, such a column is read as objects, and cannot select rows.
    table = table.astype({name: "boolean" for name, column in table.items()
                          if column.dtype == object and set(map(type, column.dropna())) == {bool}})
    table.attrs.update(folder=str(folder), rows=len(table), summary=summary)
    if command != "sweep":
        table.attrs["winner"] = read_json(folder / "winner.json")
    return table


def folder_of(table: "pandas.DataFrame") -> Path:
    if table.attrs.get("rows") != len(table):
        raise InputError("plot draws a whole study; give it the table as sweep, search or design returned "
                         "it, or draw these rows with the table's own plot method")
    return Path(table.attrs["folder"])
