"""Reading a shard's journal from its start."""

from typing import NamedTuple

import orjson

from tickwheel.internal.kafka.journal_topic import Frame, JournalTopic
from tickwheel.internal.store.journal.contents import Contents


class Replay(NamedTuple):
    contents: Contents
    # This counts the frames that Kafka had confirmed and no longer has. Several in a row count as one.
    gaps: int
    # This is when the shard was as `contents` has it.
    as_of_ms: int


def replay(topic: JournalTopic, shard: int, last: Frame) -> Replay:
    """Return the shard as it was at its last whole frame. This blocks."""
    contents, gaps, seen, latest = Contents(), 0, set(), last.start - 1
    since_whole: list[bytes] = []
    as_of_ms = 0
    for frame, lines in topic.frames(shard):
        # An older frame is from a writer that had been replaced, and the newer one has read the same changes.
        if frame.position <= latest:
            continue
        gaps += frame.after >= last.start and frame.after not in seen
        seen.add(latest := frame.position)
        since_whole = [lines] if frame.is_rebuild else [*since_whole, lines]
        if frame.is_whole and not frame.is_rebuild:
            as_of_ms = frame.position
        while frame.is_whole and since_whole:
            for line in since_whole.pop(0).splitlines():
                contents.add(orjson.loads(line))
    return Replay(contents, gaps, as_of_ms)
