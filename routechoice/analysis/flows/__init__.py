"""Expected flows of a demand on a network, skims, select-link analysis and scenarios."""

from routechoice.analysis.flows.assign import flows
from routechoice.analysis.flows.result import Flows
from routechoice.analysis.flows.scenario import Scenario, read_scenario

__all__ = ["Flows", "Scenario", "flows", "read_scenario"]
