"""For the tests of programs that use Tickwheel: `LocalJob` needs no servers, and `LocalCluster` runs real ones.

The pytest fixtures are in `tickwheel.testing.fixtures`.
"""

from tickwheel.testing.local_cluster import LocalCluster
from tickwheel.testing.local_job import LocalJob

__all__ = ["LocalCluster", "LocalJob"]
