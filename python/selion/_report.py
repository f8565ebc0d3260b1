from collections import Counter
from functools import cached_property
from typing import NamedTuple

from . import _native


class Problem(NamedTuple):
    """An object that was dropped, or that came out different from what its mapper drew."""

    reason: str
    element: str
    id: int


class Report:
    """What a finished job gave: `rows` by layer or table, `problems`, and `notes` on how it was run."""

    def __init__(self, job: "_native.Job") -> None:
        summary = _native.summary(job)
        assert summary is not None
        self._job = job
        self.rows = dict(summary[0])
        self.notes = summary[1]

    @cached_property
    def problems(self) -> list[Problem]:
        return list(map(Problem._make, _native.problems(self._job)))

    @property
    def problem_counts(self) -> dict[str, int]:
        return dict(Counter(problem.reason for problem in self.problems))

    def __repr__(self) -> str:
        return f"Report(rows={self.rows}, problem_counts={self.problem_counts})"
