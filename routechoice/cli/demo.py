"""The command that shows the whole workflow without any data."""

from pathlib import Path
from typing import Annotated

import typer

from routechoice.cli import console
from routechoice.cli.options import ThreadsOption
from routechoice.files.output import check_writable


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")] = Path(
        "out/demo"
    ),
    threads: ThreadsOption = None,
) -> None:
    """Simulate trips in an invented town, recover their model, and write a map and a report."""
    check_writable(out, folder=True)
    console.note("The first run also compiles the kernels, which takes a minute or two.")
    from routechoice.demo.study import RECOVERY_HEADER, Study

    study = Study.run(threads=threads)
    study.save(out)
    links, trips = len(study.train.network.links), len(study.train)
    console.show(f"GMCE on {trips:,} simulated trips in a simulated town of {links:,} links\n")
    console.show_table(RECOVERY_HEADER, study.recovery_rows())
    console.show(f"\n{study.comparison.summary()}")
    console.note(f"Wrote the town, trips, model, paths and map.png to {out}")
    console.note(f"Open {out / 'report.html'} in a browser.")
