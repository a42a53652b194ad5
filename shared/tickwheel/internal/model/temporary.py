"""Refusals that are no fault of the job: the same one may be accepted later. A bulk's reply marks them."""

from tickwheel.errors import Conflict, InvalidInput


class TooManyQueues(InvalidInput):
    """The tenant or the cluster has no room for another queue."""


class AwaitsFormat(Conflict):
    """The cluster has yet to switch to the format that this needs."""


TEMPORARY = (TooManyQueues, AwaitsFormat)
