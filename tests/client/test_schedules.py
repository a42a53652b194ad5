from datetime import UTC, datetime

import pytest

from tickwheel import BulkError, Conflict, InvalidInput, NotFound

YEARLY = "0 0 1 1 *"


def test_put_schedule_creates_or_replaces_and_create_schedule_does_not_replace(client, name):
    id = client.put_schedule(name, type="noop", cron_expression=YEARLY, description="first")
    client.pause_schedule(id)

    assert client.put_schedule(name, type="noop", every_seconds=86_400) == id
    stored = client.get_schedule(name)
    assert (stored.every_seconds, stored.description, stored.is_active) == (86_400, None, False)
    assert name in [each.name for each in client.list_schedules(is_active=False, limit=None)]
    with pytest.raises(Conflict):
        client.create_schedule(name, cron_expression=YEARLY)
    with pytest.raises(InvalidInput, match="cron_expression"):
        client.put_schedule(name, cron_expression="61 * * * *")


def test_put_schedules_stores_the_good_ones(client, name):
    with pytest.raises(BulkError, match="1 of 2 schedules") as caught:
        client.put_schedules([{"name": f"{name}-bad"}, {"name": name, "cron_expression": YEARLY}])
    assert caught.value.ids == [None, client.get_schedule(name).id]


@pytest.mark.parametrize("awkward", ["a/b", "a?b=c#d", "100% %2F", "../history", "\N{SNOWMAN} +&"])
def test_any_name_can_be_used_in_a_path(client, name, awkward):
    awkward = f"{name}{awkward}"
    client.put_schedule(awkward, type="noop", cron_expression=YEARLY)

    assert client.edit_schedule(awkward, timezone="Asia/Tokyo").name == awkward
    assert client.schedule_history(awkward) == []
    client.delete_schedule(awkward)
    with pytest.raises(NotFound):
        client.get_schedule(awkward)


@pytest.mark.parametrize("queue", ["..", "reports/stats"])
def test_a_queue_name_is_never_read_as_part_of_the_route(client, queue):
    assert client.configure_queue(queue, rate_limit=5).queue_name == queue
    assert client.get_queue(queue).rate_limit == 5


def test_preview(client):
    after = datetime(2027, 1, 4, tzinfo=UTC)
    preview = client.preview_schedule(cron_expression="0 9 * * *", timezone="Asia/Tokyo", after=after, count=2)
    assert preview.next == ["2027-01-05T00:00:00Z", "2027-01-06T00:00:00Z"]
