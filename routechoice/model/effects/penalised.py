"""The fit of a model with effects.

Effects are fitted under MCE, with a penalty. They fit their own trips too well for anything
else to be learned from those: fitted beside them, μ shrinks on used links, which only undoes the
penalty. So the trips are dealt into folds, and each trip is scored with effects fitted on the
other folds. Those scores choose the penalty, whether runs of links get effects, the classes and
their terms, GMCE's terms, and the weight of nearby trips.

The named terms get no standard errors. The effects take over part of what they explain, by an
amount that the penalty sets, so no interval about them would hold its level.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy  # which loads its parts when they are first used

from routechoice._core import progress
from routechoice._core.arrays import Floats, Ints, owners, starts, sums
from routechoice._core.errors import RouteChoiceWarning
from routechoice.estimation.estimates import Estimates
from routechoice.estimation.likelihood import Evaluation, Likelihood
from routechoice.estimation.stages import Search, quietly
from routechoice.estimation.subsample import draw
from routechoice.model.design import Design
from routechoice.model.effects.nearby import Choices, Nearby
from routechoice.model.effects.prior import Prior
from routechoice.model.effects.runs import frequent_runs
from routechoice.model.effects.strength import STRENGTH, WithStrength
from routechoice.model.fitted import Fitted
from routechoice.model.fitting import (
    WORTH_A_SHARE,
    chosen_classes,
    dealt,
    fit_from,
    mixed,
    of_first,
    restraint,
    whole_likelihood,
)
from routechoice.model.likelihood import RoadLikelihood, StreamedLikelihood, likelihood_on
from routechoice.model.prediction.bundle import PolicyBundle
from routechoice.model.prediction.mixed import Bundle
from routechoice.model.prediction.router import Router
from routechoice.model.prediction.scoring import walks_of
from routechoice.parallel.executor import Executor
from routechoice.trips.sample import Sample
from routechoice.trips.trips import Trips

MOST_CLASSES = 2
_NEAR = 1e-3  # a squared distance from the optimum of the held-out trips, in standard errors
DOUBLINGS = 10  # how far the search for a penalty goes from 1, either way
ALPHAS = 2.0 ** np.arange(-3, 10.5, 0.5)
# Gains in held-out log-likelihood, for trips of mean weight 1.
WORTH_A_STEP = 0.5
WORTH_COUNTING = 2.0
# Enough to choose one number by. Of more, only some folds and some destinations are asked.
ENOUGH_TRIPS, ENOUGH_DESTINATIONS = 10_000, 300


class _Fold(NamedTuple):
    """A sample's counts, split in two."""

    sample: Sample
    held_out: Ints  # (rows,)

    @property
    def training(self) -> Ints:
        return self.sample.counts - self.held_out

    def weighted(self, likelihood: RoadLikelihood, counts: Ints) -> RoadLikelihood:
        """A likelihood of the whole sample, in which only one side counts."""
        return likelihood.weighted(self.sample.weights * counts, counts)

    def side(self, counts: Ints) -> Sample:
        return replace(self.sample, counts=counts).select(np.flatnonzero(counts))

    def tested(self, design: Design) -> Sample:
        """The held-out trips; or of many, those to some destinations, weighted to stand for all."""
        test = self.side(self.held_out)
        if test.counts.sum() <= ENOUGH_TRIPS / 2:
            return test
        end = np.unique(design.ends(test.trips).destination, return_inverse=True)[1]
        chance = draw(sums(end, test.totals), ENOUGH_DESTINATIONS)[end]
        test = test.select(np.flatnonzero(chance))
        return replace(test, weights=test.weights / chance[chance > 0])


