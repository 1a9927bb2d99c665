"""One comparison of whorl's figure with the truth, and the means to record the job for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lab.host import Word
from lab.recording import Recording, record


@dataclass(frozen=True)
class Case:
    name: str
    measured: float | str | None
    true: float | str
    error: float


@dataclass(frozen=True)
class Recorder:
    folder: Path
    options: Sequence[str]

    @property
    def profile(self) -> Path:
        return self.folder / "job.whorl"

    def __call__(self, *job: Word, wrapper: Sequence[Word] = ()) -> Recording:
        return record(self.folder, *job, wrapper=wrapper, options=self.options)


def percent(name: str, measured: float, true: float) -> Case:
    return Case(name, measured, true, abs(measured / true - 1) * 100)


def points(name: str, measured: float, true: float) -> Case:
    return Case(name, measured, true, abs(measured - true) * 100)
