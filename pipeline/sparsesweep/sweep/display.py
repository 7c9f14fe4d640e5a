"""What a run shows while it works. It all goes to standard error."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.text import Text

from sweepstore.output import Status

LOG_SECONDS = 15


def duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 10 else str(timedelta(seconds=round(seconds)))


def count_of(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


class Display:
    def __init__(self, shown: bool) -> None:
        self.shown = shown
        # A notebook gets lines of text, since a live bar there would need ipywidgets.
        self._console = Console(
            stderr=True, quiet=not shown, markup=False, highlight=False, force_jupyter=False
        )
        self._live = sys.stderr.isatty()

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True, emoji=False)

    def not_applicable(self, reasons: Counter[str]) -> None:
        if reasons:
            some = "; ".join(list(reasons)[:3]) + "; ..." * (len(reasons) > 3)
            self.say(f"Not applicable: {count_of(reasons.total(), 'cell')} ({some})")

    @contextmanager
    def waiting(self, text: str) -> Iterator[None]:
        if self._live:
            with self._console.status(Text(text)):
                yield
        else:
            self.say(text)
            yield

    @contextmanager
    def progress(self, total: int, to_do: int) -> Iterator["Meter"]:
        bar = Progress(
            BarColumn(),
            TextColumn("{task.description}"),
            console=self._console,
            disable=not (self._live and self.shown),
            refresh_per_second=2,
        )
        with bar:
            meter = Meter(self, bar, total, to_do)
            yield meter


class Meter:
    """A progress bar on a terminal, and a line now and then in a log."""

    def __init__(self, display: Display, bar: Progress, total: int, to_do: int) -> None:
        self._display, self._bar, self._total, self._to_do = display, bar, total, to_do
        self._task = bar.add_task("", total=total, completed=total - to_do)
        self._counts: Counter[Status] = Counter()
        self._started = self._logged = time.monotonic()
        self._end: float | None = None
        self._idle = False

    def extend(self, total: int, pending: int) -> None:
        """A further round begins."""
        self._total, self._to_do = total, self._counts.total() + pending
        self._bar.update(self._task, total=total)

    def __call__(self, settled: Counter[Status], threads: int) -> None:
        now = time.monotonic()
        self._counts += settled
        left = max(self._to_do - self._counts.total(), 0)
        if not threads and not self._counts:
            self._started = now
        if settled:
            self._end = now + (now - self._started) / self._counts.total() * left
        text = f"{self._total - left:,}/{self._total:,} cells"
        if errors := self._counts[Status.ERROR]:
            text += f", {count_of(errors, 'error')}"
        if not threads:
            text += ", waiting for workers"
        elif self._end and left:
            text += f", {duration(max(self._end - now, 1))} left"
        self._bar.update(self._task, completed=self._total - left, description=text)
        due = now - self._logged > LOG_SECONDS or (not threads and not self._idle)
        if self._bar.disable and due:
            self._display.say(text)
            self._logged = now
        self._idle = not threads
