"""The command that scores a model on held-out trips."""

from pathlib import Path
from typing import Annotated

import typer

import routechoice as rc
from routechoice.cli import console
from routechoice.cli.modelling import TransferOption, WeightsOption
from routechoice.cli.options import (
    JsonOption,
    ModelArgument,
    NetworkArgument,
    ThreadsOption,
    TripReader,
    TripsArgument,
)
from routechoice.cli.outputs import check_outputs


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
