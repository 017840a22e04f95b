import numpy as np
import pytest
import scipy.sparse as sp

from routechoice import InputError, mdp
from tests.support.mdps import random_transitions

TRANSITIONS = random_transitions(np.random.default_rng(0), 4, 2)
FLAT = TRANSITIONS.reshape(8, 4)


def values(world):
    return mdp.Policy(world, reward=[1, -2, 0.5, 3], horizon=3).values


def with_row(row):
    changed = TRANSITIONS.copy()
    changed[2, 1] = row
    return changed


def test_transitions_mean_the_same_in_every_form():
    entries = sp.coo_array(FLAT)
    halves = sp.coo_array((np.tile(entries.data / 2, 2), np.tile(entries.coords, 2)))
    forms = TRANSITIONS.tolist(), FLAT, np.asfortranarray(FLAT), sp.csc_matrix(FLAT), halves
    for form in (*forms, TRANSITIONS.astype(np.float32)):
        assert values(mdp.MDP(form)) == pytest.approx(values(mdp.MDP(TRANSITIONS)), abs=1e-6)


def test_a_terminal_state_needs_no_rows():
    emptied = TRANSITIONS * [[[1]], [[0]], [[1]], [[1]]]
    without = mdp.MDP(np.delete(FLAT, [2, 3], axis=0), pair_states=[0, 0, 2, 2, 3, 3], terminal=1)
    assert values(without) == pytest.approx(values(mdp.MDP(emptied, terminal=[1])))
    assert not values(without)[:, 1].any()


def test_later_changes_to_the_input_do_not_reach_the_mdp():
    matrix = sp.csr_array(FLAT)
    world = mdp.MDP(matrix)
    matrix.indices[:] = 10**6
    assert values(world) == pytest.approx(values(mdp.MDP(FLAT)))


@pytest.mark.parametrize(
    ("transitions", "options", "message"),
    [
        (with_row([0.5, 0.4, 0, 0]), {}, r"from state 2, action 1 sum to 0.9, not 1 \(1 of 8"),
        (with_row(0), {"terminal": [0]}, "from state 2, action 1 sum to 0,"),
        (with_row([1.5, -0.5, 0, 0]), {}, "state 2, action 1, the probability of state 1 is -0.5"),
        (with_row([1, 0, 0, np.nan]), {}, "state 2, action 1, the probability of state 3 is nan"),
        (with_row([np.inf, 0, 0, 0]), {}, "state 2, action 1 sum to inf"),
        (TRANSITIONS.swapaxes(0, 1), {}, "order \\(state, action, next state\\)"),
        (FLAT[:7], {}, "7 rows for 4 states"),
        (FLAT, {"pair_states": [0, 1, 2, 3]}, "4 pair_states for 8 rows"),
        (FLAT, {"pair_states": [0, 1, 2, 3] * 2}, "Row 4 .* Sort the rows"),
        (FLAT, {"pair_states": [0] * 7 + [4]}, "include state 4"),
        (FLAT, {"pair_states": [0] * 6 + [2, 3]}, "State 1 has no action"),
        (FLAT, {"terminal": [-1]}, "include state -1"),
        (FLAT, {"terminal": [False, False, False, True]}, "whole numbers"),
        (FLAT, {"terminal": [0.5]}, "whole numbers"),
        (sp.csr_array(([1.0], [7], [0, 1]), shape=(1, 1)), {}, "not a valid sparse matrix"),
        (sp.coo_array((10**12, 10**12)), {}, "over the limit"),
        (sp.coo_array((1, 10**12)), {}, "over the limit"),
        ([[1.0], [0.5, 0.5]], {}, "real numbers"),
        (np.empty((0, 0)), {}, "shape"),
    ],
)
def test_bad_dynamics_are_named(transitions, options, message):
    with pytest.raises(InputError, match=message):
        mdp.MDP(transitions, **options)


def test_a_reward_that_could_be_for_states_or_for_pairs_is_refused():
    world = mdp.MDP(np.eye(2), pair_states=[0, 0], terminal=[1])
    with pytest.raises(InputError, match="could be for either"):
        mdp.Policy(world, reward=[-1, 0], horizon=2)
