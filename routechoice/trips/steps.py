"""A trip's steps, one for each link driven: how they follow the network, and what they carry."""

import numpy as np
import pandas as pd

from routechoice._core.arrays import Bools, Floats, Ints
from routechoice._core.compiled import kernel
from routechoice.io.cells import quoted
from routechoice.network import Network

STEP_TYPES = {
    "enter_time": np.float64,
    "exit_time": np.float64,
    "driven": np.float32,
    "fixes": np.int32,
}


def first_times(steps: pd.DataFrame, start: Ints) -> Floats:
    """(trips,) the earliest time at which each enters or leaves a link, or NaN."""
    entered = steps["enter_time"]
    earliest = np.fmin(entered, steps.get("exit_time", entered)).to_numpy(float)
    return np.fmin.reduceat(earliest, start[:-1])


def continues(start: Ints) -> Bools:
    """For each value of a ragged list, whether its item has a further one."""
    more = np.ones(start[-1], bool)
    more[start[1:][np.diff(start) > 0] - 1] = False
    return more


def follow(network: Network, start: Ints, link: Ints) -> tuple[Ints, Ints]:
    """The state at each step and the arc out of it, which is -1 at an end or a break.

    A link of -1 is unknown. After a break the walk starts afresh. Where the states are just the
    links, `link` itself is returned for them.
    """
    states = network.states
    state = link if len(states) == len(network.links) else link.copy()
    arc = np.empty(len(link), np.int64)
    _follow(states.start, states.head, states.link[states.head], start, link, state, arc)
    return state, arc


@kernel(allocates=False)
def _follow(
    first_arc: Ints, head: Ints, entered: Ints, start: Ints, link: Ints, state: Ints, arc: Ints
) -> None:
    """Fill `arc`, and correct `state`, which starts as `link`. An arc leads onto link `entered`."""
    for trip in range(len(start) - 1):
        for step in range(start[trip], start[trip + 1]):
            taken = -1
            if step + 1 < start[trip + 1] and link[step] >= 0:
                for one in range(first_arc[state[step]], first_arc[state[step] + 1]):
                    if entered[one] == link[step + 1]:
                        taken = one
                if taken >= 0 and head[taken] != link[step + 1]:
                    state[step + 1] = head[taken]
            arc[step] = taken


def explain_break(network: Network, before: int, after: int) -> str:
    """Why a trip cannot go from one link to the other, to follow the trip's name."""
    first, second = quoted(network.link_ids[before]), quoted(network.link_ids[after])
    end, begin = network.to_node[before], network.from_node[after]
    move = f"goes from link {first} to link {second}, but"
    if end != begin and before == after:
        return f"lists link {first} twice in a row, though it is no loop"
    if end != begin:
        return (
            f"{move} {first} ends at node {quoted(network.node_ids[end])} and "
            f"{second} starts at node {quoted(network.node_ids[begin])}"
        )
    return f"{move} the network forbids that turn at node {quoted(network.node_ids[end])}"
