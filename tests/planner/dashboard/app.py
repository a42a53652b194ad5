"""The handlers of `tests.harness.app`, and some that wait."""

from tests.harness.app import app
from tickwheel import Job, Retry


@app.handler("collect")
async def collect(job: Job):
    """The payload names the signal."""
    await job.call("render", "echo", "a bill")
    paid = await job.wait_for(job.payload, timeout=3600)
    await job.sleep("grace", 3600)
    return paid


@app.handler("poll")
async def poll(job: Job):
    raise Retry("the export is not ready", after=3600, counts=False)
