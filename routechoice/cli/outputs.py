"""Checks on a command's outputs, made before any long work."""

from collections.abc import Iterable
from pathlib import Path

from routechoice.errors import InputError
from routechoice.files.output import PathLike, check_writable, files_of


def check_outputs(files: Iterable[Path | None], *, inputs: Iterable[PathLike | None]) -> None:
    """Each file given can be written, and is neither an input nor another of the outputs."""
    given, inputs = [file for file in files if file], list(inputs)
    taken = set[Path]()
    for file in given:
        check_writable(file, inputs=inputs, folder=False)
        written = {one.resolve(): one for one in files_of(file)}
        for place in sorted(taken & written.keys()):
            raise InputError(f"{written[place]} is named for two outputs. Name them apart.")
        taken |= written.keys()
