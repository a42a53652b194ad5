"""For the tests of programs that use Tickwheel.

`LocalJob`, `LocalWorkflow` and the fake clients need no servers, and `LocalCluster` runs real ones. The pytest fixtures
are in `tickwheel.testing.fixtures`.
"""

from tickwheel.testing.fake_client import FakeAsyncClient, FakeClient, SubmittedJob
from tickwheel.testing.local_cluster import LocalCluster
from tickwheel.testing.local_job import LocalJob
from tickwheel.testing.local_workflow import LocalWorkflow

__all__ = ["FakeAsyncClient", "FakeClient", "LocalCluster", "LocalJob", "LocalWorkflow", "SubmittedJob"]
