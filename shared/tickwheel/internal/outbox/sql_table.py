"""The outbox's table in SQLAlchemy. `tickwheel.django.models` describes the same one."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sql

from tickwheel.errors import Unavailable
from tickwheel.internal.outbox.database_url import describe
from tickwheel.internal.outbox.rows import INDEX, TABLE, Row

log = logging.getLogger("tickwheel.relay")

table = sql.Table(
    TABLE,
    sql.MetaData(),
    sql.Column("id", sql.BigInteger().with_variant(sql.Integer, "sqlite"), sql.Identity(), primary_key=True),
    sql.Column("created_at", sql.DateTime(timezone=True), nullable=False, default=sql.func.now()),
    sql.Column("job", sql.Text, nullable=False),
    sql.Column("ordered_key", sql.String(255)),
    sql.Column("accepted", sql.Boolean, nullable=False, default=False),
    sql.Column("error", sql.Text),
    sql.Column("retry_at", sql.BigInteger),
    sql.Index(INDEX, "ordered_key", "retry_at"),
    # SQLite would otherwise reuse ids, and a slow relay would delete a new row in place of one that has gone.
    sqlite_autoincrement=True,
)


class SqlRows:
    """See `Rows`. The table is made if it is missing."""

    def __init__(self, engine: sql.Engine) -> None:
        self._engine = engine
        self._has_table = False

    def next_rows(self, limit: int, retry_by: int) -> list[Row]:
        row, earlier = table.c, table.alias("earlier").c
        is_behind = sql.exists().where(
            earlier.ordered_key == row.ordered_key, earlier.retry_at > retry_by, earlier.id < row.id
        )
        query = sql.select(row.id, row.job, row.accepted, row.error)
        query = query.where(row.error.is_(None) | (row.retry_at <= retry_by), ~is_behind)
        with self._transaction() as connection:
            return [Row(*found) for found in connection.execute(query.order_by(row.id).limit(limit))]

    def accept(self, ids: Sequence[int]) -> None:
        with self._transaction() as connection:
            connection.execute(
                table.update().where(table.c.id.in_(ids)).values(accepted=True, error=None, retry_at=None)
            )

    def refuse(self, ids: Sequence[int], error: str, retry_at: int | None) -> None:
        update = table.update().where(table.c.id.in_(ids), ~table.c.accepted)
        with self._transaction() as connection:
            connection.execute(update.values(error=error, retry_at=retry_at))

    def delete(self, ids: Sequence[int]) -> None:
        with self._transaction() as connection:
            connection.execute(table.delete().where(table.c.id.in_(ids)))

    def count_refused(self) -> int:
        with self._transaction() as connection:
            return connection.execute(sql.select(sql.func.count(table.c.error))).scalar_one()

    @contextmanager
    def _transaction(self) -> Iterator[sql.Connection]:
        try:
            if not self._has_table:
                self._make_table()
                self._has_table = True
            with self._engine.begin() as connection:
                yield connection
        except sql.exc.DBAPIError as error:
            # The database that comes back may be a new one.
            self._has_table = False
            raise Unavailable(f"the database failed: {' '.join(str(error.orig).split())}", code="DATABASE") from None

    def _make_table(self) -> None:
        try:
            if not sql.inspect(self._engine).has_table(TABLE):
                table.create(self._engine)
                # A mistyped URL would otherwise look like an empty outbox.
                log.warning("%s had no table %s, so it has been made", describe(self._engine), TABLE)
        except sql.exc.DBAPIError:
            # Another relay, or a migration, may have made it since the check.
            if not sql.inspect(self._engine).has_table(TABLE):
                raise
