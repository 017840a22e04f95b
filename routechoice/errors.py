"""What can go wrong. Each message names the place and a remedy."""


class RouteChoiceError(Exception):
    """A failure that routechoice can explain; the command line prints it without a traceback."""


class InputError(RouteChoiceError, ValueError):
    """A file, an option or an argument cannot be used as it is."""


class NoFiniteValuesError(InputError):
    """At these parameters some loop pays, so path probabilities do not exist."""


class OutputError(RouteChoiceError, OSError):
    """A result could not be written. Earlier outputs are as they were."""


class RouteChoiceWarning(UserWarning):
    """The result stands, but should be read with this in mind."""
