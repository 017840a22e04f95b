"""A fit in stages: rough fits of easier problems, each the start of the next."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from routechoice._core.arrays import Floats
from routechoice._core.errors import RouteChoiceWarning
from routechoice.estimation.estimates import Estimates
from routechoice.estimation.fitting import estimate
from routechoice.estimation.inference.covariances import Clusters
from routechoice.estimation.likelihood import Likelihood
from routechoice.estimation.optimise.objective import Bounds
from routechoice.estimation.terms import Terms
from routechoice.io.output import PathLike

Value = TypeVar("Value")


@dataclass(frozen=True, eq=False)
class Constraints:
    """What the user says of terms by name: in any mapping, or in a column of `Fit.table`."""

    start: Mapping[str, float] | None = None
    fixed: Mapping[str, float] | None = None
    bounds: Bounds | None = None

    def __post_init__(self) -> None:
        for name in ("start", "fixed", "bounds"):
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, dict(given))


@dataclass(frozen=True, eq=False)
class Search(Constraints):
    """The user's arguments of `estimate`, which every stage keeps to."""

    clusters: Clusters | None = None
    max_iterations: int | None = None
    checkpoint: PathLike | None = None

    def run(self, likelihood: Likelihood, **changes: Any) -> Estimates:
        return estimate(likelihood, **vars(self) | changes)

    def roughly(self, likelihood: Likelihood, **changes: Any) -> Estimates:
        """A step on the way, which keeps the constraints but says and saves nothing."""
        rough = Search(self.start, self.fixed, self.bounds)
        with quietly():
            return rough.run(likelihood, standard_errors=False, **changes)

    def rough_rewards(self, mce: Likelihood, **changes: Any) -> Floats:
        """β near the optimum of `mce`, where a richer model starts.

        MCE is quick to evaluate, and while the reward is far off, μ runs to extremes.
        """
        return self.roughly(mce, max_iterations=50, tolerance=1e-2, **changes).reward

    def of_reward(self, terms: Terms) -> "Search":
        """The same for the model without its scale terms."""
        fewer = replace(terms, scale=())
        labels = dict(zip(fewer.pairs, fewer.labels, strict=True))

        def kept(given: Mapping[str, Value] | None) -> dict[str, Value] | None:
            by_pair = {terms.pairs[terms.position(name)]: v for name, v in (given or {}).items()}
            return {labels[pair]: v for pair, v in by_pair.items() if pair in labels} or None

        return replace(
            self, start=kept(self.start), fixed=kept(self.fixed), bounds=kept(self.bounds)
        )


@contextmanager
def quietly() -> Iterator[None]:
    """For fits whose warnings the one that follows would repeat. A lost worker is still told."""
    with warnings.catch_warnings():
        others = r"(?!routechoice\.parallel\.)"
        warnings.filterwarnings("ignore", category=RouteChoiceWarning, module=others)
        yield
