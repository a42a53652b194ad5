"""What a shard's journal comes to: the latest entry under each name, put together again as a backup's records."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tickwheel.internal.store.backup.conversions import TABLES
from tickwheel.internal.store.backup.records import Record, Run
from tickwheel.internal.store.journal.entries import Entry

# The kinds are loaded in this order. The field of each that names it is "name" unless it is given here.
_KINDS = (*TABLES, "intake_mark", "moved_dead_letters", "workflow", "schedule", "job", "idempotency_key", "request")
_NAMED_BY = {"job": "id", "schedule": "id", "workflow": "id", "idempotency_key": "digest", "intake_mark": "partition"}


def name_of(entry: Any) -> str:
    name: str = entry.get(_NAMED_BY.get(entry["kind"], "name"), "")
    return name


class Contents:
    def __init__(self) -> None:
        # Something that is gone has None.
        self._latest: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        self._runs: defaultdict[str, dict[tuple[int, str | None], Run]] = defaultdict(dict)

    def add(self, entry: Entry) -> None:
        kind = entry["kind"]
        if kind == "gone":
            self._latest[entry["of"]].update(dict.fromkeys(entry["names"]))
        elif kind == "jobs":
            like = entry["like"]
            self._latest["job"].update(
                (id, like | {"id": id, "scheduled_ms": scheduled_ms, "due_ms": due_ms, "job": body})
                for id, scheduled_ms, due_ms, body in entry["jobs"]
            )
        elif kind != "runs":
            self._latest[kind][name_of(entry)] = entry
        for run in entry.get("runs") or entry.get("history", ()):
            self._runs[entry["id"]][run["scheduled_ms"], run["job_id"]] = run
        for place, member in enumerate(entry.get("members", ())):
            self._latest["member"][f"{entry['id']}:{place}"] = {"member": member}

    def mentions(self, record: Record) -> bool:
        return name_of(record) in self._latest[record["kind"]]

    def job_ids(self) -> list[str]:
        return [id for id, entry in self._latest["job"].items() if entry]

    def records(self) -> list[Record]:
        return [record for kind in _KINDS for record in self._of_kind(kind)]

    def _of_kind(self, kind: str) -> Iterator[Any]:
        entries = filter(None, self._latest[kind].values())
        if kind == "workflow":
            return filter(None, map(self._with_members, entries))
        if kind == "schedule":
            # Of two with one name, the first to be loaded is kept.
            return map(self._with_history, sorted(entries, key=lambda entry: -entry["created_ms"]))
        return entries

    def _with_history(self, schedule: Entry) -> Entry:
        runs = (
            run
            for run in self._runs[schedule["id"]].values()
            if run["scheduled_ms"] > schedule["trimmed_ms"] and not self._latest["job"].get(run["job_id"] or "")
        )
        return schedule | {"history": list(runs)}

    def _with_members(self, workflow: Entry) -> Entry | None:
        """Return None if some are missing, as they can be from a journal that is not complete."""
        if workflow["members"]:
            return workflow
        entries = [self._latest["member"].get(f"{workflow['id']}:{place}") for place in range(len(workflow["endings"]))]
        members = [
            each["member"] | {"ending": end} for each, end in zip(entries, workflow["endings"], strict=True) if each
        ]
        return workflow | {"members": members} if len(members) == len(entries) else None
