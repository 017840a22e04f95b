"""One step of the horizon recursion, and one of its adjoint, a block of states at a time.

    Q(a) = reward(a) + E V[t + 1](next state)
    V[t](s) = mu(s) log sum_a exp(Q(a) / mu(s))

Arrays are in the order of `Blocks`. Those of time t hold a panel per block, and those of time
t + 1 are flat. A block is skipped until `first_needed`.
"""

from typing import Any, NamedTuple

import numpy as np

from routechoice.arrays import Bools, Floats, Ints
from routechoice.compiled import kernel
from routechoice.solver.blocks import SCATTERED, Blocks
from routechoice.solver.lanes import WIDTH, add, if_less, inlined, load, log, maximum, spread, store
from routechoice.solver.panels import LANES, add_to_window, exp2, load_window

# Stands for -inf within a step, because idle lanes multiply it by a probability of 0.
NEVER = -1e250
_HOPELESS = -1e100  # a value below this has some share of NEVER in it


class Work(NamedTuple):
    """A subproblem as panels, with room for one block's intermediate results."""

    reward: Floats  # (action rows) NEVER in an idle lane
    mu: Floats  # (blocks)
    sharpness: Floats  # (blocks) 1 / (mu ln 2), for powers of 2
    stop: Floats  # (blocks) 0 where stopping is open, NEVER elsewhere
    any_stop: Bools  # (blocks,)
    first_needed: Ints  # (blocks,) a time
    slots: Floats  # (most slots in a block)
    q: Floats  # (most actions in a state)


class Gradient(NamedTuple):
    by_reward: Floats  # (action rows) panels
    by_log_mu: Floats  # (blocks) panels


@inlined
def _fetch(blocks: Blocks, work: Work, b: int, later: Floats) -> None:
    """Fill the slots with the values of the block's next states."""
    first = load(blocks.slot_start, b)
    for slot in range(load(blocks.slot_start, b + 1) - first):
        window = load(blocks.window, first + slot)
        if window == SCATTERED:
            for lane in range(LANES):
                value = load(later, load(blocks.successor, (first + slot) * LANES + lane))
                work.slots[slot, lane // WIDTH, lane % WIDTH] = max(value, NEVER)
        else:
            store(work.slots, slot, maximum(load_window(later, window), NEVER))


@inlined
def _deliver(blocks: Blocks, work: Work, b: int, onward: Floats) -> None:
    """The transpose of `_fetch`: add the slots to the block's next states."""
    first = load(blocks.slot_start, b)
    for slot in range(load(blocks.slot_start, b + 1) - first):
        window = load(blocks.window, first + slot)
        if window == SCATTERED:
            for lane in range(LANES):
                flow = work.slots[slot, lane // WIDTH, lane % WIDTH]
                add(onward, load(blocks.successor, (first + slot) * LANES + lane), flow)
        else:
            add_to_window(onward, window, load(work.slots, slot))


@inlined
def _expect(blocks: Blocks, work: Work, row: int, total: Any) -> Any:
    """`total` plus the slots weighted by the row's probabilities."""
    for k in range(load(blocks.term_start, row), load(blocks.term_start, row + 1)):
        probability = load(blocks.vectors, load(blocks.term_vector, k))
        total += probability * load(work.slots, load(blocks.term_slot, k))
    return total


@inlined
def _share(blocks: Blocks, work: Work, row: int, flow: Any) -> None:
    """The transpose of `_expect`: share `flow` among the slots."""
    for k in range(load(blocks.term_start, row), load(blocks.term_start, row + 1)):
        probability = load(blocks.vectors, load(blocks.term_vector, k))
        add(work.slots, load(blocks.term_slot, k), probability * flow)


@inlined
def _gains(blocks: Blocks, work: Work, b: int, later: Floats) -> int:
    """Fill `work.q` with Q for the block's actions, and count them."""
    _fetch(blocks, work, b, later)
    first = load(blocks.action_start, b)
    actions = load(blocks.action_start, b + 1) - first
    common = _expect(blocks, work, first + b, spread(work.q, 0.0))
    for j in range(actions):
        known = common + load(work.reward, first + j)
        store(work.q, j, _expect(blocks, work, first + b + 1 + j, known))
    return actions


@kernel(allocates=False)
def back_up(blocks: Blocks, work: Work, t: int, now: Floats, later: Floats) -> None:
    """Set `now` = V[t] from `later` = V[t + 1]."""
    for b in range(len(now)):
        if t < work.first_needed[b]:
            continue
        actions = _gains(blocks, work, b, later)
        best, sharpness, total = load(work.stop, b), load(work.sharpness, b), spread(now, 0.0)
        for j in range(actions):
            best = maximum(best, load(work.q, j))
        if work.any_stop[b]:
            total = exp2((load(work.stop, b) - best) * sharpness)
        for j in range(actions):
            total += exp2((load(work.q, j) - best) * sharpness)
        store(now, b, if_less(best, _HOPELESS, -np.inf, best + load(work.mu, b) * log(total)))


@kernel(allocates=False)
def pass_on(
    blocks: Blocks,
    work: Work,
    t: int,
    now: Floats,
    later: Floats,
    adjoint: Floats,
    onward: Floats,
    gradient: Gradient,
) -> None:
    """Move `adjoint`, the derivative by V[t], to `onward` and `gradient`, and leave it 0.

    dV / dQ(a) = P(a), and dV / d log mu = sum_a P(a) (V - Q(a)).
    """
    for b in range(len(now)):
        if t < work.first_needed[b]:
            continue
        actions, first = _gains(blocks, work, b, later), load(blocks.action_start, b)
        value = if_less(load(now, b), _HOPELESS, 0.0, load(now, b))
        mass, sharpness = load(adjoint, b), load(work.sharpness, b)
        by_log_mu, moving = load(gradient.by_log_mu, b), spread(now, 0.0)
        if work.any_stop[b]:
            gap = load(work.stop, b) - value
            by_log_mu -= mass * exp2(gap * sharpness) * gap
        for slot in range(load(blocks.slot_start, b + 1) - load(blocks.slot_start, b)):
            store(work.slots, slot, 0.0)
        for j in range(actions):
            gap = load(work.q, j) - value
            flow = mass * exp2(gap * sharpness)
            by_log_mu -= flow * gap
            moving += flow
            add(gradient.by_reward, first + j, flow)
            _share(blocks, work, first + b + 1 + j, flow)
        _share(blocks, work, first + b, moving)
        _deliver(blocks, work, b, onward)
        store(gradient.by_log_mu, b, by_log_mu)
        store(adjoint, b, 0.0)
