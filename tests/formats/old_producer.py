"""Run under the last release: submits with its client and its publisher until a file named `stop` appears.

It prints the payload of each job that was acknowledged.
"""

import asyncio
import itertools
from pathlib import Path

import tickwheel


async def produce(client):
    async with tickwheel.KafkaPublisher() as publisher:
        for number in itertools.count():
            client.submit("echo", f"plain {number}")
            client.submit("echo", f"keyed {number}", key=f"key-{number % 5}", overlap="ordered")
            await publisher.submit("echo", f"published {number}")
            print(f"plain {number}", f"keyed {number}", f"published {number}", sep="\n", flush=True)
            if Path("stop").exists():
                break
            await asyncio.sleep(0.05)
    assert client.cluster().services and client.job_stats().total


assert not Path(tickwheel.__file__).with_name("internal").exists(), "this is not the last release"
with tickwheel.Client() as client:
    asyncio.run(produce(client))
