"""Road networks: links, the legal turns between them, and their attributes."""

from routechoice.network.build import build_network
from routechoice.network.network import Network
from routechoice.network.read import read_network
from routechoice.network.states import States

__all__ = ["Network", "States", "build_network", "read_network"]
