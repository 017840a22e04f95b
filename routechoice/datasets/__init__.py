"""Public data sets, fetched from pinned sources."""

from routechoice.datasets.catalogue import DATASETS
from routechoice.datasets.download import get_dataset

__all__ = ["DATASETS", "get_dataset"]
