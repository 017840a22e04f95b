"""A process laid out so that each vector instruction serves a block of `LANES` states.

States with as many actions share a block, a state to a lane. A block has

- slots, each holding one next state per lane, which is fetched once for all the lane's actions;
- rows: row j + 1 is each lane's j-th action, and row 0 the part of the transition probabilities
  that all of a lane's actions have in common, such as a chance to slip;
- terms, each the vector of probabilities from one row to one slot.

In a lattice, neighbouring states have neighbouring next states. A slot is then a window of
consecutive positions, which one load fetches.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from routechoice.arrays import Floats, Ints, owners, starts
from routechoice.solver.panels import LANES, panels
from routechoice.solver.process import Process

SCATTERED = -1

Indices = NDArray[np.uint32]  # small, for the cache's sake


class Blocks(NamedTuple):
    position: Ints  # (states,) each state's block * LANES + lane
    action_position: Ints  # (actions,) each action's action row * LANES + lane
    action_start: Ints  # (blocks + 1,) of the action rows; block b's row 0 is action_start[b] + b
    slot_start: Ints  # (blocks + 1,)
    window: Ints  # (slots,) the position where a slot's window starts, or SCATTERED
    successor: Indices  # (slots * LANES,) the next state's position; 0 in an idle lane
    term_start: Ints  # (rows + 1,)
    term_slot: Indices  # (terms,) counted from the block's first slot
    term_vector: Indices  # (terms,) a panel of `vectors`
    vectors: Floats  # panels, without repeats: most processes have few, which stay in cache


def pack(process: Process) -> Blocks:
    """No action may list the same next state twice."""
    actions = np.diff(process.action_start)
    states, action_state = len(actions), owners(process.action_start)
    position = np.empty(states, np.int64)
    position[np.argsort(-actions, kind="stable")] = np.arange(states)
    block, lane = np.divmod(position, LANES)
    action_start = starts(_largest(block, actions, block.max() + 1))
    rank = np.arange(len(action_state)) - process.action_start[action_state]
    action_row = action_start[block[action_state]] + rank

    outcome_action = owners(process.outcome_start)
    chooser = action_state[outcome_action]
    edges, edge = _distinct(position[chooser], position[process.outcome_state])
    slot, slot_start, window = _slots(*edges, edge, len(action_start) - 1)
    edge_block, edge_lane = np.divmod(edges[0], LANES)
    successor = np.zeros(slot_start[-1] * LANES, np.uint32)
    successor[(slot_start[edge_block] + slot) * LANES + edge_lane] = edges[1]

    common = np.ones(len(slot))
    np.minimum.at(common, edge, process.outcome_probability)
    common[edge[np.bincount(edge)[edge] < actions[chooser]]] = 0.0
    row = np.r_[
        action_start[edge_block] + edge_block, action_row[outcome_action] + block[chooser] + 1
    ]
    (term_row, term_slot), term_vector, vectors = _terms(
        row,
        np.r_[slot, slot[edge]],
        np.r_[edge_lane, lane[chooser]],
        np.r_[common, process.outcome_probability - common[edge]],
    )
    return Blocks(
        position=position,
        action_position=action_row * LANES + lane[action_state],
        action_start=action_start,
        slot_start=slot_start,
        window=window,
        successor=successor,
        term_start=np.searchsorted(term_row, np.arange(action_start[-1] + len(action_start))),
        term_slot=term_slot.astype(np.uint32),
        term_vector=term_vector.astype(np.uint32),
        vectors=vectors,
    )


def _slots(source: Ints, target: Ints, outcome_edge: Ints, blocks: int) -> tuple[Ints, Ints, Ints]:
    """Each edge's slot within its block, the blocks' slot starts, and each slot's window.

    Edges join positions and are sorted. A block takes windows if it needs few of them.
    """
    block, lane = np.divmod(source, LANES)
    # In the order of the outcomes, a row's lanes mostly use the same slots, and so few terms.
    order = np.lexsort((_largest(outcome_edge, np.arange(len(outcome_edge)), len(source)), source))
    scattered_slot = np.empty_like(source)
    scattered_slot[order] = np.arange(len(source)) - np.searchsorted(source, source)
    scattered_slots = _largest(block, scattered_slot + 1, blocks)
    (window_block, window_start), edge_window = _distinct(block, target - lane + LANES)
    window_start -= LANES  # it was added to keep the pairs positive
    windows = np.bincount(window_block, minlength=blocks)
    window_slot = np.arange(len(window_block)) - starts(windows)[window_block]
    outside = (window_start < 0) | (window_start > (blocks - 1) * LANES)
    lattice = (windows <= 2 * scattered_slots) & (np.bincount(window_block, outside, blocks) == 0)

    slot_start = starts(np.where(lattice, windows, scattered_slots))
    window = np.full(slot_start[-1], SCATTERED)
    used = lattice[window_block]
    window[(slot_start[window_block] + window_slot)[used]] = window_start[used]
    return np.where(lattice[block], window_slot[edge_window], scattered_slot), slot_start, window


def _terms(
    row: Ints, slot: Ints, lane: Ints, probability: Floats
) -> tuple[tuple[Ints, Ints], Ints, Floats]:
    """The terms' rows and slots, which vector each has, and the vectors."""
    used = probability > 0
    terms, term = _distinct(row[used], slot[used])
    table = np.zeros((len(terms[0]), LANES))
    table[term, lane[used]] = probability[used]
    distinct, term_vector = np.unique(table.view(f"V{8 * LANES}").ravel(), return_inverse=True)
    vectors = panels(len(distinct))
    vectors.ravel()[:] = distinct.view(np.float64)
    return terms, term_vector, vectors


def _distinct(first: Ints, second: Ints) -> tuple[tuple[Ints, Ints], Ints]:
    """The distinct pairs, sorted, and which of them each given pair is."""
    span = second.max(initial=0) + 1
    keys, which = np.unique(first * span + second, return_inverse=True)
    return np.divmod(keys, span), which


def _largest(group: Ints, values: Ints, groups: int) -> Ints:
    largest = np.zeros(groups, np.int64)
    np.maximum.at(largest, group, values)
    return largest