def fit_effects(
    design: Design, sample: Sample, executor: Executor, search: Search
) -> tuple[Estimates, Design, Nearby | None]:
    """The estimates, the design as chosen, and the nearby trips if they help."""
    stated, unit, one = design.specification, sample.mean_weight, design.with_classes(1)
    of_reward = of_first(search, design).of_reward(one.terms)
    plain = one.without_scale()
    beta = of_reward.rough_rewards(likelihood_on(executor, plain.without_effects(), sample))
    runs = frequent_runs(sample) if stated.runs else ()
    blends = stated.nearby and stated.horizon is None
    has_terms = design.scales.terms or stated.classes != 1
    is_tuned = stated.penalty is None or has_terms or blends or runs
    folds = [_Fold(sample, counts) for counts in (dealt(sample) if is_tuned else ())]
    enough = folds[: -(-ENOUGH_TRIPS * len(folds) // int(sample.counts.sum()))]

    trials = _Trials.of(plain, sample, executor, enough, of_reward)
    start = np.r_[beta, np.zeros(trials.likelihood.effects)]
    if stated.penalty is None:
        penalty, thetas = trials.best(start, unit)
    else:
        penalty, thetas = stated.penalty, trials.at(stated.penalty, [start])
    if runs:
        score = trials.score(thetas)
        longer = _Trials.of(plain.with_runs(runs), sample, executor, enough, of_reward)
        tried = longer.at(penalty, [np.r_[theta, np.zeros(len(runs))] for theta in thetas])
        if longer.score(tried) > score + max(WORTH_COUNTING * unit, -WORTH_A_SHARE * score):
            trials, thetas, design = longer, tried, design.with_runs(runs)
        del longer
    design = replace(design, specification=replace(design.specification, penalty=penalty))

    tolerance = 1e-5 if sample.counts.sum() <= ENOUGH_TRIPS else 1e-2
    given = of_reward.run, trials.likelihood, np.mean(thetas or [start], axis=0), penalty
    if has_terms:
        with quietly():
            found = trials.prior.optimum(*given, tolerance=tolerance, standard_errors=False)
        del trials, given  # a fleet's likelihood is as large as what comes next
        effects = [theta[len(beta) :] for theta in thetas]
        estimates, design = _fit_held_out(design, executor, search, folds, effects, found)
        if estimates is not found:
            thetas = [np.r_[estimates.theta[: len(design.terms)], each] for each in effects]
    else:
        estimates = trials.prior.optimum(*given, tolerance=tolerance, covariances=False)
    nearby = None
    if blends and (alpha := _best_alpha(design, executor, enough, thetas)):
        nearby = Nearby.of(sample.trips, sample.totals / unit)
        nearby = replace(nearby, network=design.network, alpha=alpha)
    return estimates, design, nearby


@dataclass(frozen=True)
class _Trials:
    """Fits of MCE with effects to each fold's training trips."""

    likelihood: RoadLikelihood  # of all trips
    folds: list[_Fold]
    search: Search
    prior: Prior

    @classmethod
    def of(
        cls, design: Design, sample: Sample, executor: Executor, folds: list[_Fold], search: Search
    ) -> "_Trials":
        prior = Prior(design.network, len(design.terms))
        return cls(likelihood_on(executor, design, sample), folds, search, prior)

    @property
    def noise(self) -> float:
        """What a rough fit may leave of the log-likelihood, for trips of mean weight 1."""
        return max(0.1, 1e-4 * float(self.likelihood.trip_counts.sum()))

    def at(self, penalty: float, starts: list[Floats]) -> list[Floats]:
        """A fold for which there is no start begins where the last one ended."""
        thetas: list[Floats] = []
        rough = partial(self.search.roughly, tolerance=self.noise, max_iterations=300)
        doing = f"Cross-validating the penalty {penalty:g}"
        with progress.task(doing, len(self.folds)) as advance:
            for number, fold in enumerate(self.folds):
                start = starts[number] if number < len(starts) else thetas[-1]
                training = fold.weighted(self.likelihood, fold.training)
                thetas.append(self.prior.optimum(rough, training, start, penalty).theta)
                advance()
        return thetas

    def best(self, start: Floats, unit: float) -> tuple[float, list[Floats]]:
        """Double the penalty, or else halve it, for as long as the held-out trips gain by it."""
        penalty, thetas = unit, self.at(unit, [start])
        score, worth = self.score(thetas), max(WORTH_A_STEP, self.noise) * unit
        for factor in (2.0, 0.5):
            for _ in range(DOUBLINGS):
                tried = self.at(factor * penalty, thetas)
                if (new := self.score(tried)) < score + worth:
                    break
                penalty, thetas, score = factor * penalty, tried, new
            if penalty != unit:
                break
        return penalty, thetas

    def score(self, thetas: list[Floats]) -> float:
        tests = (fold.weighted(self.likelihood, fold.held_out) for fold in self.folds)
        return sum(test(theta)[0] for test, theta in zip(tests, thetas, strict=True))


class _HeldOut(Likelihood):
    """The `sides` end to end: each a fold, scored with the effects and degrees of the others."""

    def __init__(self, sides: Sequence[Likelihood]) -> None:
        first = sides[0]
        self.reward_terms, self.scale_terms = first.reward_terms, first.scale_terms
        self.weights = np.concatenate([side.weights for side in sides])
        self.counts = np.concatenate([side.trip_counts for side in sides])
        self.groups = np.concatenate([np.asarray(side.groups) for side in sides])
        self.lags, self.is_slow = first.lags, first.is_slow
        self._sides, self._start = sides, starts([len(side.weights) for side in sides])

    def evaluate(self, theta: Floats) -> Evaluation:
        each = zip(self._sides, np.split(self.weights, self._start[1:-1]), strict=True)
        per_trip, gradients = zip(
            *(side.weighted(w).evaluate(theta) for side, w in each), strict=True
        )
        return Evaluation(np.concatenate(per_trip), np.sum(gradients, axis=0))

    def select(self, rows: Ints) -> "_HeldOut":
        cut = np.split(rows, np.searchsorted(rows, self._start[1:-1]))
        each = zip(self._sides, cut, self._start, strict=False)
        return _HeldOut([side.select(own - at) for side, own, at in each if len(own)])

    def some_features(self) -> Floats:
        return self._sides[0].some_features()

    def typical_sizes(self) -> Floats:
        return self._sides[0].typical_sizes()

    def confirm(self, theta: Floats) -> bool:
        answers = [side.confirm(theta) for side in self._sides]
        return all(answers)


def _fit_held_out(
    design: Design,
    executor: Executor,
    search: Search,
    folds: list[_Fold],
    effects: list[Floats],
    mce: Estimates,
) -> tuple[Estimates, Design]:
    """The classes and their named terms from the held-out folds, with the effects of `mce`."""
    sample, folds = folds[0].sample, folds[: len(effects)]
    parts, one = [fold.tested(design) for fold in folds], design.with_classes(1)

    def held_out(of: Design) -> _HeldOut:
        sides = []
        for fold, part, theirs in zip(folds, parts, effects, strict=True):
            known = of.degrees(fold.side(fold.training).trips) if of.scales.uses_degrees else None
            sides.append(WithStrength(likelihood_on(executor, of, part, known), theirs))
        return _HeldOut(sides)

    start = np.r_[mce.reward, 1.0]
    plain = None if design.specification.classes == 1 else held_out(one.without_scale())
    if plain and not isinstance(design.specification.classes, int):
        dealing = (
            scipy.linalg.block_diag(*(p.counts for p in parts)) if parts[1:] else dealt(parts[0])
        )
        halves = np.array([dealing[::2].sum(axis=0), dealing[1::2].sum(axis=0)])
        given = halves, parts, search.of_reward(one.terms), start, MOST_CLASSES
        count, terms = chosen_classes(design.without_scale(), plain, *given)
        design = design.with_classes(count)
        search = replace(search, start=terms | dict(search.start or {}))
    rest = replace(search, checkpoint=None, clusters=None)
    if plain and design.classes.count > 1:
        found = _fit_classes(design, plain, partial(held_out, one), parts, rest, start)
    elif design.scales.terms:
        found = _fit_scale(design, held_out(one), rest, start)
    else:
        return mce, design
    if found.converged and not mce.converged:
        warnings.warn(mce.warnings[0], RouteChoiceWarning, stacklevel=4)
        found = replace(
            found, converged=False, reason=mce.reason, warnings=(mce.warnings[0], *found.warnings)
        )
    theta = np.r_[found.theta, mce.effects]
    whole = whole_likelihood(design, sample, executor, StreamedLikelihood)
    changes = {
        name: getattr(found, name)
        for name in ("terms", "status", "converged", "reason", "warnings")
    }
    return replace(
        mce,
        theta=theta,
        log_likelihood=whole.total(whole.per_trip(theta)),
        evaluations=found.evaluations + mce.evaluations,
        **changes,
    ), design


def _fit_scale(design: Design, held_out: _HeldOut, search: Search, start: Floats) -> Estimates:
    """All named terms of one class, which feels the effects as they are."""
    ours = dict(zip(held_out.terms.labels, start.tolist(), strict=False)) | dict(search.start or {})
    fixed = {**(search.fixed or {}), f"reward.{STRENGTH}": 1.0}
    found = search.run(held_out, start=ours, fixed=fixed, covariances=False, tolerance=_NEAR)
    kept = np.delete(np.arange(len(found.theta)), len(start) - 1)
    status = tuple(found.status[at] for at in kept)
    return replace(found, terms=design.terms, theta=found.theta[kept], status=status)


def _fit_classes(
    design: Design,
    plain: _HeldOut,
    with_scale: Callable[[], _HeldOut],
    parts: list[Sample],
    search: Search,
    start: Floats,
) -> Estimates:
    """The rewards and shares under MCE, and then the scales, which are slow and add little."""
    mce, terms = design.without_scale(), design.terms
    penalty = restraint(mixed(mce, plain, parts))
    settings = {"standard_errors": False, "tolerance": 100 * _NEAR}
    found = fit_from(start, mce, plain, parts, search.of_reward(terms), penalty=penalty, **settings)
    if not terms.scale:
        return found
    names = [f"{part}.{name}" for part, name in mce.terms.pairs]
    held = dict(zip(names, found.theta.tolist(), strict=True))
    held |= {
        name: x
        for name, x in (search.fixed or {}).items()
        if terms.pairs[terms.position(name)][0] == "scale"
    }
    start = np.r_[start, np.zeros(len(design.scales.terms))]
    scaled = fit_from(
        start, design, with_scale(), parts, replace(search, fixed=held, start=None), **settings
    )
    status = dict(zip(terms.pairs, scaled.status, strict=True)) | dict(
        zip(mce.terms.pairs, found.status, strict=True)
    )
    return replace(
        found if not found.converged else scaled,
        terms=terms,
        theta=scaled.theta,
        status=tuple(status.values()),
        evaluations=found.evaluations + scaled.evaluations,
    )


def _best_alpha(
    design: Design, executor: Executor, folds: list[_Fold], thetas: list[Floats]
) -> float | None:
    """The α that suits the held-out trips best, or None if nearby trips do not help."""
    gains, unit = np.zeros(len(ALPHAS)), folds[0].sample.mean_weight
    for fold, theta in zip(folds, thetas, strict=False):
        training, test = fold.side(fold.training), fold.tested(design)
        model = Fitted.at(design, theta, design.degrees(training.trips))
        nearby = replace(Nearby.of(training.trips, training.totals / unit), network=design.network)
        trips = test.trips.on(design.network)
        own = [_blended(Router(one, executor), nearby, trips) for one in model.by_class]
        log_share = model.log_shares(design.ends(trips)).T[:, :, None]
        total = np.logaddexp.reduce(log_share + own, axis=0)
        gains += np.einsum("t,ta", test.totals / unit, total[:, 1:] - total[:, :1])
    return float(ALPHAS[gains.argmax()]) if gains.max() > WORTH_COUNTING else None


def _blended(router: Router, nearby: Nearby, trips: Trips) -> Floats:
    """(trips, 1 + alphas) log-likelihoods under one class: as it is, and at each of `ALPHAS`."""
    ends, found = router.model.design.ends(trips), np.empty((len(trips), 1 + len(ALPHAS)))

    def of_bundle(bundle: Bundle) -> Floats:
        assert isinstance(bundle, PolicyBundle)
        each = np.arange(len(bundle.members))
        log_p = np.zeros((len(each), 1 + len(ALPHAS)))
        for own, policy in bundle.lanes():
            choices = Choices.of(policy, nearby.counts(ends.destination[bundle.members[own[0]]]))
            start, _, arc = walks_of(trips, bundle.members[own])
            counted = np.isin(arc, choices.arc)
            gain = choices.select(choices.arc.searchsorted(arc[counted])).log_gain(ALPHAS[:, None])
            np.add.at(log_p[:, 1:], own[owners(start)[counted]], gain.T)
        return log_p + bundle.log_probability(each, walks_of(trips, bundle.members))[:, None]

    for members, log_p in router.map(ends, of_bundle, "Weighing nearby trips"):
        found[members] = log_p
    return found
