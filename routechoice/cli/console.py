"""Results go to stdout; progress, warnings and errors to stderr. No text is read as markup.

What is printed after an output is written waits until that output is in its place. So "Wrote" is
always true, and a closed pipe costs no output.
"""

from __future__ import annotations

import functools
import json
import re
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

from routechoice._core import progress
from routechoice._core.errors import InputError, RouteChoiceError, RouteChoiceWarning
from routechoice.io.output import once_placed

if TYPE_CHECKING:
    from rich.progress import Progress

FIRST_LINE_SECONDS = 3.0
LINE_SECONDS = 10.0

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _plain(value: object) -> str:
    """Without control characters, which from a user's file could drive the terminal."""
    return _CONTROL.sub("\ufffd", str(value))


def show(text: object = "") -> None:
    """Print a result."""
    once_placed(lambda: print(_plain(text)))


def show_result(result: Any, as_json: bool, notes: Sequence[str] = ()) -> None:
    """Print a result's summary; or its figures as JSON, and the summary's `notes` apart.

    A number that is not finite becomes null.
    """
    if as_json:
        text = json.dumps(result.to_dict(), default=lambda array: array.tolist())
        show(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2))
        for one in notes:
            note(one)
    else:
        show(result.summary())


def note(text: object) -> None:
    """Tell the user something that is not the result, such as which file was written."""
    # In one write, so that a line of progress from another thread cannot land inside it.
    once_placed(lambda: print(f"{_plain(text)}\n", end="", file=sys.stderr, flush=True))


@contextmanager
def reporting() -> Iterator[None]:
    """Show progress and warnings, and turn a failure into a message and an exit status."""
    # A street's name may be outside the terminal's encoding.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    display = _Bars() if sys.stderr.isatty() else _Lines()
    with warnings.catch_warnings(), progress.shown_by(display):
        warn_once = functools.cache(note)  # a merge repeats the warnings of the batch before it
        warnings.simplefilter("always", RouteChoiceWarning)
        warnings.showwarning = lambda message, *_, **__: warn_once(f"Warning: {message}")
        try:
            yield
        except InputError as error:
            _fail(error, 2)
        except (RouteChoiceError, OSError) as error:
            _fail(error, 1)
        except MemoryError:
            _fail("There is not enough memory. Use fewer threads, or a smaller network.", 1)


def _fail(message: object, status: int) -> NoReturn:
    note(f"Error: {message}")
    raise SystemExit(status)


class _Bars:
    """A bar for each running task, gone when the task ends."""

    def __init__(self) -> None:
        self._bars: Progress | None = None

    @contextmanager
    def __call__(self, name: str, total: int | None) -> Iterator[progress.Advance]:
        with ExitStack() as stack:
            if self._bars is None:
                self._bars = stack.enter_context(_new_bars())
                stack.callback(setattr, self, "_bars", None)
            bars, tally = self._bars, progress.Tally(total)
            task = bars.add_task(_plain(name), total=total, tally=tally)
            stack.callback(bars.remove_task, task)

            def advance(steps: int = 1, note: str = "", left: int | None = None) -> None:
                tally.advance(steps, _plain(note), left)
                bars.update(task, completed=tally.done, total=tally.total)

            yield advance


def _new_bars() -> Progress:
    from rich import progress as bars
    from rich.console import Console

    return bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(20),
        bars.TextColumn("{task.fields[tally]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    )


class _Lines:
    """For a log file: nothing for quick work, then a line every so often on all running tasks."""

    def __init__(self) -> None:
        self._running: dict[progress.Tally, str] = {}

    @contextmanager
    def __call__(self, name: str, total: int | None) -> Iterator[progress.Advance]:
        with ExitStack() as stack:
            tally, is_outermost = progress.Tally(total), not self._running
            self._running[tally] = name
            stack.callback(self._running.pop, tally)
            if is_outermost:
                ended = threading.Event()
                reporter = threading.Thread(target=self._report, args=[ended], daemon=True)
                reporter.start()
                stack.callback(reporter.join)
                stack.callback(ended.set)
            yield tally.advance

    def _report(self, ended: threading.Event) -> None:
        wait = FIRST_LINE_SECONDS
        while not ended.wait(wait):
            note(" > ".join(f"{name}: {tally}" for tally, name in self._running.copy().items()))
            wait = LINE_SECONDS
