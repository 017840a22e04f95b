"""What the estimator needs of a model, be it of roads or of a general MDP."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from routechoice._core.arrays import Floats, Ints
from routechoice._core.errors import InputError, listed
from routechoice.estimation.terms import Terms


class Evaluation(NamedTuple):
    per_trip: Floats  # (trips,) each trip's log-likelihood, unweighted
    gradient: Floats  # (parameters,) of the weighted sum

    @classmethod
    def joined(cls, found: Iterable["Evaluation"], rows: list[Ints]) -> "Evaluation":
        """That of all trips, from those of the disjoint sets `rows`, summed in their order."""
        per_trip, gradient = np.empty(sum(map(len, rows))), np.zeros(1)
        for own, one in zip(rows, found, strict=True):
            per_trip[own], gradient = one.per_trip, gradient + one.gradient
        return cls(per_trip, gradient)


class EffectCurvature(NamedTuple):
    """Roughly the Hessian [[A, Bᵀ], [B, C]] of the named terms and the penalised effects."""

    solve: Callable[[Floats], Floats]  # applies C⁻¹
    response: Floats  # (effects, terms) C⁻¹B
    block: Floats  # (terms, terms) A − BᵀC⁻¹B, what is left once the effects have followed


class Likelihood(ABC):
    """The log-likelihood of some trips as a function of theta.

    Theta holds the reward terms, then the scale terms, then `effects` nameless coefficients.
    Two likelihoods have the same `fingerprint` when they score the same trips by the same rules,
    whatever their terms; only then can their fits be tested against each other. One that `lags`
    iterates from its last solution, and its gradient may be that of a point about 1e-6 away.

    One with `groups` can `select` trips, and a large fit then searches on subsamples. If it
    `is_slow`, a subsample also gives the standard errors.
    """

    reward_terms: tuple[str, ...]
    scale_terms: tuple[str, ...]
    share_terms: tuple[str, ...] = ()
    effects: int = 0
    weights: Floats  # (trips,) what each log-likelihood is multiplied by, its count included
    counts: Ints | None = None  # (trips,) how many like trips each stands for; by default 1
    fingerprint: str = ""
    lags: bool = False
    groups: Ints | None = None  # (trips,) those that share their work, as with one destination
    is_slow: bool = False

    @abstractmethod
    def evaluate(self, theta: Floats) -> Evaluation:
        """Raises NoFiniteValuesError where theta gives no model."""

    def per_trip(self, theta: Floats) -> Floats:
        """The log-likelihoods alone. Solvers spend little on the gradient of weightless trips."""
        return self.weighted(np.zeros(len(self.weights))).evaluate(theta).per_trip

    @abstractmethod
    def typical_sizes(self) -> Floats:
        """(parameters,) how far a unit of each parameter moves a reward or a log scale."""

    def weighted(self, weights: Floats, counts: Ints | None = None) -> Self:
        """The same trips under other weights. Nothing is built again."""
        other = copy(self)
        other.weights, other.counts = weights, counts
        return other

    def select(self, rows: Ints) -> "Likelihood":
        """Whole `groups` of the trips alone, ascending, each scored as it is here."""
        raise NotImplementedError

    def curvature(self, gradient: Floats, penalty: float) -> EffectCurvature | None:
        """Near a point with this `gradient`, if the likelihood knows better than a diagonal."""
        return None

    def some_features(self) -> Floats:
        """(rows, reward terms) a sample of the features, if the reward is linear in its terms."""
        return np.zeros((0, len(self.reward_terms)))

    @property
    def terms(self) -> Terms:
        return Terms(tuple(self.reward_terms), tuple(self.scale_terms), self.share_terms)

    @property
    def trip_counts(self) -> Ints:
        """(trips,) `counts`, and 0 for a trip of weight 0, which is as good as absent."""
        return (self.weights > 0) * (1 if self.counts is None else self.counts)

    def starts(self) -> Iterator[Floats]:
        """Points to start a fit from; the first with finite values is taken.

        Rewards grow ever more negative, until the values converge. All else is zero.
        """
        sizes = self.typical_sizes()
        rewards = np.flatnonzero(sizes[: len(self.reward_terms)] > 0)
        for strength in (1.0, 2.0, 4.0, 16.0, 64.0, 512.0, 0.0):
            theta = np.zeros(len(sizes))
            theta[rewards] -= strength / sizes[rewards]
            yield theta

    def confirm(self, theta: Floats) -> bool:
        """Check any shortcut at an optimum. False: it was too coarse and is now off; go on."""
        return True

    def checked(self, theta: ArrayLike) -> Floats:
        """`theta` as a new array, with a finite number for each parameter."""
        names = (*self.reward_terms, *self.scale_terms, *self.share_terms)
        wanted = f"Give {len(names) + self.effects:,} finite numbers, for {listed(names)}"
        wanted += f" and {self.effects:,} effects." if self.effects else "."
        try:
            array = np.array(theta, dtype=float)
        except (TypeError, ValueError) as error:
            raise InputError(f"The parameters are not a list of numbers. {wanted}") from error
        if array.shape != (len(names) + self.effects,):
            raise InputError(f"The parameters have the shape {array.shape}. {wanted}")
        for position in np.flatnonzero(~np.isfinite(array))[:1]:
            name = f'"{names[position]}"' if position < len(names) else f"{position:,}"
            raise InputError(f"The parameter {name} is {array[position]}. {wanted}")
        return array

    def __call__(self, theta: ArrayLike) -> tuple[float, Floats]:
        """The log-likelihood and its gradient."""
        per_trip, gradient = self.evaluate(self.checked(theta))
        return self.total(per_trip), gradient

    def total(self, per_trip: Floats) -> float:
        """The weighted sum. Unlike a BLAS product, it does not depend on the number of threads."""
        return float(np.sum(self.weights * per_trip))
