"""The one writer of tables without shapes. Those with shapes go through `gis`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from routechoice.io import cells
from routechoice.io.output import (
    PARQUET_SUFFIXES,
    PathLike,
    check_paper_table_name,
    check_table_name,
    replacing,
)
from routechoice.io.parquet import BLOCK_ROWS
from routechoice.io.tables import read_blocks

Write = Callable[[pd.DataFrame], None]

_TEXT_ROWS = 16_384  # at a time, since quoting and joining make several copies


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write CSV, or Parquet or TSV if the name says so, whole or not at all.

    Text that a spreadsheet would run gets an apostrophe in front, which `read_table` takes off.
    """
    with table_writer(path) as write:
        write(frame)


@contextmanager
def table_writer(path: PathLike) -> Iterator[Write]:
    """As `write_table`, for rows that come a frame at a time. Write one, even if it is empty.

    The frames may differ in their columns and types: the file gets those that hold them all.
    """
    check_table_name(path)
    kind = _Parquet if Path(path).suffix.lower() in PARQUET_SUFFIXES else _Delimited
    runs: list[_Parquet | _Delimited] = []  # a file for each run of frames that are alike

    def write(frame: pd.DataFrame) -> None:
        if runs and frame.empty:
            return
        rows = BLOCK_ROWS if kind is _Parquet else _TEXT_ROWS
        for first in range(0, len(frame) or 1, rows):
            table = kind.converted(frame.iloc[first : first + rows])
            if not runs or not runs[-1].schema.equals(table.schema):
                if runs:
                    runs[-1].close()
                runs.append(kind(draft.with_stem(f"{len(runs)}.{draft.stem[:40]}"), table.schema))
            runs[-1].add(table)

    with replacing(path) as draft:
        try:
            yield write
        finally:
            if runs:
                runs[-1].close()
        if len(runs) == 1:
            runs[0].file.rename(draft)
        else:
            _join(runs, kind(draft, _widest([run.schema for run in runs])))


def write_paper_table(frame: pd.DataFrame, latex: str, path: PathLike) -> None:
    """Write `frame` if the name ends in .csv, and its `latex` form if in .tex."""
    check_paper_table_name(path)
    if Path(path).suffix.lower() == ".csv":
        write_table(frame, path)
    else:
        with replacing(path) as draft:
            draft.write_text(latex, encoding="utf-8")


class _Parquet:
    def __init__(self, file: Path, schema: pa.Schema) -> None:
        import pyarrow.parquet as pq

        self.file, self.schema = file, schema
        self._writer = pq.ParquetWriter(file, schema)

    @staticmethod
    def converted(frame: pd.DataFrame) -> pa.Table:
        return pa.Table.from_pandas(frame, preserve_index=False)

    def add(self, table: pa.Table) -> None:
        self._writer.write_table(table)

    def close(self) -> None:
        self._writer.close()

    def written(self) -> Iterator[pa.Table]:
        import pyarrow.parquet as pq

        with pq.ParquetFile(self.file) as file:
            yield from map(file.read_row_group, range(file.num_row_groups))


class _Delimited:
    def __init__(self, file: Path, schema: pa.Schema) -> None:
        self.file, self.schema = file, schema
        self._delimiter = "\t" if file.suffix.lower() == ".tsv" else ","
        self._stream = file.open("wb")
        self.add(self.converted(pd.DataFrame([schema.names], columns=schema.names)))

    @staticmethod
    def converted(frame: pd.DataFrame) -> pa.Table:
        return pa.table([_spelled(column) for _, column in frame.items()], list(map(str, frame)))

    def add(self, table: pa.Table) -> None:
        if not len(table):
            return
        columns = [self._quoted(column.combine_chunks().fill_null("")) for column in table.columns]
        lines = _joined(_joined(*columns, self._delimiter), "", "\n")
        self._stream.write(cells.bytes_of(lines))

    def close(self) -> None:
        self._stream.close()

    def written(self) -> Iterator[pa.Table]:
        return (self.converted(t.frame) for t in read_blocks(self.file, header=self.schema.names))

    def _quoted(self, text: pa.Array) -> pa.Array:
        """In quotes where they are needed. An empty line would not count as a row."""
        signs, is_alone, data = (
            f'{self._delimiter}"\r\n',
            len(self.schema) == 1,
            cells.bytes_of(text),
        )
        if not is_alone and not any(sign in data for sign in signs.encode()):
            return text
        inside = _joined('"', pc.replace_substring(text, '"', '""'), '"', "")
        return pc.if_else(cells.matches(text, f"[{signs}]" + "|^$" * is_alone), inside, text)


def _joined(*texts: pa.Array | str) -> pa.Array:
    """Cell by cell, with the last between the others."""
    given = (pa.scalar(t, pa.large_string()) if isinstance(t, str) else t for t in texts)
    return pc.binary_join_element_wise(*given)


def _spelled(column: pd.Series) -> pa.Array:
    if column.dtype.kind == "O":
        return cells.guarded(cells.as_text(column))
    if column.dtype.kind not in "iuf":
        return cells.as_text(column.astype(str).where(column.notna()))
    text = cells.as_arrow(column).cast(pa.large_string())
    if column.dtype.kind == "f":  # 2.0 is not to come back as an integer, nor 1e10 as a lost id
        numbers = column.to_numpy(float, na_value=np.nan)
        text = pc.if_else(numbers == np.round(numbers), _joined(text, ".0", ""), text)
        if (large := np.abs(numbers) >= 1e10).any():
            spelled = pa.array(map(repr, numbers[large].tolist()), text.type)
            text = pc.replace_with_mask(text, pa.array(large), spelled)
    return text


def _widest(schemas: list[pa.Schema]) -> pa.Schema:
    """Every column, in the type that holds all of its values: text, if no other does."""
    fields = []
    for name in dict.fromkeys(name for schema in schemas for name in schema.names):
        own = [pa.schema([schema.field(name)]) for schema in schemas if name in schema.names]
        try:
            fields.append(pa.unify_schemas(own, promote_options="permissive").field(0))
        except pa.ArrowException:
            fields.append(pa.field(name, pa.large_string()))
    return pa.schema(fields)


def _join(runs: list[Any], whole: _Parquet | _Delimited) -> None:
    try:
        for table in (table for run in runs for table in run.written()):
            columns = [
                table[f.name].cast(f.type, safe=False)
                if f.name in table.schema.names
                else pa.nulls(len(table), f.type)
                for f in whole.schema
            ]
            whole.add(pa.table(columns, schema=whole.schema))
    finally:
        whole.close()
