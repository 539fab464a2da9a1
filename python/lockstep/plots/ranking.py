"""Which points of a sweep are best. Only points that do the same job are compared, and they may tie."""

import math
from dataclasses import dataclass

from .grid import Grid, Point
from .metrics import Metric, in_sentence, some_of
from .results import Fields, fits
from .tables import Table

TIE = 0.001
MOST_VALUES = 5


def ties(metric: Metric, one: Fields, other: Fields) -> bool:
    """Whether they are within `TIE`, or read the same in the report."""
    are_close = math.isclose(metric.of(one), metric.of(other), rel_tol=TIE)
    return are_close or metric.text(one) == metric.text(other)


@dataclass
class Contest:
    """The points of one job."""

    job: str
    # Best first.
    ranked: list[Point]
    # For the best point and those that tie with it, what sets them apart from the job's other points.
    winners: list[str]

    @property
    def best(self) -> Point:
        return self.ranked[0]


def contests_of(grid: Grid, metric: Metric) -> list[Contest]:
    contests = []
    for points in grid.jobs():
        if ranked := grid.ranked(metric, points):
            free = [axis for axis in range(len(grid.axes))
                    if len({point.steps[axis] for point in points}) > 1]
            winners = [grid.choice(point, free) for point in ranked
                       if ties(metric, point.result, ranked[0].result)]
            contests.append(Contest(grid.job_name(ranked[0]), ranked, winners))
    return contests


def tie_text(grid: Grid, contest: Contest) -> str:
    """Axis by axis, if the winners are every combination of some values; otherwise point by point."""
    tied = contest.ranked[:len(contest.winners)]
    steps = [sorted(set(along)) for along in zip(*(point.steps for point in tied))]
    if math.prod(map(len, steps)) != len(tied) or any(len(axis.keys) > 1 for axis in grid.axes):
        return some_of(contest.winners)
    parts = []
    for axis, chosen in zip(grid.axes, steps):
        name, labels = in_sentence(axis.name), [axis.labels[step] for step in chosen]
        if len(labels) > MOST_VALUES:
            labels[MOST_VALUES - 1:] = [f"one of {len(labels) - MOST_VALUES + 1:,} more"]
        parts.append(f"any {name}" if len(chosen) == len(axis) else f"{name} = {' or '.join(labels)}")
    return ", with ".join(parts)


def one_job_answer(grid: Grid, metric: Metric, contest: Contest) -> str:
    every_axis = list(range(len(grid.axes)))
    best, worst = metric.text(contest.best.result), contest.ranked[-1]
    tied = len(contest.winners)
    if tied == len(contest.ranked) > 1:
        return f"{metric.name} is {best} throughout: all {tied:,} points that are compared tie."
    if tied > 1:
        answer = f"{metric.name} is best, {best}, at {tied:,} points that tie: {tie_text(grid, contest)}."
    else:
        answer = f"{metric.name} is best, {best}, at {grid.where(contest.best, every_axis)}."
    if len(contest.ranked) > 1:
        others = sum(ties(metric, point.result, worst.result) for point in contest.ranked[tied:-1])
        answer += f" It is worst, {metric.text(worst.result)}, at {grid.where(worst, every_axis)}"
        answer += f", which ties with {others:,} more." if others else "."
    return answer


def unrelated_answer(metric: Metric, contests: list[Contest]) -> str:
    low, *_, high = sorted(contests, key=lambda contest: metric.of(contest.best.result))
    answer = f"The points are different jobs, so they are not ranked. {metric.name} "
    if ties(metric, low.best.result, high.best.result):
        return answer + f"is {metric.text(low.best.result)} throughout."
    return answer + (f"ranges from {metric.text(low.best.result)} at {low.job} "
                     f"to {metric.text(high.best.result)} at {high.job}.")


def many_jobs_answer(metric: Metric, contests: list[Contest]) -> str:
    jobs = f"each of the {len(contests):,} jobs"
    if all(len(contest.winners) == len(contest.ranked) for contest in contests):
        return f"Within {jobs}, all points tie in {in_sentence(metric.name)}."
    wins: dict[str, list[str]] = {}
    for contest in contests:
        for winner in dict.fromkeys(contest.winners):
            wins.setdefault(winner or "the only point", []).append(contest.job)
    always = [winner for winner, won in wins.items() if len(won) == len(contests)]
    tied = sum(len(contest.winners) > 1 for contest in contests)
    if len(always) > 1:
        return (f"In {jobs}, {in_sentence(metric.name)} is best at {len(always):,} points that tie: "
                f"{some_of(always)}.")
    remark = f" Points tie for best in {tied:,} of the jobs." if tied else ""
    if always:
        return f"In {jobs}, {in_sentence(metric.name)} is best at {always[0]}.{remark}"
    places = [f"at {winner} for " + (won[0] if len(won) == 1 else f"{len(won):,} jobs")
              for winner, won in sorted(wins.items(), key=lambda win: -len(win[1]))]
    return (f"The best point differs among the {len(contests):,} jobs. {metric.name} is best "
            f"{some_of(places)}.{remark}")


def answer_of(grid: Grid, metric: Metric, contests: list[Contest]) -> str:
    if len(contests) == 1:
        answer = one_job_answer(grid, metric, contests[0])
    elif has_rivals(contests):
        answer = many_jobs_answer(metric, contests)
    else:
        answer = unrelated_answer(metric, contests)
    unfit = sum(not fits(contest.best.result) for contest in contests)
    if unfit == len(contests):
        return answer + " But no plan fits in memory."
    return answer + (f" But in {unfit:,} of the jobs no plan fits in memory." if unfit else "")


def has_rivals(contests: list[Contest]) -> bool:
    return any(winner for contest in contests for winner in contest.winners)


def winners_table(metric: Metric, contests: list[Contest]) -> Table:
    return Table("The best point of each job", ["Job", "Best at", f"Best: {metric.label}", "Worst", ""],
                 [[contest.job, some_of(contest.winners), metric.cell(contest.best.result),
                   metric.cell(contest.ranked[-1].result), remark_on(contest)] for contest in contests])


def remark_on(contest: Contest) -> str:
    if not fits(contest.best.result):
        return "does not fit"
    return f"{len(contest.winners):,} tie" if len(contest.winners) > 1 else ""
