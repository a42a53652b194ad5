"""The handlers of `tests.harness.app`, and one that waits in every way."""

from tests.harness.app import app
from tickwheel import Job


@app.handler("collect")
async def collect(job: Job):
    """The payload names the signal."""
    await job.call("render", "echo", "a bill")
    paid = await job.wait_for(job.payload, timeout=3600)
    await job.sleep("grace", 3600)
    return paid
