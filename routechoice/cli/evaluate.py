"""Commands that score models on held-out trips: evaluate and compare."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import routechoice as rc
from routechoice.cli import console
from routechoice.cli.modelling import (
    ModelOptions,
    TableOption,
    TransferOption,
    WeightsOption,
    model_option,
)
from routechoice.cli.options import (
    JsonOption,
    ModelArgument,
    NetworkArgument,
    SeedOption,
    ThreadsOption,
    TripReader,
    TripsArgument,
)
from routechoice.cli.outputs import check_outputs, check_table


class ComparedDegrees(StrEnum):
    LEAVE_ONE_OUT = "leave-one-out"
    TRAIN = "train"
    POOLED = "pooled"


def evaluate(
    model: ModelArgument,
    network: NetworkArgument,
    trips: TripsArgument,
    reader: TripReader,
    per_trip: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each trip's scores, to find the odd ones."),
    ] = None,
    weights: WeightsOption = None,
    transfer: TransferOption = False,
    json: JsonOption = False,
    threads: ThreadsOption = None,
) -> None:
    """Score a model on held-out trips."""
    check_outputs([per_trip], inputs=[model, network, trips, reader.nodes])
    fit = rc.read_model(model, reader.network(network), transfer=transfer)
    scores = fit.evaluate(reader.trips(trips, fit.network), weights=weights, threads=threads)
    if per_trip:
        scores.save(per_trip)
    if json:
        console.show_json(scores.to_dict())
    else:
        console.show(scores.summary())


def compare(
    network: NetworkArgument,
    train: Annotated[Path, typer.Argument(metavar="TRAIN", help="The trips to fit on.")],
    reader: TripReader,
    options: ModelOptions,
    test: Annotated[
        Path | None,
        typer.Argument(metavar="[TEST]", help="The trips to score; by default a fifth of TRAIN."),
    ] = None,
    degrees: Annotated[
        ComparedDegrees, model_option("pooled counts the test trips too, and so leaks.")
    ] = ComparedDegrees.LEAVE_ONE_OUT,
    weights: WeightsOption = None,
    seed: SeedOption = 0,
    table: TableOption = None,
    json: JsonOption = False,
    threads: ThreadsOption = None,
) -> None:
    """Fit MCE and GMCE, and set their scores beside those of the shortest path."""
    check_outputs([table], inputs=[network, train, test, reader.nodes])
    check_table(table)
    model, roads = options.model(), reader.network(network)
    comparison = rc.compare(
        roads,
        reader.trips(train, roads),
        reader.trips(test, roads) if test else None,
        model=model,
        degrees=degrees.value,
        weights=weights,
        seed=seed,
        threads=threads,
    )
    if table:
        comparison.save_table(table)
    if json:
        console.show_json(comparison.to_dict())
        console.note("\n".join(comparison.notes))
    else:
        console.show(comparison.summary())
