"""What a fit found: the coefficients, their covariances, and how the search went."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import log
from typing import Literal, Self, get_args

import numpy as np

from routechoice.arrays import Floats
from routechoice.errors import InputError, listed
from routechoice.estimation.objective import number
from routechoice.estimation.terms import Terms

ErrorKind = Literal["classical", "robust", "clustered"]
# Only an "estimated" term can have a standard error.
Status = Literal["estimated", "fixed", "at bound", "no effect", "unbounded", "collinear"]


@dataclass(frozen=True, eq=False)
class Estimates:
    terms: Terms
    theta: Floats  # the named terms, then any effects
    status: tuple[Status, ...]  # of each named term
    log_likelihood: float = 0.0  # weighted, without the penalty
    converged: bool = True
    reason: str = ""  # why it has not converged
    # (terms, terms), NaN in the row and column of a term without a standard error
    covariances: Mapping[ErrorKind, Floats] = field(default_factory=dict)
    degrees_of_freedom: int | None = 0  # None under a penalty, where counting would mislead
    trips: int = 0
    total_weight: float = 0.0
    clusters: int | None = None
    fingerprint: str = ""  # of the trips and their weights
    iterations: int = 0
    evaluations: int = 0
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for array in (self.theta, *self.covariances.values()):
            array.flags.writeable = False

    @classmethod
    def given(cls, reward: Mapping[str, float], scale: Mapping[str, float] | None = None) -> Self:
        """Coefficients that are stated, not fitted: all are fixed, and there are no trips."""
        scale = scale or {}
        values = [number(v, f'The coefficient "{k}"') for k, v in (*reward.items(), *scale.items())]
        status: tuple[Status, ...] = tuple("fixed" for _ in values)
        return cls(Terms(tuple(reward), tuple(scale)), np.array(values, dtype=float), status)

    @property
    def reward(self) -> Floats:
        return self.theta[: len(self.terms.reward)]

    @property
    def scale(self) -> Floats:
        return self.theta[len(self.terms.reward) : len(self.terms)]

    @property
    def effects(self) -> Floats:
        return self.theta[len(self.terms) :]

    @property
    def parameters(self) -> dict[str, dict[str, float]]:
        return self.terms.by_part(self.theta[: len(self.terms)].tolist())

    @property
    def standard_errors(self) -> dict[str, dict[str, float | None]]:
        errors = self.errors().tolist()
        return self.terms.by_part([None if np.isnan(error) else error for error in errors])

    @property
    def aic(self) -> float | None:
        if self.degrees_of_freedom is None or not self.trips:
            return None
        return 2 * self.degrees_of_freedom - 2 * self.log_likelihood

    @property
    def bic(self) -> float | None:
        if self.degrees_of_freedom is None or not self.trips:
            return None
        return self.degrees_of_freedom * log(self.total_weight) - 2 * self.log_likelihood

    def kind(self, errors: ErrorKind | None = None) -> ErrorKind:
        """The kind asked for; by default clustered if the fit had clusters, else robust."""
        if errors is None:
            return "robust" if self.clusters is None else "clustered"
        if errors not in get_args(ErrorKind):
            raise InputError(
                f'There are no "{errors}" standard errors. Use {listed(get_args(ErrorKind))}.'
            )
        if errors == "clustered" and self.clusters is None:
            raise InputError("This fit has no clusters. Fit again with them, such as by driver.")
        return errors

    def errors(self, errors: ErrorKind | None = None) -> Floats:
        """(terms,) standard errors, NaN where a term has none."""
        covariance = self.covariances.get(self.kind(errors))
        if covariance is None:
            return np.full(len(self.terms), np.nan)
        return np.sqrt(np.diag(covariance))
