"""Checks on a command's outputs, made before any long work."""

from collections.abc import Iterable
from pathlib import Path

from routechoice.errors import InputError
from routechoice.files.output import SHAPEFILE_PARTS, PathLike, check_writable


def check_outputs(files: Iterable[Path | None], *, inputs: Iterable[PathLike | None]) -> None:
    """Each file given can be written, and is neither an input nor another of the outputs."""
    given, inputs = [file for file in files if file], list(inputs)
    taken = set[Path]()
    for file in given:
        check_writable(file, inputs=inputs, folder=False)
        beside = (*SHAPEFILE_PARTS, ".csv") if file.suffix.lower() == ".shp" else ()
        written = {one.resolve(): one for one in (*map(file.with_suffix, beside), file)}
        for place in sorted(taken & written.keys()):
            raise InputError(f"{written[place]} is named for two outputs. Name them apart.")
        taken |= written.keys()


def check_table(file: Path | None) -> None:
    if file and file.suffix.lower() not in (".csv", ".tex"):
        raise InputError(f"{file}: the table is written as .csv or .tex. Use either.")


def check_not_a_map(file: Path | None) -> None:
    if file and file.suffix.lower() in (".gpkg", ".geojson", ".shp"):
        raise InputError(f"{file} would be a table, not a map. End the name in .csv or .parquet.")
