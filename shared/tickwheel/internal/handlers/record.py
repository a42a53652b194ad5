"""What the store knows of a running job, beyond what came with its delivery."""

from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tickwheel.replies import AttemptInfo


class JobRecord(NamedTuple):
    created_at: datetime
    priority: int
    # The last of these is the one that is running.
    attempts: "list[AttemptInfo]"
