"""A finite horizon: the backward recursion of values, and its adjoint.

    V[T](s) = final
    V[t](s) = mu(s) log sum_a exp((reward(a) + E V[t + 1](next state)) / mu(s))

Stopping is a term with reward + V = 0, and counts as one of the T choices.
"""

import numpy as np

from routechoice import limits
from routechoice.arrays import Bools, Floats
from routechoice.compiled import kernel
from routechoice.errors import InputError
from routechoice.solver.choice import action_log_p, stop_log_p
from routechoice.solver.process import CUT, STOP, Process, Walks


def check(horizon: int, states: int) -> None:
    """Refuse a horizon that is no count of choices, or whose values would not fit in memory."""
    if isinstance(horizon, bool) or not isinstance(horizon, int | np.integer) or horizon < 1:
        raise InputError(f"The horizon is {horizon!r}. Give a whole number of choices, 1 or more.")
    remedy = "Use a shorter horizon."
    limits.require_within(horizon, limits.HORIZON, "choices in the horizon", remedy)
    what = f"values (a horizon of {horizon:,} times {states:,} states)"
    limits.require_within(int(horizon) * states, limits.HORIZON_VALUES, what, remedy)


def values(
    process: Process, reward: Floats, mu: Floats, stops: Bools, horizon: int, final: float
) -> Floats:
    """(horizon + 1, states) the value of each state after t choices."""
    check(horizon, len(mu))
    return _values(process, reward, mu, stops, horizon, float(final))


def evaluate(
    process: Process,
    reward: Floats,
    mu: Floats,
    stops: Bools,
    horizon: int,
    final: float,
    walks: Walks,
    weights: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Each walk's log-likelihood, and the weighted sum's gradients by reward and by log mu."""
    value = values(process, reward, mu, stops, horizon, final)
    choices = np.diff(walks.start) - (walks.action[walks.start[1:] - 1] == CUT)
    if choices.max(initial=0) > horizon:
        raise InputError(
            f"A trip makes {choices.max():,} choices, but the horizon is {horizon:,}. "
            f"Use a horizon of at least {choices.max():,}."
        )
    return _evaluate(process, reward, mu, stops, value, walks, weights)


@kernel
def _values(process, reward, mu, stops, horizon, final):
    value = np.full((horizon + 1, len(mu)), final)
    q = np.empty(len(reward))
    for t in range(horizon - 1, -1, -1):
        for s in range(len(mu)):
            best = 0.0 if stops[s] else -np.inf
            for a in range(process.action_start[s], process.action_start[s + 1]):
                q[a] = reward[a]
                for k in range(process.outcome_start[a], process.outcome_start[a + 1]):
                    q[a] += process.outcome_probability[k] * value[t + 1, process.outcome_state[k]]
                best = max(best, q[a])
            if best > -np.inf:
                total = np.exp(-best / mu[s]) if stops[s] else 0.0
                for a in range(process.action_start[s], process.action_start[s + 1]):
                    total += np.exp((q[a] - best) / mu[s])
                best += mu[s] * np.log(total)
            value[t, s] = best
    return value


@kernel
def _evaluate(process, reward, mu, stops, value, walks, weights):
    per_walk, by_reward, by_log_mu = (
        np.zeros(len(weights)),
        np.zeros(len(reward)),
        np.zeros(len(mu)),
    )
    adjoint = np.zeros(value.shape)
    for w in range(len(weights)):
        for t in range(walks.start[w + 1] - walks.start[w]):
            s, a = walks.state[walks.start[w] + t], walks.action[walks.start[w] + t]
            if a == CUT:
                continue
            if a == STOP:
                log_p = stop_log_p(mu, value, t, s)
            else:
                log_p = action_log_p(process, reward, mu, value, t, s, a)
                by_reward[a] += weights[w] / mu[s]
                for k in range(process.outcome_start[a], process.outcome_start[a + 1]):
                    share = process.outcome_probability[k] * weights[w] / mu[s]
                    adjoint[t + 1, process.outcome_state[k]] += share
            per_walk[w] += log_p
            adjoint[t, s] -= weights[w] / mu[s]
            by_log_mu[s] -= weights[w] * log_p
    for t in range(len(value) - 1):
        for s in range(len(mu)):
            if adjoint[t, s] == 0:
                continue
            if stops[s]:
                log_p = stop_log_p(mu, value, t, s)
                by_log_mu[s] -= adjoint[t, s] * mu[s] * np.exp(log_p) * log_p
            for a in range(process.action_start[s], process.action_start[s + 1]):
                log_p = action_log_p(process, reward, mu, value, t, s, a)
                if log_p > -np.inf:
                    flow = adjoint[t, s] * np.exp(log_p)
                    by_reward[a] += flow
                    by_log_mu[s] -= flow * mu[s] * log_p
                    for k in range(process.outcome_start[a], process.outcome_start[a + 1]):
                        adjoint[t + 1, process.outcome_state[k]] += (
                            process.outcome_probability[k] * flow
                        )
    return per_walk, by_reward, by_log_mu
