"""A progress bar on standard error, for work that turns out to be long."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from math import isfinite

from ..compile.meter import Meter

_QUIET_SECONDS = 1.0


@contextmanager
def progress_bar(verb: str, meter: Meter, sign: int) -> Iterator[None]:
    finished = threading.Event()

    def show() -> None:
        if finished.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TimeElapsedColumn

        columns = (verb, BarColumn(), "{task.description}", TimeElapsedColumn())
        with Progress(
            *columns,
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as bar:
            task = bar.add_task("", total=None)
            while not finished.wait(0.1):
                best = f", best {sign * meter.lowest:.8g}" if isfinite(meter.lowest) else ""
                bar.update(task, description=f"{meter.evaluations:,} evaluations{best}")

    watcher = threading.Thread(target=show, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
