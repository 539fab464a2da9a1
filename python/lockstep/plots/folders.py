"""Tells what kind of results a folder holds."""

from pathlib import Path

from ..errors import InputError
from .design_page import design_page
from .profile_page import profile_page
from .report import Page
from .results import read_json
from .run_page import run_page
from .search_page import search_page
from .style import house_style
from .sweep_page import sweep_page
from .validation_page import validation_page

PAGE_BY_FILE = {"design.json": design_page, "search.json": search_page, "result.json": run_page,
                "validation.csv": validation_page, "profiled.json": profile_page}


@house_style()
def page_of(folder: Path, metrics: list[str]) -> Page:
    study = folder / "study.json"
    try:
        command = read_json(study).get("command") if study.exists() else None
        if command == "sweep":
            return sweep_page(folder, metrics)
        for file, page in PAGE_BY_FILE.items():
            if (folder / file).exists() or (command == "design" and page is design_page):
                if metrics:
                    raise InputError(f"--metric chooses among a sweep's fields, and {folder} holds no sweep")
                return page(folder)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{folder}: its files are not as Lockstep writes them ({error!r}); run the command "
                         "that wrote them again") from error
    raise InputError(f"{folder}: holds no results; give the --out folder of a finished run, sweep, search, "
                     "design, validation or profile")
