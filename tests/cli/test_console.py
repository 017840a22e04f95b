import json
import sys
import time
import warnings
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import typer

import routechoice
from routechoice import InputError, OutputError, RouteChoiceWarning
from routechoice._core import progress
from routechoice._core.printed import PrintedTable
from routechoice.cli import console, main
from routechoice.cli.flags import spread
from routechoice.cli.options import NetworkArgument, TripReader, TripsArgument

MARKUP = "[/b] [red]x :smile:"


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"routechoice {version('routechoice')}\n"


def test_every_public_name_exists():
    assert all(getattr(routechoice, name) for name in routechoice.__all__)
    assert not hasattr(routechoice, "nothing")


@pytest.mark.parametrize(("kind", "status"), [(InputError, 2), (OutputError, 1)])
def test_a_named_error_is_a_message_and_a_status(capsys, kind, status):
    with pytest.raises(SystemExit) as stop, console.reporting():
        raise kind(MARKUP)
    assert (stop.value.code, *capsys.readouterr()) == (status, "", f"Error: {MARKUP}\n")


def test_results_go_to_stdout_and_warnings_to_stderr_as_plain_text(capsys):
    with console.reporting():
        warnings.warn(MARKUP + "\x1b[2J", RouteChoiceWarning, stacklevel=1)
        console.show(PrintedTable(["name", "n"], [[MARKUP, "9" * 200]]).text())
    out, err = capsys.readouterr()
    assert out.splitlines()[1] == f"{MARKUP}  {'9' * 200}"
    assert err == f"Warning: {MARKUP}\ufffd[2J\n"


def test_a_warning_is_printed_once(capsys):
    with console.reporting():
        warnings.warn("Mind this.", RouteChoiceWarning, stacklevel=1)
        warnings.warn("Mind this.", RouteChoiceWarning, stacklevel=1)
    assert capsys.readouterr().err == "Warning: Mind this.\n"


def test_json_is_valid_whatever_the_numbers(capsys):
    figures = {"a": np.array([1.5, -np.inf]), "n": np.int64(2)}
    console.show_result(SimpleNamespace(to_dict=lambda: figures), as_json=True)
    assert json.loads(capsys.readouterr().out) == {"a": [1.5, None], "n": 2}


def test_long_work_writes_lines_to_a_log_and_quick_work_nothing(capsys, monkeypatch):
    with console.reporting(), progress.task("Quick", 1) as advance:
        advance()
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(console, "FIRST_LINE_SECONDS", 0.01)
    monkeypatch.setattr(console, "LINE_SECONDS", 0.01)
    log = ""
    with console.reporting(), progress.task("Whole", 3), progress.task("Slow", 5) as advance:
        advance(2, MARKUP)
        for _ in range(1000):
            if MARKUP in (log := log + capsys.readouterr().err):
                break
            time.sleep(0.01)
    whole, part = log.splitlines()[-1].split(" > ")
    assert whole.startswith("Whole: 0 of 3, ")
    assert part.startswith(f"Slow: 2 of 5, {MARKUP}, ")


def test_what_is_left_follows_the_pace_so_far():
    now = 0
    tally = progress.Tally(100, lambda: now)
    now = 20
    assert str(tally) == "0 of 100, 20 s"
    tally.advance(10)
    assert str(tally) == "10 of 100, 20 s, about 3 min left"
    now = 170
    assert str(tally) == "10 of 100, 3 min, about 30 s left"
    now = 7200
    assert str(tally) == "10 of 100, 2.0 h"


def test_a_search_says_how_many_steps_it_expects():
    now = 0
    tally = progress.Tally(None, lambda: now)
    now = 8
    tally.advance(4, "climbing")
    assert str(tally) == "step 4, climbing, 8 s"
    tally.advance(0, left=6)
    assert str(tally) == "step 4, climbing, 8 s, about 12 s left"


def test_a_terminal_gets_bars_even_for_nested_work(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with console.reporting(), progress.task("Outer"), progress.task(MARKUP, 2) as advance:
        advance(1, MARKUP)
    out, err = capsys.readouterr()
    assert (out, MARKUP in err) == ("", True)


def test_a_command_gets_the_reading_options_from_one_parameter(tmp_path, monkeypatch, capsys):
    def count(network: NetworkArgument, trips: TripsArgument, reader: TripReader):
        print(reader.trips(trips, reader.network(network)).ids)

    monkeypatch.chdir(tmp_path)
    Path("roads.csv").write_text("n,u,v\n1,a,b\n2,b,c\n")
    Path("rides.csv").write_text("ride,path\ngood,1_2\nbad,2_1\n")
    app = typer.Typer()
    app.command()(spread(count))
    options = "--column link_id=n --trip-column trip_id=ride --path-separator _ --bad-trips skip"
    with console.reporting():
        app(["roads.csv", "rides.csv", *options.split()], standalone_mode=False)
    out, err = capsys.readouterr()
    assert (out, 'trip "bad"' in err) == ("['good']\n", True)
