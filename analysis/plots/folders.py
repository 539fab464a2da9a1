"""Tells what kind of results a folder holds."""

from pathlib import Path

from profile_page import profile_page
from report import Page
from results import InputError, read_json
from run_page import run_page
from search_page import search_page
from sweep_page import sweep_page
from validation_page import validation_page

PAGE_BY_FILE = {"search.json": search_page, "result.json": run_page, "validation.csv": validation_page,
                "profiled.json": profile_page}


def page_of(folder: Path, metrics: list[str]) -> Page:
    study = folder / "study.json"
    try:
        if study.exists() and read_json(study).get("command") == "sweep":
            return sweep_page(folder, metrics)
        for file, page in PAGE_BY_FILE.items():
            if (folder / file).exists():
                if metrics:
                    raise InputError(f"--metric chooses among a sweep's fields, and {folder} holds no sweep")
                return page(folder)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: its files are not as Lockstep writes them ({error!r}); run the command "
                         "that wrote them again") from error
    raise InputError(f"{folder}: holds no results; give the --out folder of a finished run, sweep, search, "
                     "validation or profile")
