"""What trips and pairs share: a network, ids, and a row of attributes for each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from routechoice.files.tables import Table, Texts
from routechoice.network import Network


@dataclass(frozen=True, eq=False, repr=False)
class Journeys:
    network: Network
    ids: Texts
    table: Table
    """A record for each: its attributes, and the row at which it starts."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def name(self) -> str:
        """Where they came from."""
        return self.table.name

    @property
    def attributes(self) -> pd.DataFrame:
        """A row for each: the source's other columns, if they are constant within a trip."""
        return self.table.frame


def row_ids(table: Table, key: str | None, kind: str) -> Texts:
    """The distinct ids of a table with a row for each trip or pair; without a `key`, 1, 2, 3..."""
    if key is None:
        return np.arange(1, len(table) + 1).astype(str).astype(object)
    ids = table.ids(key)
    table.refuse(pd.Index(ids).duplicated(), key, f"is a duplicate. Give each {kind} its own id.")
    return ids
