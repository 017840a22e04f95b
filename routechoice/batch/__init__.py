"""Work that is cut by destination, shared between jobs, resumed and merged.

destinations      which trips go where
groups            a separate fit for each destination or group
batch, runner     each kind of work as a job, and the one way in which a job is run in parts
results           results to tables and back
folder, digests   the stored format, and what ties it to its inputs
"""

from routechoice.batch.batch import Batch
from routechoice.batch.destinations import to_destinations
from routechoice.batch.groups import fit_each

__all__ = ["Batch", "fit_each", "to_destinations"]
