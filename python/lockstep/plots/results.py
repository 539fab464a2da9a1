"""Reads the files that Lockstep writes. A result is a mapping from dotted field names to values."""

import json
from pathlib import Path
from typing import Any, Mapping, Sequence

import pandas

from ..errors import InputError

FORMAT_VERSION = 1

Fields = Mapping[str, Any]


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read it ({error}); run the command that wrote it again") from error
    if not isinstance(document, dict) or document.get("format_version") != FORMAT_VERSION:
        raise InputError(f"{path}: not in format version {FORMAT_VERSION}; write it again with this Lockstep")
    return document


def flatten(document: Fields, prefix: str = "") -> dict[str, Any]:
    """Nested objects under dotted names, as in results.csv. Lists stay as they are."""
    fields = {}
    for name, value in document.items():
        if isinstance(value, dict):
            fields.update(flatten(value, f"{prefix}{name}."))
        elif value is not None:
            fields[prefix + name] = value
    return fields


def read_result(path: Path) -> Fields:
    return flatten(read_json(path))


def read_table(path: Path, columns: Sequence[str], text: Sequence[str] = ()) -> pandas.DataFrame:
    """It must have `columns`. Those in `text` stay as they are written, even if they look like numbers."""
    try:
        # Only an empty cell is missing: "null" and "NA" may be a user's values.
        table = pandas.read_csv(path, keep_default_na=False, na_values=[""], low_memory=False,
                                dtype=dict.fromkeys(text, str), float_precision="round_trip")
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read it ({error}); run the command that wrote it again") from error
    for column in columns:
        if column not in table:
            raise InputError(f"{path}: has no column {column}; run the command that wrote it again")
    return table.fillna(dict.fromkeys(text, ""))


def rows_of(table: pandas.DataFrame) -> list[Fields]:
    return [{name: value for name, value in row.items() if pandas.notna(value)}
            for row in table.to_dict("records")]


def section(fields: Fields, name: str) -> dict[str, Any]:
    """The fields under `name`, without that prefix."""
    return {key[len(name) + 1:]: value for key, value in fields.items() if key.startswith(name + ".")}


def fits(fields: Fields) -> bool:
    return bool(fields.get("memory.fits", True))
