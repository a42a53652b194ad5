"""The relay's use of the outbox's table, through Django's own connection."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from django.db import Error, connections
from django.db.models import Exists, OuterRef, Q

from tickwheel.django.models import OutboxRow
from tickwheel.errors import Unavailable
from tickwheel.internal.outbox.rows import Row


class DjangoRows:
    """See `Rows`."""

    def __init__(self, using: str) -> None:
        self._using = using

    def next_rows(self, limit: int, retry_by: int) -> list[Row]:
        with self._table() as rows:
            earlier = rows.filter(ordered_key=OuterRef("ordered_key"), retry_at__gt=retry_by, id__lt=OuterRef("id"))
            found = rows.filter(Q(error=None) | Q(retry_at__lte=retry_by), ~Exists(earlier))
            return [Row(*each) for each in found.order_by("id").values_list(*Row._fields)[:limit]]

    def accept(self, ids: Sequence[int]) -> None:
        with self._table() as rows:
            rows.filter(id__in=ids).update(accepted=True, error=None, retry_at=None)

    def refuse(self, ids: Sequence[int], error: str, retry_at: int | None) -> None:
        with self._table() as rows:
            rows.filter(id__in=ids, accepted=False).update(error=error, retry_at=retry_at)

    def delete(self, ids: Sequence[int]) -> None:
        with self._table() as rows:
            rows.filter(id__in=ids).delete()

    def count_refused(self) -> int:
        with self._table() as rows:
            return int(rows.exclude(error=None).count())

    @contextmanager
    def _table(self) -> Iterator[Any]:
        try:
            yield OutboxRow.objects.using(self._using)
        except Error as error:
            # Django makes a new connection only after the broken one has been closed.
            with suppress(Error):
                connections[self._using].close()
            raise Unavailable(f"the database failed: {' '.join(str(error).split())}", code="DATABASE") from None
