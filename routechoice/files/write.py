"""The one writer of tables without shapes. Those with shapes go through `gis`."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from routechoice.files import cells
from routechoice.files.names import PARQUET_SUFFIXES, check_paper_table_name, check_table_name
from routechoice.files.output import PathLike, replacing


def write_table(
    frame: pd.DataFrame, path: PathLike, *, spreadsheet: bool = False, exact: Collection[str] = ()
) -> None:
    """Write CSV, or Parquet or TSV if the name says so, whole or not at all.

    A table meant for a `spreadsheet` gets an apostrophe before text that would run there as a
    formula, except in the `exact` columns.
    """
    check_table_name(path)
    suffix = Path(path).suffix.lower()
    with replacing(path) as draft:
        if suffix in PARQUET_SUFFIXES:
            frame.to_parquet(draft, index=False)
            return
        if spreadsheet:
            frame = frame.copy()
            for column in frame:
                if frame[column].dtype.kind == "O" and column not in exact:
                    frame[column] = frame[column].astype(object).map(_inert)
            frame = frame.rename(columns=_inert)
        # The csv module quotes a carriage return in a cell only if lines end in one.
        texts = (cells.as_text(column) for _, column in frame.items() if column.dtype.kind == "O")
        ending = "\r\n" if any(cells.matches(text, "\r").any() for text in texts) else "\n"
        frame.to_csv(
            draft, sep="\t" if suffix == ".tsv" else ",", index=False, lineterminator=ending
        )


def write_paper_table(frame: pd.DataFrame, latex: str, path: PathLike) -> None:
    """Write `frame` if the name ends in .csv, and its `latex` form if in .tex."""
    check_paper_table_name(path)
    if Path(path).suffix.lower() == ".csv":
        write_table(frame, path, spreadsheet=True)
    else:
        with replacing(path) as draft:
            draft.write_text(latex, encoding="utf-8")


def _inert(cell: Any) -> Any:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return cell if cell[1:].replace(".", "", 1).isdecimal() and cell[0] == "-" else f"'{cell}"
    return cell
