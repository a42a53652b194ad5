"""The handlers of `tests.harness.app`, in an executor that leaves Kafka a minute to deliver a job.

On a busy machine Kafka can be a second late, and the rescuer then rightly takes its jobs. A test that counts what came
through Kafka uses this app, so that it does not measure the machine.
"""

from tests.harness.app import app
from tickwheel_executor import rescuer

__all__ = ["app"]

assert rescuer._OVERDUE_MS < 60_000
rescuer._OVERDUE_MS = 60_000
