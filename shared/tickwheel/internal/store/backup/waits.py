"""Converting between a job's hash of waits and a backup's record of it."""

from collections.abc import Callable
from typing import Any

import msgpack
import orjson

from tickwheel.internal.store.backup.records import Waits

# This gives the id that a job or a workflow has after the restore.
NewId = Callable[[str], str]


def waits_record(flat: list[bytes]) -> Waits:
    fields = dict(zip(map(bytes.decode, flat[::2]), flat[1::2], strict=True))

    def of_kind(kind: str) -> dict[str, bytes]:
        return {name.removeprefix(f"{kind}:"): value for name, value in fields.items() if name.startswith(f"{kind}:")}

    own = msgpack.unpackb(fields["dependencies"]) if "dependencies" in fields else {"ids": [], "statuses": []}
    return {
        "sleeps": {name: int(value) for name, value in of_kind("sleep").items()},
        "signal_waits": {name: int(value) for name, value in of_kind("signal").items()},
        "children": {name: value.decode() for name, value in of_kind("children").items()},
        "signals": {name: orjson.Fragment(value) for name, value in of_kind("sent").items() if value},
        "signals_read": [name for name, value in of_kind("sent").items() if not value],
        "awaited": msgpack.unpackb(fields["awaited"]) if "awaited" in fields else [],
        "dependency_mode": own.get("mode", "all"),
        "dependencies": [
            {"id": id, "has_completed": status == "c", "result": orjson.Fragment(fields.get(f"result:{id}", b"null"))}
            for id, status in zip(own["ids"], own["statuses"], strict=True)
        ],
    }


def waits_arguments(saved: Waits, new_id: NewId) -> list[Any]:
    """Return the hash, flat."""
    signals = {name: orjson.dumps(value) for name, value in saved["signals"].items()}
    signals |= dict.fromkeys(saved["signals_read"], b"")
    fields: dict[str, Any] = {
        **{f"sleep:{name}": at_ms for name, at_ms in saved["sleeps"].items()},
        **{f"signal:{name}": at_ms for name, at_ms in saved["signal_waits"].items()},
        **{f"children:{name}": new_id(id) for name, id in saved["children"].items()},
    }
    fields |= {"count": len(fields), "signals": len(signals), "signal_bytes": sum(map(len, signals.values()))}
    fields |= {f"sent:{name}": value for name, value in signals.items()} | {"awaited": msgpack.packb(saved["awaited"])}
    if dependencies := saved["dependencies"]:
        ids = [new_id(each["id"]) for each in dependencies]
        statuses = ["c" if each["has_completed"] else "?" for each in dependencies]
        fields["dependencies"] = msgpack.packb({"mode": saved["dependency_mode"], "ids": ids, "statuses": statuses})
        for id, each in zip(ids, dependencies, strict=True):
            fields[f"result:{id}"] = orjson.dumps(each["result"])
    return [part for field in fields.items() for part in field]
