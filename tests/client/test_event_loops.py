"""One `AsyncClient` or `KafkaPublisher`, used from many event loops."""

import subprocess
import sys

import pytest

from tests.harness import wait_for

# In a process of its own, so that every warning and every open socket is the sender's.
START = """
import asyncio, gc, logging, sys, threading, psutil, tickwheel
from concurrent.futures import ThreadPoolExecutor
make, name = getattr(tickwheel, sys.argv[1]), sys.argv[2]
logging.getLogger("tickwheel.client").disabled = True  # it warns that nothing serves the queue
sender = make()
async def submit():
    await sender.submit(name, queue_name=name, delay=3600)
def sockets():
    return psutil.Process().net_connections("tcp")
"""
PROGRAMS = {
    "one after another": """
for _ in range(4):
    asyncio.run(submit())
    assert not sockets()
asyncio.run(sender.close())
""",
    "in threads": """
together = threading.Barrier(4)
async def submit_together():
    together.wait()
    await submit()
with ThreadPoolExecutor(4) as pool:
    list(pool.map(lambda _: asyncio.run(submit_together()), range(4)))
""",
    "closed from another loop": """
loop = asyncio.new_event_loop()
thread = threading.Thread(target=loop.run_forever, daemon=True)
thread.start()
for _ in range(4):
    asyncio.run_coroutine_threadsafe(submit(), loop).result()
asyncio.run(sender.close())
assert not sockets()
loop.call_soon_threadsafe(loop.stop)
thread.join()
loop.close()
""",
    "closed while its loop rests": """
with asyncio.Runner() as runner:
    for _ in range(4):
        runner.run(submit())
    asyncio.run(sender.close())
""",
    "never closed": """
async def submit_and_forget():
    await make().submit(name, queue_name=name, delay=3600)
for _ in range(4):
    asyncio.run(submit_and_forget())
""",
}


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("sender", ["AsyncClient", "KafkaPublisher"])
def test_it_works_and_leaves_nothing_open(cluster, client, name, sender, program):
    source = f"{START}{PROGRAMS[program]}\ngc.collect()\nassert not sockets()"
    command = [sys.executable, "-W", "always::ResourceWarning", "-c", source, sender, name]

    run = subprocess.run(command, env=cluster.env, capture_output=True, text=True, timeout=60, check=False)

    assert (run.returncode, run.stderr) == (0, "")
    wait_for(lambda: len(client.list_jobs(queue_name=name)) == 4)


def test_loops_that_are_closed_without_a_shutdown_leave_their_sockets_to_the_collector(cluster, name):
    program = """
for _ in range(4):
    loop = asyncio.new_event_loop()
    loop.run_until_complete(submit())
    loop.close()
asyncio.run(sender.close())
gc.collect()
assert not sockets()
"""
    subprocess.run([sys.executable, "-c", START + program, "AsyncClient", name], env=cluster.env, check=True)
