"""Small MDPs, and exact expectations under any policy, in dense NumPy."""

import numpy as np

from routechoice import mdp


def random_transitions(rng, states=4, actions=3):
    """(states, actions, states), with about a third of the entries 0."""
    weights = rng.random((states, actions, states)) * (rng.random((states, actions, states)) < 0.7)
    weights[:, :, 0] += 0.01
    return weights / weights.sum(axis=2, keepdims=True)


def table(policy, horizon):
    """(horizon, states, actions) probabilities."""
    return np.array(
        [policy.probabilities(t).reshape(policy.values.shape[1], -1) for t in range(horizon)]
    )


def occupancy(transitions, probabilities):
    """(horizon, states, actions) the chance of each choice at each time, from state 0."""
    here, chances = np.eye(len(transitions))[0], []
    for step in probabilities:
        chances.append(here[:, None] * step)
        here = np.einsum("sa,san->n", chances[-1], transitions)
    return np.array(chances)


def graph(successors):
    """A deterministic MDP whose actions lead to the listed states; none makes a terminal."""
    heads = [head for each in successors for head in each or [0]]
    return mdp.MDP(
        np.eye(len(successors))[heads],
        pair_states=[state for state, each in enumerate(successors) for _ in each or [0]],
        terminal=[state for state, each in enumerate(successors) if not each],
    )
