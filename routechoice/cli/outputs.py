"""Checks on a command's outputs, made before any long work."""

from collections.abc import Iterable
from pathlib import Path

from routechoice.errors import InputError
from routechoice.files.output import PathLike, check_writable


def check_outputs(files: Iterable[Path | None], *, inputs: Iterable[PathLike | None]) -> None:
    """Each file given can be written, and is neither an input nor another of the outputs."""
    given, inputs = [file for file in files if file], list(inputs)
    for position, file in enumerate(given):
        check_writable(file, inputs=inputs, folder=False)
        if file.resolve() in [earlier.resolve() for earlier in given[:position]]:
            raise InputError(f"{file} is named for two outputs. Name them apart.")


def check_table(file: Path | None) -> None:
    if file and file.suffix.lower() not in (".csv", ".tex"):
        raise InputError(f"{file}: the table is written as .csv or .tex. Use either.")


def check_not_a_map(file: Path | None) -> None:
    if file and file.suffix.lower() in (".gpkg", ".geojson", ".shp"):
        raise InputError(f"{file} would be a table, not a map. End the name in .csv or .parquet.")
