"""Handlers that trace their own work, as a user's would."""

from opentelemetry import trace

from tickwheel import App, Job

app = App(name="traced")
tracer = trace.get_tracer(__name__)


@app.handler("awaiting")
async def awaiting(job: Job):
    with tracer.start_as_current_span("query"):
        if job.attempt == 1:
            raise ValueError("not yet")


@app.handler("blocking")
def blocking(job: Job):
    with tracer.start_as_current_span("query"):
        return job.payload
