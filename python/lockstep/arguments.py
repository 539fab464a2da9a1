"""Turns Python values into the words of a command line."""

import json
import os
from typing import Any, Iterable, Mapping, Sequence, Union

from .errors import InputError

FilePath = Union[str, "os.PathLike[str]"]
Scenario = Union[FilePath, Mapping[str, Any]]
Settings = Mapping[str, Any]
# From each key to its values, or to a string as --vary takes it.
Axis = Mapping[str, Iterable[Any]]
Axes = Union[Axis, Sequence[Axis]]
# A number, or a string with its unit.
Amount = Union[str, float]


def full_path(path: FilePath) -> str:
    """There is no shell to expand a tilde."""
    return os.path.abspath(os.path.expanduser(path))


def plain_value(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return full_path(value)
    if isinstance(value, range):
        return list(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"{value!r} is no number, string, path, list or dict")


def json_text(value: Any, place: str) -> str:
    """Also takes paths, and NumPy's and pandas' numbers and arrays."""
    try:
        return json.dumps(value, default=plain_value, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{place}: cannot be written as JSON: {error}") from None


def options(**values: Any) -> list[str]:
    """None and False leave an option out, True makes it a flag, and a list repeats it."""
    words = []
    for name, value in values.items():
        option = "--" + name.replace("_", "-")
        for item in value if isinstance(value, (list, tuple)) else [value]:
            if item is not None and item is not False:
                words.append(option if item is True else f"{option}={item}")
    return words


def with_unit(amount: Amount | None, unit: str) -> str | None:
    return amount if amount is None or isinstance(amount, str) else f"{amount}{unit}"


def setting_options(settings: Settings | None) -> list[str]:
    if not isinstance(settings, Mapping | None):
        raise InputError(f'set: is {settings!r}; give a dict such as {{"plan.tp": 4}}')
    return options(set=[f"{key}={json_text(value, key)}" for key, value in (settings or {}).items()])


def values_text(key: str, values: Iterable[Any]) -> str:
    if isinstance(values, str):
        return values
    if isinstance(values, Mapping) or not isinstance(values, Iterable):
        raise InputError(f'vary: {key} is {values!r}; give a list of values, or a range such as "1..8:x2"')
    texts = [json_text(value, key) for value in values]
    if not texts:
        raise InputError(f"vary: {key} has no values; give at least one")
    return ",".join(texts)


def axis_options(vary: Axes | None) -> list[str]:
    """Each key of a dict is an axis. In a list of dicts each dict is one, whose keys vary together."""
    axes = [{key: values} for key, values in vary.items()] if isinstance(vary, Mapping) else vary or []
    if not isinstance(axes, Sequence) or not all(isinstance(axis, Mapping) for axis in axes):
        raise InputError(f'vary: is {vary!r}; give a dict such as {{"plan.tp": [4, 8]}}, or a list of them')
    return options(vary=[";".join(f"{key}={values_text(key, values)}" for key, values in axis.items())
                         for axis in axes])


def scenario_input(scenario: Scenario) -> tuple[str, bytes]:
    """The argument that names the scenario, and the program's standard input."""
    if isinstance(scenario, Mapping):
        return "-", json_text(scenario, "scenario").encode()
    if not isinstance(scenario, (str, os.PathLike)):
        raise InputError(f"scenario: is of type {type(scenario).__name__}; give a file's path or a dict")
    return os.path.expanduser(scenario), b""
