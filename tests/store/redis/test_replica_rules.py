"""When `auto` goes on without a replica, and when it must not."""

import random

import pytest

from tickwheel.errors import SetupError
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store.redis.replicas import RESYNC_SECONDS, UNMARKED_SECONDS, Opinion, Replicas
from tickwheel.internal.store.redis.sentinels import View, judge

NEVER = {"connected_slaves": 0, "repl_backlog_active": 0}
GONE = {"connected_slaves": 0, "repl_backlog_active": 1}
SYNCING = {"connected_slaves": 1, "slave0": {"state": "wait_bgsave", "offset": 0}}
SILENT = {"connected_slaves": 1, "slave0": {"state": "online", "offset": 99, "lag": 9}}
UNMARKED, MARKED, DEPOSED = Opinion(True, True, True), Opinion(True, True, False), Opinion(False, True, False)


def states(info, opinion, *times, was_live=True):
    replicas = Replicas()
    if was_live:
        replicas.note_live()
    return [replicas.note_lacking(info, opinion, now) or replicas.state for now in times]


@pytest.mark.parametrize("was_live", [True, False])
@pytest.mark.parametrize("info", [GONE, SILENT, SYNCING])
def test_behind_a_plain_address_the_wait_ends_after_five_seconds(info, was_live):
    assert states(info, None, 0, 4.9, 5, was_live=was_live) == ["awaited", "awaited", "missing"]


@pytest.mark.parametrize("info", [GONE, SILENT])
def test_elsewhere_only_a_mark_ends_it_and_only_for_the_named_primary(info):
    assert states(info, UNMARKED, 0, 3600) == states(info, DEPOSED, 0, 3600) == ["awaited", "awaited"]
    assert states(info, MARKED, 0) == ["missing"]


def test_a_replica_that_only_the_sentinels_know_of_is_awaited():
    assert states(NEVER, UNMARKED, 0, was_live=False) == ["awaited"]
    assert states(NEVER, Opinion(True), 0, was_live=False) == states(NEVER, None, 0, was_live=False) == ["none"]


@pytest.mark.parametrize(("was_live", "seconds"), [(True, RESYNC_SECONDS), (False, UNMARKED_SECONDS)])
def test_a_long_sync_stops_writes_only_for_a_while(was_live, seconds):
    assert states(SYNCING, UNMARKED, 0, seconds - 0.1, seconds, was_live=was_live) == ["awaited", "awaited", "missing"]


@pytest.mark.parametrize("before", [NEVER, GONE])
def test_a_replica_that_joins_or_returns_stops_nothing(before):
    replicas = Replicas()
    replicas.note_lacking(before, Opinion(True), 0)
    replicas.note_lacking(SYNCING, UNMARKED, 1)
    assert replicas.state == "missing"


def test_whatever_came_before_a_deposed_primary_never_goes_on_alone():
    chance, replicas = random.Random(1), Replicas()
    for now in range(0, 50_000, 10):
        opinion = chance.choice([UNMARKED, MARKED, DEPOSED])
        chance.choice([replicas.note_live, replicas.note_other_server, list, list])()
        replicas.note_lacking(chance.choice([GONE, SYNCING, SILENT]), opinion, now)
        assert opinion.is_primary or replicas.state == "awaited"


def view(address="a:1", epoch=0, flags="master", silence_ms=0, **replica):
    primary = {"flags": flags, "config-epoch": str(epoch), "down-after-milliseconds": "30000"}
    usual = {"flags": "slave", "runid": "r", "role-reported": "slave", "master-link-down-time": "0"}
    return View(address, primary, [usual | replica], [{"flags": "sentinel", "last-ping-sent": str(silence_ms)}] * 2)


def test_a_sentinel_that_is_cut_off_with_the_primary_is_not_believed():
    cut_off = view(silence_ms=29_000, runid="")
    assert not judge([cut_off])[1].is_primary
    assert judge([cut_off, view(), view()]) == ("a:1", UNMARKED)
    assert not judge([cut_off, view(flags="s_down,master"), view(flags="s_down,master")])[1].is_primary
    assert judge([cut_off, view("b:1", epoch=1, runid="")]) == ("b:1", MARKED)


def test_the_setting():
    def read(text):
        return Settings.from_env({"TICKWHEEL_REDIS_WAIT_REPLICAS": text}).redis_wait_replicas

    assert [read(text) for text in ("", "auto", "0", "2")] == ["auto", "auto", 0, 2]
    with pytest.raises(SetupError, match="`auto` or a whole number"):
        read("yes")
