"""What the estimator needs of a model, be it of roads or of a general MDP."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from numpy.typing import ArrayLike

from routechoice.arrays import Floats


class Evaluation(NamedTuple):
    per_trip: Floats  # (trips,) each trip's log-likelihood, unweighted
    gradient: Floats  # (parameters,) of the weighted sum


class Likelihood(ABC):
    """The log-likelihood of some trips as a function of theta.

    Theta holds the reward terms, then the scale terms, then `effects` nameless coefficients.
    """

    reward_terms: tuple[str, ...]
    scale_terms: tuple[str, ...]
    effects: int = 0
    weights: Floats  # (trips,)

    @abstractmethod
    def evaluate(self, theta: Floats) -> Evaluation:
        """Raises NoFiniteValuesError where theta gives no model."""

    @abstractmethod
    def typical_sizes(self) -> Floats:
        """(parameters,) how far a unit of each parameter moves a reward or a log scale."""

    def confirm(self, theta: Floats) -> bool:
        """Check any shortcut at an optimum. False: it was too coarse and is now off; go on."""
        return True

    def __call__(self, theta: ArrayLike) -> tuple[float, Floats]:
        """The log-likelihood and its gradient."""
        raise NotImplementedError
