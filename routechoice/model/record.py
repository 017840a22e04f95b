"""The model file: JSON, keyed by the user's ids, so that the order of rows does not matter."""

import json
import warnings
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, ValidationError

from routechoice import limits
from routechoice.arrays import owners, starts
from routechoice.errors import InputError, RouteChoiceWarning
from routechoice.estimation.estimates import Estimates
from routechoice.estimation.record import EstimatesRecord, Strict
from routechoice.features.degrees import Degrees
from routechoice.files.delimited import read_text
from routechoice.files.output import PathLike, replacing
from routechoice.model.design import Design
from routechoice.model.scales import KnownDegrees
from routechoice.model.specification import DegreeProtocol, DestinationKind, Specification
from routechoice.network.network import Network

FORMAT_VERSION = 1

_Count = Annotated[int, Field(ge=0, le=limits.TURNS_AT_NODE)]
_Counts = Annotated[list[_Count], Field(min_length=2, max_length=2)]


class Stored(NamedTuple):
    """All that a fit is made of."""

    estimates: Estimates
    design: Design
    known: KnownDegrees
    training: frozenset[str]  # the digests of the training trips


class _Specification(Strict):
    reward: str
    scale: str | None
    degrees: DegreeProtocol
    destination: DestinationKind
    scale_link: Literal["exp", "linear"]
    horizon: int | None
    segments: str | None
    link_size: dict[str, float] | None


class _Levels(Strict):
    reward: dict[str, list[str]]
    scale: dict[str, list[str]]


class _Network(Strict):
    fingerprint: str
    links: NonNegativeInt
    turns: NonNegativeInt


class _ModelFile(EstimatesRecord):
    format_version: Literal[1]
    specification: _Specification
    levels: _Levels
    network: _Network
    active_degrees: dict[str, dict[str, _Counts]]  # destination, link, [in, out]
    training_trips: list[str]


def write_stored(stored: Stored, path: PathLike) -> None:
    design, network = stored.design, stored.design.network
    record = _ModelFile.of(
        stored.estimates,
        format_version=FORMAT_VERSION,
        specification=asdict(design.specification),
        levels={"reward": design.rewards.levels, "scale": design.scales.levels},
        network=_describe(network),
        active_degrees=_degrees_by_id(stored.known, network),
        training_trips=sorted(stored.training),
    )
    fields = {"format_version": FORMAT_VERSION} | record.model_dump(mode="json")
    # A line for each key: the coefficients can be read, and the long lists stay compact.
    lines = (f' "{key}": {json.dumps(value, ensure_ascii=False)}' for key, value in fields.items())
    with replacing(path) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def read_stored(path: PathLike, network: Network, *, transfer: bool) -> Stored:
    record = _parse(Path(path))
    if not transfer and record.network.fingerprint != network.fingerprint:
        raise InputError(
            f"{path} was fitted on another network, of {record.network.links:,} links and "
            f"{record.network.turns:,} turns; {network.name} has {len(network.links):,} and "
            f"{len(network.turns):,}, or other ids. Give the network that it was fitted on, fit "
            "it again, or carry its coefficients over with --transfer (transfer=True)."
        )
    try:
        specification = Specification(**record.specification.model_dump())
        design = Design.of(
            specification, network, levels=(record.levels.reward, record.levels.scale)
        )
        estimates = record.to_estimates()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if (estimates.terms.reward, estimates.terms.scale) != (
        design.rewards.terms,
        design.scales.terms,
    ):
        raise InputError(f"{path}: the parameters are not those of its formulas. Fit it again.")
    known, unknown = _degrees_by_position(record, network)
    if unknown:
        message = f"{path} holds {unknown:,} active degrees at places that {network.name} lacks."
        if not transfer:
            raise InputError(f"{message} The file is damaged: fit the model again.")
        warnings.warn(f"{message} They are left out.", RouteChoiceWarning, stacklevel=3)
    return Stored(estimates, design, known, frozenset(record.training_trips))


def _parse(path: Path) -> _ModelFile:
    remedy = "Give a file written by `routechoice fit`."
    try:
        fields = json.loads(read_text(path, "utf-8"))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not a model file, as it is not JSON: {error}. {remedy}"
        ) from None
    version = fields.get("format_version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has the format version {version}, which is newer than this routechoice "
            f"reads ({FORMAT_VERSION}). Upgrade routechoice."
        )
    try:
        return _ModelFile.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top level"
        raise InputError(
            f"{path} is no whole model: at {place}, {first['msg']}. {remedy}"
        ) from None


def _describe(network: Network) -> _Network:
    links, turns = len(network.links), len(network.turns)
    return _Network(fingerprint=network.fingerprint, links=links, turns=turns)


def _degrees_by_id(known: KnownDegrees, network: Network) -> dict[str, dict[str, list[int]]]:
    ids = np.r_[network.link_ids.to_numpy(object), network.node_ids.to_numpy(object)]
    links, counts = ids[known.degrees.link], known.degrees.counts.astype(int).tolist()
    return {
        ids[place]: dict(zip(links[first:last], counts[first:last], strict=True))
        for place, (first, last) in zip(
            known.destination, pairwise(known.degrees.start), strict=True
        )
    }


def _degrees_by_position(record: _ModelFile, network: Network) -> tuple[KnownDegrees, int]:
    """The degrees, and how many belong to places that the network does not have."""
    stored, on_links = record.active_degrees, record.specification.destination == "link"
    ends = network.link_ids if on_links else network.node_ids
    place = ends.get_indexer(pd.Index(list(stored), dtype=object))
    place = place[owners(starts([len(each) for each in stored.values()]))].astype(np.int64)
    ids = pd.Index([name for each in stored.values() for name in each], dtype=object)
    link = network.link_ids.get_indexer(ids).astype(np.int64)
    counts = np.array([pair for each in stored.values() for pair in each.values()], float)
    order = np.lexsort((link, place))
    order = order[(place[order] >= 0) & (link[order] >= 0)]
    places, sizes = np.unique(place[order], return_counts=True)
    degrees = Degrees(starts(sizes), link[order], counts.reshape(-1, 2)[order])
    known = KnownDegrees(places + (0 if on_links else len(network.links)), degrees)
    return known, len(link) - len(order)
