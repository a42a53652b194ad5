"""The terms under which lua_lib/search_index.lua lists a job, and the copy of its tags that its state carries."""

import hashlib
from typing import Any, Literal

import orjson

from tickwheel.internal.model.tags import tag_texts
from tickwheel.internal.store.jobs.state import PackedTags

# Every transition reads and writes a job's state, so only so much of its tags is kept there.
_MOST_TERMS = 64
_MOST_BYTES = 2048
# A job with more than that has this term, and every search by tag reads the job's body to judge it.
CUT_SHORT = "cutshort"


def term(kind: Literal["tag", "key", "schedule"], text: str) -> str:
    """Two texts may share a term, so whatever it finds must be checked."""
    return hashlib.sha1(f"{kind}\t{text}".encode(errors="replace"), usedforsecurity=False).hexdigest()[:8]


def pack_tags(tags: Any) -> PackedTags | None:
    """`tags` must be made of JSON's own types."""
    if not tags:
        return None
    encoded, texts = orjson.dumps(tags), tag_texts(tags)
    if len(encoded) > _MOST_BYTES:
        return PackedTags(CUT_SHORT, orjson.dumps(_those_that_fit(tags)).decode())
    terms = CUT_SHORT if len(texts) > _MOST_TERMS else "".join(sorted(term("tag", text) for text in texts))
    return PackedTags(terms, encoded.decode())


def _those_that_fit(tags: dict[str, Any] | list[Any]) -> Any:
    kept, room = [], _MOST_BYTES
    for entry in tags.items() if isinstance(tags, dict) else tags:
        if (size := len(orjson.dumps(entry)) + 1) <= room:
            kept.append(entry)
            room -= size
    return dict(kept) if isinstance(tags, dict) else kept
