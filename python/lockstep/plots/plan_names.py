"""How the reports of searches name what was chosen."""

from .grid import Point, key_name
from .metrics import in_sentence, shortened, value_text
from .results import Fields

SHORT_KEYS = {"plan.micro_batch": "mb", "plan.virtual_stages": "vs", "cluster.gpu": "", "model": ""}


def key_text(key: str) -> str:
    return in_sentence(key_name(key))


def plan_text(plan: Fields, keys: list[str]) -> str:
    return ", ".join(f"{key_text(key)} {value_text(plan[key])}" for key in keys if plan[key] is not None)


def differing_keys(plans: list[Fields], keys: list[str]) -> list[str]:
    return [key for key in keys if len({value_text(plan[key]) for plan in plans}) > 1] or keys[:1]


def labelled(plans: list[Fields], keys: list[str]) -> list[Point]:
    """Each under the keys in which the plans differ, in a short form."""
    def label(plan: Fields) -> str:
        words = [f"{SHORT_KEYS.get(key, key_text(key))} {value_text(plan[key])}".strip()
                 for key in differing if plan[key] is not None]
        return shortened(", ".join(words), 70) or "default"

    differing = differing_keys(plans, keys)
    return [Point((), label(plan), plan) for plan in plans]
