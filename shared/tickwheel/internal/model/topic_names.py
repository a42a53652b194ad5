"""The names of Tickwheel's topics."""

import re
from functools import lru_cache

from tickwheel.errors import InvalidInput

_LONGEST_TOPIC = 249
# An underscore stands for itself unless it would read as an escape. Dots are escaped because Kafka
# refuses two topics that differ only by dot and underscore.
_NEEDS_ESCAPE = re.compile(rb"[^A-Za-z0-9_-]|_(?=[0-9A-F]{2})")


@lru_cache(maxsize=4096)
def jobs_topic(namespace: str, queue_id: str) -> str:
    """Return a queue's topic, which is also the name of its consumer group."""
    tenant, _, queue_name = queue_id.partition("/")
    escaped = _NEEDS_ESCAPE.sub(lambda match: b"_%02X" % match[0][0], queue_name.encode()).decode()
    topic = f"{namespace}.jobs.{tenant}.{escaped}"
    if len(topic) > _LONGEST_TOPIC:
        raise InvalidInput(
            f"queue_name: too long for a Kafka topic ({len(topic)} characters once escaped, of {_LONGEST_TOPIC}); "
            "use fewer characters outside A-Z, a-z, 0-9, '-' and '_'"
        )
    return topic


def checkpoints_topic(namespace: str) -> str:
    return f"{namespace}.checkpoints"


def journal_topic(namespace: str) -> str:
    return f"{namespace}.journal"


def events_topic(namespace: str) -> str:
    return f"{namespace}.events"


def live_topic(namespace: str) -> str:
    return f"{namespace}.live"


def intake_topic(namespace: str) -> str:
    return f"{namespace}.intake"


def rejected_topic(namespace: str) -> str:
    return f"{namespace}.intake.rejected"


def dead_topic(namespace: str) -> str:
    return f"{namespace}.dead"
