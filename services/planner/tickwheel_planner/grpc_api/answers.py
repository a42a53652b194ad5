"""Answering the reports and renewals that have come up a stream together."""

import asyncio
from collections.abc import Mapping

from tickwheel.errors import InvalidInput, TickwheelError, Unavailable
from tickwheel_planner.grpc_api import conversions, messages
from tickwheel_planner.grpc_api.calls import Call
from tickwheel_planner.remote_jobs import Report

AboutJob = messages.CompleteRequest | messages.FailRequest | messages.RenewLeaseRequest


def error_response(error: TickwheelError, job_id: str = "") -> messages.ProcessResponse:
    return messages.ProcessResponse(error={"code": error.code, "message": error.message}, job_id=job_id[:80])


async def answer_all(call: Call, requests: Mapping[str, AboutJob]) -> list[messages.ProcessResponse]:
    """Act on one request for each job id, and return the answers in the same order."""
    try:
        await call.check_key()
    except Unavailable as error:
        return [error_response(error, id) for id in requests]
    jobs, store = call.context.remote_jobs, call.context.store
    answers: dict[str, messages.ProcessResponse] = {}
    reports: dict[str, Report] = {}

    async def renew(id: str, request: messages.RenewLeaseRequest) -> None:
        try:
            ends_ms = await jobs.renew(call.tenant, id, conversions.renewal_of(request))
            answers[id] = messages.ProcessResponse(renew_lease=conversions.renew_response(ends_ms), job_id=id)
        except TickwheelError as error:
            answers[id] = error_response(error, id)

    async def report() -> None:
        refusals = await jobs.report_many(call.tenant, reports)
        answers.update({id: error_response(error, id) for id, error in refusals.items()})
        failed = [id for id in reports if isinstance(requests[id], messages.FailRequest) and id not in refusals]
        try:
            found = await store.jobs.read_states(failed) if failed else {}
        except TickwheelError as error:
            answers.update({id: error_response(error, id) for id in failed})
            return
        for id in failed:
            response = conversions.fail_response(found.get(id), store.clock.now())
            answers[id] = messages.ProcessResponse(fail=response, job_id=id)

    renewals = []
    for id, request in requests.items():
        try:
            if isinstance(request, messages.CompleteRequest):
                reports[id] = conversions.completion_of(request)
            elif isinstance(request, messages.FailRequest):
                reports[id] = conversions.failure_of(request)
            else:
                renewals.append(renew(id, request))
        except InvalidInput as error:
            answers[id] = error_response(error, id)
    await asyncio.gather(report(), *renewals)
    completed = messages.CompleteResponse(success=True)
    return [
        answers[id] if id in answers else messages.ProcessResponse(complete=completed, job_id=id) for id in requests
    ]
