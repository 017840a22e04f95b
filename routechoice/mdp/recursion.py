"""The solver's horizon recursion, set up for an MDP and guarded against what it cannot take."""

import numpy as np

from routechoice.arrays import Floats
from routechoice.errors import InputError, NoFiniteValuesError
from routechoice.mdp.dynamics import MDP
from routechoice.mdp.trajectories import Trajectories
from routechoice.solver.horizon import Horizon
from routechoice.solver.process import Walks

_LARGEST_REWARD = 1e50  # so that no sum over a horizon can be taken for -inf


def recursion(mdp: MDP, horizon: int, must_finish: bool) -> Horizon:
    if not isinstance(mdp, MDP):
        raise InputError(f"Expected an MDP, not a {type(mdp).__name__}. Make one with mdp.MDP.")
    if must_finish and not mdp.is_terminal.any():
        raise InputError("must_finish needs a terminal state. Give the MDP one, or leave it out.")
    final = np.where(mdp.is_terminal, 0.0, -np.inf) if must_finish else 0.0
    return Horizon(mdp.process, horizon, final)


def checked_reward(mdp: MDP, reward: Floats) -> Floats:
    """The open pairs' rewards, if all are usable. The error lets an optimiser back off."""
    for k in np.flatnonzero(~(np.abs(reward) < _LARGEST_REWARD))[:1]:
        raise NoFiniteValuesError(
            f"The reward of {mdp.place(mdp.open_pairs[k])} is {reward[k]:g}. It must be a finite "
            f"number, smaller in size than {_LARGEST_REWARD:g}."
        )
    return reward


def checked_walks(mdp: MDP, solver: Horizon, trajectories: Trajectories) -> Walks:
    """The trajectories' walks, if each has a positive probability at any reward and scale."""
    if not isinstance(trajectories, Trajectories):
        raise InputError("Give trajectories as mdp.Trajectories(world, states, actions).")
    walks, lengths = trajectories.on(mdp).walks, trajectories.lengths
    long = np.flatnonzero(lengths > solver.choices)
    for k in long[:1]:
        raise InputError(
            f"Trajectory {k} has {lengths[k]:,} actions, but the horizon is {solver.choices:,} "
            f"({len(long):,} of {len(lengths):,} trajectories are too long). Use a horizon of at "
            f"least {lengths.max():,}."
        )
    if np.isneginf(solver.final).any():
        neutral = np.zeros(len(mdp.open_pairs)), np.ones(mdp.states), mdp.is_terminal
        risky = ~np.isfinite(solver.evaluate(*neutral, walks, trajectories.weights)[0])
        for k in np.flatnonzero(risky)[:1]:
            raise InputError(
                f"Trajectory {k} takes an action that is not sure to lead to a terminal state "
                f"within {solver.choices:,} actions. Use a longer horizon, or drop must_finish."
            )
    return walks
