"""The penalty on effects, which ties each link or turn to the same one driven the other way.

A pair of opposite effects a and b costs ½ λ (a² + b² - 2ρab) / (1 - ρ²), and an effect with no
opposite ½ λ a². That is a normal prior of variance 1/λ, with the correlation ρ in a pair. The
search works on independent numbers u, of which the effects are a mix, and penalises ½ λ u².
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import scipy  # which loads its parts when they are first used

from routechoice._core.arrays import Floats, Ints
from routechoice.estimation.estimates import Estimates
from routechoice.estimation.likelihood import EffectCurvature, Evaluation, Likelihood
from routechoice.model.effects.curvature import effect_curvature
from routechoice.model.effects.reward import EffectReward
from routechoice.model.likelihood import RoadLikelihood
from routechoice.network.network import Network

CORRELATION = 0.7
RUN_SPREAD = 0.7  # the standard deviation of a run's effect, over that of a link's or a turn's
_LEAST_FLOW = 0.1  # trips
_BUSY = 4.0  # flow over penalty, below which factorising was measured to cost more than it saves


class Prior:
    """For a theta of `terms` named terms, then the effects of `network`."""

    def __init__(self, network: Network, terms: int) -> None:
        link = _opposites(network.from_node, network.to_node, network.to_node, network.from_node)
        turn = _opposites(
            network.turn_from, network.turn_to, link[network.turn_to], link[network.turn_from]
        )
        found = np.r_[np.full(terms, -1), link, turn, np.full(len(network.runs), -1)]
        own = np.arange(len(found))
        first = np.where(own < terms + len(link), terms, terms + len(link))
        self._terms, self._opposite = terms, np.where(found < 0, own, first + found)
        angle = np.where(self._opposite == own, 0.0, np.arcsin(CORRELATION) / 2)
        self._own, self._other = np.cos(angle), np.sin(angle)
        self._own[len(own) - len(network.runs) :] = RUN_SPREAD

    def optimum(
        self,
        run: Callable[..., Estimates],
        likelihood: RoadLikelihood,
        start: Floats,
        penalty: float,
        **settings: Any,
    ) -> Estimates:
        """The penalised optimum, as found by `run`, which takes the arguments of `estimate`."""
        penalties = np.where(np.arange(len(start)) < self._terms, 0.0, penalty)
        found = run(
            _Unmixed(likelihood, self), start=self.unmix(start), penalty=penalties, **settings
        )
        return replace(found, theta=self.mix(found.theta))

    def mix(self, u: Floats) -> Floats:
        return self._own * u + self._other * u[self._opposite]

    def unmix(self, theta: Floats) -> Floats:
        return (self._own * theta - self._other * theta[self._opposite]) / (
            self._own**2 - self._other**2
        )

    def matrix(self) -> scipy.sparse.csr_array:
        """(effects, effects) which does what `mix` does."""
        each = scipy.sparse.eye_array(len(self._own), format="csr")
        mix = each * self._own[:, None] + each[self._opposite] * self._other[:, None]
        return mix.tocsr()[self._terms :, self._terms :]


class _Unmixed(Likelihood):
    """`likelihood` as a function of u. The mix is symmetric, so it serves for the gradient too."""

    def __init__(self, likelihood: RoadLikelihood, prior: Prior) -> None:
        self._likelihood, self._prior, self._mix = likelihood, prior, prior.mix
        self.reward_terms, self.scale_terms = likelihood.reward_terms, likelihood.scale_terms
        self.effects, self.weights = likelihood.effects, likelihood.weights
        self.fingerprint, self.counts = likelihood.fingerprint, likelihood.counts

    @cached_property
    def _observed(self) -> Floats:
        return self._likelihood.observed_flows()

    def curvature(self, gradient: Floats, penalty: float) -> EffectCurvature | None:
        """None if the flow on a typical step is small beside the penalty: a diagonal will do."""
        if np.square(self._observed).sum() < _BUSY * penalty * self._observed.sum():
            return None
        network = self._likelihood.design.network
        states, reward = network.states, EffectReward(network)
        # A turn's effect has the gradient observed less expected, which its copies share.
        surplus = reward.split(self._prior.unmix(gradient)[len(self.reward_terms) :])[1]
        copies = np.bincount(states.turn)[states.turn]
        flow = self._observed + np.maximum(-surplus[states.turn], 0) / copies
        flow += _LEAST_FLOW * self.weights.sum() / self.trip_counts.sum()
        rewards = reward.matrix() @ self._prior.matrix()
        return effect_curvature(states, rewards, flow, self._likelihood.cohorts(), penalty)

    def evaluate(self, theta: Floats) -> Evaluation:
        per_trip, gradient = self._likelihood.evaluate(self._mix(theta))
        return Evaluation(per_trip, self._mix(gradient))

    def typical_sizes(self) -> Floats:
        return self._likelihood.typical_sizes()

    def some_features(self) -> Floats:
        return self._likelihood.some_features()

    def starts(self) -> Iterator[Floats]:
        return self._likelihood.starts()

    def confirm(self, theta: Floats) -> bool:
        return self._likelihood.confirm(self._mix(theta))


def _opposites(tail: Ints, head: Ints, wanted_tail: Ints, wanted_head: Ints) -> Ints:
    """For each edge the one with the wanted ends, or -1. Parallel edges have none and are none."""
    edges = pd.MultiIndex.from_arrays([tail, head])
    single = np.flatnonzero(~edges.duplicated(keep=False))
    found = edges[single].get_indexer(pd.MultiIndex.from_arrays([wanted_tail, wanted_head])[single])
    opposite = np.full(len(tail), -1)
    opposite[single] = np.r_[single, -1][found]
    return opposite
