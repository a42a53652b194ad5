"""Long lists and searches give whole answers, to callers that follow cursors and to those that do not."""

import pytest
from fastapi import Response

from tests.harness import wait_for
from tests.planner.api.team import FAR_OFF, QUEUE, YEARLY, Team, ok, refused
from tickwheel import Client, InvalidInput
from tickwheel.internal.store.queries.listing import Position
from tickwheel_planner.api import paging

FOLLOWS = {"X-Follows-Cursor": "true"}


def submit_many(team, jobs):
    return [
        each["job_id"] for each in ok(team.post("/jobs/bulk", json={"queue_name": QUEUE, "jobs": jobs}))["succeeded"]
    ]


def follow(team, path, between=lambda rows: None, **params):
    rows = []
    while True:
        reply = team.get(path, params=params, headers=FOLLOWS)
        rows += ok(reply)
        assert (reply.headers["X-Has-More"] == "true") == ("X-Next-Cursor" in reply.headers)
        if "X-Next-Cursor" not in reply.headers:
            return rows
        between(ok(reply))
        params = {**params, "offset": 0, "cursor": reply.headers["X-Next-Cursor"]}


@pytest.fixture(scope="module")
def crowded(cluster):
    """A tenant with five `rare` jobs behind more others than one step of a search reads."""
    with Team(cluster) as team:
        team.rare = sorted(submit_many(team, [{"type": "rare", "scheduled_at": "2098-01-01T00:00:00Z"}] * 5))[::-1]
        for _ in "12":
            submit_many(team, [{"type": "common", "scheduled_at": FAR_OFF}] * 6500)
        yield team


def test_a_caller_that_knows_no_cursors_gets_a_whole_page(crowded):
    pages = [crowded.get("/jobs", params={"job_type": "rare", "limit": 3, "offset": offset}) for offset in (0, 3)]

    assert [job["id"] for page in pages for job in ok(page)] == crowded.rare
    assert [page.headers["X-Has-More"] for page in pages] == ["true", "false"]


def test_a_caller_that_follows_cursors_is_answered_a_step_at_a_time(crowded):
    steps = []
    rows = follow(crowded, "/jobs", steps.append, job_type="rare", offset=1)
    assert ([job["id"] for job in rows], steps) == (crowded.rare[1:], [[]])


def test_the_client_follows_the_cursor_to_any_depth(crowded):
    with Client(crowded.cluster.url, crowded.key) as client:
        assert [job.id for job in client.list_jobs(type="rare", status="scheduled")] == crowded.rare
        assert [job.id for job in client.list_jobs(offset=13_001)] == crowded.rare[1:]
        assert len({job.id for job in client.list_jobs(limit=None)}) == 13_005


def test_jobs_that_come_and_go_make_no_other_be_skipped_or_repeated(team):
    ids = submit_many(team, [{"scheduled_at": FAR_OFF, "key": f"k{n}"} for n in range(60)])

    def meddle(rows):
        for row in rows[-2:]:
            ok(team.delete(f"/jobs/{row['id']}"), 204)
        team.submit(scheduled_at="2100-01-01T00:00:00Z")

    assert [job["id"] for job in follow(team, "/jobs", meddle, status="scheduled", limit=7)] == sorted(ids)[::-1]


def test_running_jobs_are_all_listed_though_their_leases_are_renewed(team):
    ids = [team.submit() for _ in range(6)]
    claimed = [team.claim_one() for _ in ids]

    def renew(_):
        for job in claimed:
            ok(team.report(job, "heartbeat", lease_duration_secs=600))

    assert sorted(job["id"] for job in follow(team, "/jobs", renew, status="processing", limit=2)) == sorted(ids)


def test_schedules_and_queues_are_paged_by_position(team):
    for name in "bcdef":
        ok(team.post("/schedules", json={"name": name, **YEARLY, "queue_name": name}), 201)

    listed = follow(team, "/schedules", lambda rows: ok(team.delete(f"/schedules/{rows[0]['id']}"), 204), limit=2)
    queues = follow(team, "/queues", lambda rows: team.submit(queue_name=f"a{rows[0]['queue_name']}"), limit=2)

    assert sorted(each["name"] for each in listed) == [each["queue_name"] for each in queues] == list("bcdef")


def test_every_held_key_is_listed_once_in_order(new_cluster):
    cluster = new_cluster(shards=1)
    cluster.start(cluster.planner(), cluster.dispatcher())
    keys = [f"k{n:04}" for n in range(1200)]
    with Team(cluster) as team, Client(cluster.url, team.key) as client:
        submit_many(team, [{"key": key} for key in keys])
        wait_for(lambda: team.read("/jobs/stats")["pending"] == len(keys))
        assert [each.key for each in client.list_keys(limit=250)] == keys[:250]


def test_a_cursor_that_this_list_did_not_give_is_refused(crowded):
    cursor = crowded.get("/jobs", params={"limit": 1}).headers["X-Next-Cursor"]
    changed = cursor[:20] + ("A" if cursor[20] != "A" else "B") + cursor[21:]
    for garbled in ("nonsense", "é", cursor[:-4], changed):
        refused(crowded.get("/jobs", params={"cursor": garbled}), 422, "cursor")
    refused(crowded.get("/queues", params={"cursor": cursor}), 422, "cursor")
    refused(crowded.get("/jobs", params={"cursor": cursor, "offset": 1}), 422, "cursor", "offset")


async def numbered(count):
    for number in range(count):
        yield Position(-number, str(number))


async def read_odd(ids):
    return {id: int(id) for id in ids if int(id) % 2}


async def test_rows_that_moved_on_after_the_index_was_read_leave_no_gap():
    page = paging.Page(3, 0, Response())
    assert (await page.fill(numbered(9), read_odd), page.response.headers["X-Has-More"]) == ([1, 3, 5], "true")


async def test_a_search_that_runs_out_of_time_is_an_error(monkeypatch):
    async def nothing_passes(_):
        return []

    monkeypatch.setattr(paging, "_LONGEST_SEARCH_SECONDS", -1)
    with pytest.raises(InvalidInput, match="X-Follows-Cursor"):
        await paging.Page(3, 0, Response()).fill(numbered(1000), read_odd, nothing_passes)


def test_a_retry_or_purge_says_whether_its_limit_left_any(team):
    for _ in "123":
        team.dead_letter()
    replies = [team.post("/jobs/dlq/purge", json={"confirm": True, "limit": limit}) for limit in (2, 1)]
    assert [reply.headers["X-Has-More"] for reply in replies] == ["true", "false"]
