"""Commands that make a model file, or show one: fit, define and summary."""

import dataclasses
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import routechoice as rc
from routechoice.cli import console
from routechoice.cli.batch import SchedulerOption
from routechoice.cli.modelling import (
    BoundsOption,
    Degrees,
    DegreesOption,
    FixedOption,
    Kind,
    KindOption,
    ModelOptions,
    TableOption,
    WeightsOption,
    number,
    numbers,
    ranges,
    search_option,
)
from routechoice.cli.options import (
    ModelArgument,
    NetworkArgument,
    NetworkReader,
    ThreadsOption,
    TripReader,
    TripsArgument,
)
from routechoice.cli.outputs import check_outputs
from routechoice.errors import InputError
from routechoice.files.names import check_paper_table_name

OutOption = Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")]


class Errors(StrEnum):
    CLASSICAL = "classical"
    ROBUST = "robust"
    CLUSTERED = "clustered"


@dataclasses.dataclass(frozen=True)
class FitOptions:
    """The options of `Model.fit`, under the same names."""

    start: Annotated[list[str] | None, search_option("TERM=X", "Begin here. May be repeated.")] = (
        None
    )
    fixed: FixedOption = None
    bounds: BoundsOption = None
    weights: WeightsOption = None
    clusters: Annotated[
        str | None, search_option("COLUMN", "Cluster standard errors by this trip attribute.")
    ] = None
    max_iterations: Annotated[int | None, search_option("N", "Give up after so many.", min=0)] = (
        None
    )

    def keywords(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {
            "start": numbers(self.start, "--start") or None,
            "fixed": numbers(self.fixed, "--fixed"),
            "bounds": ranges(self.bounds),
        }


def fit(
    network: NetworkArgument,
    trips: TripsArgument,
    out: OutOption,
    reader: TripReader,
    options: ModelOptions,
    search: FitOptions,
    kind: KindOption = Kind.GMCE,
    degrees: DegreesOption = Degrees.LEAVE_ONE_OUT,
    table: TableOption = None,
    threads: ThreadsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Fit a model to trips, print its coefficients and write a model file.

    A fit that is killed leaves OUT.checkpoint, and the same command resumes from it.
    """
    checkpoint = out.with_name(f"{out.name}.checkpoint")
    check_outputs([out, checkpoint, table], inputs=[network, trips, reader.nodes, reader.polygon])
    check_paper_table_name(table)
    model, keywords = options.model(kind, degrees), search.keywords()
    roads = reader.network(network)
    observed = reader.trips(trips, roads)
    fitted = model.fit(
        roads, observed, checkpoint=checkpoint, threads=threads, scheduler=scheduler, **keywords
    )
    fitted.save(out)
    checkpoint.unlink(missing_ok=True)
    if table:
        fitted.save_table(table)
    console.show(fitted.summary())
    console.note(f"Wrote {out}" + (f" and {table}" if table else ""))


def define(
    network: NetworkArgument,
    out: OutOption,
    coefficients: Annotated[
        list[str],
        typer.Option("--set", metavar="TERM=X", help="A coefficient. Give one for each term."),
    ],
    reader: TripReader,
    options: ModelOptions,
    trips: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Trips for active degrees or levels, if any are used."),
    ] = None,
) -> None:
    """Write a model file with stated coefficients, for a network that has no trips.

    Without --reward, the reward is the sum of the terms that are set. Without --scale, it is MCE.
    """
    check_outputs([out], inputs=[network, trips, reader.nodes, reader.polygon])
    given = numbers(coefficients, "--set")
    if options.reward is None and options.scale is None:
        options = dataclasses.replace(options, reward=" + ".join(given))
    model = options.model(Kind.MCE if options.scale is None else Kind.GMCE)
    roads = reader.network(network)
    defined = model.define(roads, given, reader.trips_or_pairs(trips, roads) if trips else None)
    defined.save(out)
    console.show(defined.summary())
    console.note(f"Wrote {out}")


def summary(
    model: ModelArgument,
    network: NetworkArgument,
    reader: NetworkReader,
    errors: Annotated[
        Errors | None,
        typer.Option(help="The standard errors.", show_default="clustered if any, else robust"),
    ] = None,
    ratios: Annotated[
        list[str] | None,
        typer.Option(
            "--ratio", metavar="A/B", help="As in 60*left_turn/travel_time. May be repeated."
        ),
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(metavar="MODEL", help="A nested model, for a likelihood-ratio test."),
    ] = None,
    table: TableOption = None,
) -> None:
    """Print a model's coefficients, their ratios, and a test against another model."""
    check_outputs([table], inputs=[model, network, against, reader.nodes, reader.polygon])
    check_paper_table_name(table)
    fitted = rc.read_model(model, reader.network(network))
    kind = None if errors is None else errors.value
    lines = [fitted.summary(errors=kind)]
    for text in ratios or ():
        numerator, denominator, times = _ratio(text, fitted.estimates.terms.labels)
        lines.append(str(fitted.ratio(numerator, denominator, times=times, errors=kind)))
    if against:
        lines.append(str(fitted.likelihood_ratio(rc.read_model(against, fitted.network))))
    if table:
        fitted.save_table(table, errors=kind)
    console.show("\n".join(lines))


def _ratio(text: str, terms: tuple[str, ...]) -> tuple[str, str, float]:
    """Terms may hold / and * themselves, so they are looked for rather than parsed."""
    for numerator in terms:
        for denominator in terms:
            rest = text.replace(" ", "").removesuffix(f"{numerator}/{denominator}".replace(" ", ""))
            if not rest or (rest.endswith("*") and "/" not in rest):
                return numerator, denominator, number(rest[:-1], "--ratio") if rest else 1.0
    raise InputError(
        f'--ratio "{text}" is no ratio of two terms. Write one like 60*left_turn/travel_time, '
        f"with the terms {', '.join(terms)}."
    )
