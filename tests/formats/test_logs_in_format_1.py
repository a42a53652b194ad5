from tests.harness.logs import Writer, log_keys, messages


async def test_nothing_is_stored_until_the_switch_since_an_old_service_would_leave_it_behind(old_bench):
    id = await old_bench.submit(queue_name="logging")
    [sent] = [each for each in await old_bench.start() if each.id == id]
    before, writer = await old_bench.store.jobs.read_states([id]), Writer(old_bench, sent)

    await writer.send("early", progress=0.5)
    assert (await log_keys(old_bench), await old_bench.store.jobs.read_states([id])) == (set(), before)

    await old_bench.store.format.switch()
    await writer.send("late")
    note, line = await messages(old_bench, id)
    assert note.startswith("[1 line was dropped") and line == "late"
