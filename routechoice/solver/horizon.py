"""A finite horizon: the backward recursion of values, and the forward sweep of its adjoint.

    V[T](s) = final
    V[t](s) = mu(s) log sum_a exp((reward(a) + E V[t + 1](next state)) / mu(s))

Stopping is a term with reward + V = 0, and counts as one of the T choices. Only the values are
kept between the two sweeps, so memory is T times the states, whatever the parameters.
"""

import numpy as np

from routechoice import limits
from routechoice.arrays import Bools, Floats, Ints
from routechoice.compiled import kernel
from routechoice.errors import InputError
from routechoice.solver.backups import NEVER, Gradient, Work, back_up, pass_on
from routechoice.solver.blocks import Blocks, pack
from routechoice.solver.choice import action_log_p, stop_log_p
from routechoice.solver.panels import LANES, panels
from routechoice.solver.process import CUT, STOP, Process, Walks


def check(horizon: int, states: int) -> None:
    """Refuse a horizon that is no count of choices, or whose values would not fit in memory."""
    if isinstance(horizon, bool) or not isinstance(horizon, int | np.integer) or horizon < 1:
        raise InputError(f"The horizon is {horizon!r}. Give a whole number of choices, 1 or more.")
    remedy = "Use a shorter horizon."
    limits.require_within(horizon, limits.HORIZON, "choices in the horizon", remedy)
    what = f"values (a horizon of {horizon:,} times {states:,} states)"
    limits.require_within(int(horizon) * states, limits.HORIZON_VALUES, what, remedy)


class Horizon:
    """A process with `choices` choices, after which states are worth `final`.

    `final`, one number or one per state, is -inf where no walk may be cut off, and otherwise 0.
    Threads may share an instance.
    """

    def __init__(self, process: Process, choices: int, final: float | Floats) -> None:
        check(choices, len(process.action_start) - 1)
        self.process, self.choices, self.final = process, int(choices), final
        self._blocks = blocks = pack(process)
        spare = np.diff(blocks.slot_start)[blocks.scattered].max(initial=0)
        self._panels = len(blocks.scattered) + spare  # of values at one time
        self._packed = process._replace(outcome_state=self._blocks.position[process.outcome_state])

    def values(self, reward: Floats, mu: Floats, stops: Bools) -> Floats:
        """(choices + 1, states) the value of each state after t choices."""
        value = self._values(self._work(reward, mu, stops, np.zeros(len(mu), np.int64)))
        return value.reshape(len(value), -1).take(self._blocks.position, axis=1)

    def evaluate(
        self, reward: Floats, mu: Floats, stops: Bools, walks: Walks, weights: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Each walk's log-likelihood, and the weighted sum's gradients by reward and by log mu."""
        choices = np.diff(walks.start) - (walks.action[walks.start[1:] - 1] == CUT)
        if choices.max(initial=0) > self.choices:
            raise InputError(
                f"A trip makes {choices.max():,} choices, but the horizon is {self.choices:,}. "
                f"Use a horizon of at least {choices.max():,}."
            )
        blocks = self._blocks
        earliest = _earliest(self.process, walks.state[walks.start[:-1]], self.choices)
        work = self._work(reward, mu, stops, earliest)
        gradient = Gradient(panels(len(work.reward)), panels(len(work.mu)))
        per_walk, by_reward = _sweep_forward(
            blocks,
            work,
            self._values(work),
            self._packed,
            reward,
            walks._replace(state=blocks.position[walks.state]),
            choices,
            np.argsort(-choices),
            weights,
            panels(2, self._panels),
            gradient,
        )
        by_reward += gradient.by_reward.ravel()[blocks.action_position]
        return per_walk, by_reward, gradient.by_log_mu.ravel()[blocks.position]

    def _work(self, reward: Floats, mu: Floats, stops: Bools, earliest: Ints) -> Work:
        blocks = self._blocks
        count = len(blocks.action_start) - 1
        stop = _placed(np.where(stops, 0.0, NEVER), blocks.position, count, NEVER)
        first_needed = np.full(count * LANES, self.choices)
        first_needed[blocks.position] = earliest
        return Work(
            reward=_placed(reward, blocks.action_position, blocks.action_start[-1], NEVER),
            mu=_placed(mu, blocks.position, count, 1.0),
            sharpness=_placed(1 / (mu * np.log(2)), blocks.position, count, 1.0),
            stop=stop,
            any_stop=stop.max(axis=(1, 2)) == 0,
            first_needed=first_needed.reshape(count, LANES).min(axis=1),
            totals=panels(count),
            flows=panels(np.diff(blocks.action_start).max() + 1),
        )

    def _values(self, work: Work) -> Floats:
        value = panels(self.choices + 1, self._panels)
        value[-1].ravel()[self._blocks.position] = self.final
        _sweep_back(self._blocks, work, value)
        return value


def _placed(values: Floats, position: Ints, count: int, idle: float) -> Floats:
    array = panels(count)
    array.fill(idle)
    array.ravel()[position] = values
    return array


@kernel
def _earliest(process: Process, origins: Ints, never: int) -> Ints:
    """The fewest choices that lead to each state: its values at earlier times affect no walk."""
    earliest = np.full(len(process.action_start) - 1, never)
    earliest[origins] = 0
    queue = list(np.flatnonzero(earliest == 0))
    for state in queue:
        first, last = process.action_start[state], process.action_start[state + 1]
        for k in range(process.outcome_start[first], process.outcome_start[last]):
            after = process.outcome_state[k]
            if earliest[state] + 1 < earliest[after]:
                earliest[after] = earliest[state] + 1
                queue.append(after)
    return earliest


@kernel
def _sweep_back(blocks: Blocks, work: Work, value: Floats) -> None:
    for t in range(len(value) - 2, -1, -1):
        back_up(blocks, work, t, value[t], value[t + 1].ravel())


@kernel
def _sweep_forward(
    blocks: Blocks,
    work: Work,
    value: Floats,  # (T + 1, blocks and spares) panels
    packed: Process,  # its outcomes are positions, and so are the states of `walks`
    reward: Floats,
    walks: Walks,
    choices: Ints,
    longest_first: Ints,
    weights: Floats,
    adjoints: Floats,  # (2, blocks and spares) panels of zeros
    gradient: Gradient,
) -> tuple[Floats, Floats]:
    """Add up log P = (Q - V) / mu over the observed choices, while passing on its derivatives.

    Returns it per walk, with the part of the gradient by reward that does not go through V.
    """
    per_walk, by_reward = np.zeros(len(weights)), np.zeros(len(reward))
    flat, mu = value.reshape(len(value), -1), work.mu.ravel()
    by_log_mu = gradient.by_log_mu.ravel()
    for t in range(len(value) - 1):
        adjoint, onward = adjoints[t % 2].ravel(), adjoints[1 - t % 2].ravel()
        for w in longest_first:
            if choices[w] <= t:
                break
            state, action = walks.state[walks.start[w] + t], walks.action[walks.start[w] + t]
            pull = weights[w] / mu[state]
            if action == STOP:
                log_p = stop_log_p(mu, flat, t, state)
            else:
                log_p = action_log_p(packed, reward, mu, flat, t, state, action)
                by_reward[action] += pull
                for k in range(packed.outcome_start[action], packed.outcome_start[action + 1]):
                    onward[packed.outcome_state[k]] += pull * packed.outcome_probability[k]
            per_walk[w] += log_p
            adjoint[state] -= pull
            by_log_mu[state] -= weights[w] * log_p
        pass_on(blocks, work, t, value[t], flat[t + 1], adjoints[t % 2], onward, gradient)
    return per_walk, by_reward
