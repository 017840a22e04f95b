"""Batch folders for the fuzzer: as they are, and unpacked, so that faults pass the checksums."""

import tempfile
import zipfile
from functools import partial
from pathlib import Path

import pandas as pd

import routechoice as rc
from routechoice.batch.groups import summary
from tests.support import batches
from tests.support.fuzz import Target

_WORK = {
    "evaluate": lambda batch, trips: batch.evaluate(batches.fit(), trips, threads=1),
    "predict": lambda batch, trips: batch.predict(batches.fit(), trips, top=2, threads=1),
    "match": lambda batch, _: batch.match(
        batches.network(), rc.read_traces(batches.gps()).select([0, 6]), threads=1
    ),
    "fit-each": lambda batch, trips: batch.fit_each(
        trips.network, trips, model=rc.Model("length", None)
    ),
}


def _files(kind):
    with tempfile.TemporaryDirectory() as folder:
        _WORK[kind](rc.Batch(folder), rc.to_destinations(batches.trips(), ["a1", "c1"]))
        return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def _members(kind):
    """Named "part+member", with a + for each / too."""
    with tempfile.TemporaryDirectory() as folder:
        files = _files(kind)
        for name in [name for name in files if name.endswith(".zip")]:
            Path(folder, name).write_bytes(files.pop(name))
            with zipfile.ZipFile(Path(folder, name)) as archive:
                files |= {
                    f"{name}+{n.replace('/', '+')}": archive.read(n) for n in archive.namelist()
                }
        return files


def _merge(folder):
    result = rc.Batch(folder).merge()
    if isinstance(result, pd.DataFrame):
        summary(result)
    elif isinstance(result, rc.Matches):
        result.summary(), result.layers(), result.trips.to_frame()
    else:
        result.save(folder / "merged.csv")


def _pack_and_merge(folder):
    for part in {file.name.partition("+")[0] for file in folder.glob("*+*")}:
        with zipfile.ZipFile(folder / part, "w") as archive:
            for file in folder.glob(f"{part}+*"):
                archive.writestr(file.name.partition("+")[2].replace("+", "/"), file.read_bytes())
    _merge(folder)


BATCH_TARGETS = {
    "batch": Target(partial(_files, "evaluate"), _merge),
    **{f"batch-{kind}": Target(partial(_members, kind), _pack_and_merge) for kind in _WORK},
}
