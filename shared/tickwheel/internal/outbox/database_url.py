"""Opening a database by its URL, as people write one. No message here quotes the URL, since it may hold a password."""

import re
from importlib.util import find_spec
from pathlib import Path

import sqlalchemy as sql

from tickwheel.errors import SetupError

_EXAMPLES = "postgresql://user:password@host/name or sqlite:///app.db"
# With these, libpq gives up on a server that has vanished without closing its connections.
_POSTGRESQL_TIMEOUTS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}


def open_database(text: str) -> sql.Engine:
    """Return an engine, which has not connected yet."""
    url = _with_blocking_driver(_parse(text.strip()))
    if url.drivername in ("postgresql+psycopg", "postgresql+psycopg2"):
        url = url.set(query={**_POSTGRESQL_TIMEOUTS, **url.query})
    if url.get_backend_name() == "sqlite" and url.database in (None, "", ":memory:"):
        raise SetupError("the relay cannot see another process's database in memory; name a file, as sqlite:///app.db")
    try:
        return sql.create_engine(url)
    except ImportError as error:
        raise SetupError(f"the driver for {url.drivername} is not installed: {error}") from None
    except (sql.exc.ArgumentError, ValueError):
        raise SetupError(f"SQLAlchemy cannot open this {url.drivername} URL; write it like {_EXAMPLES}") from None


def describe(engine: sql.Engine) -> str:
    """Name a database for the log. The query is left out too, because a password may be given there."""
    url = engine.url
    if url.get_backend_name() == "sqlite":
        return str(Path(url.database or "").absolute())
    return sql.URL.create(url.drivername, url.username, None, url.host, url.port, url.database).render_as_string()


def _parse(text: str) -> sql.URL:
    # The rest of such a password would be taken for the host, which the driver's errors name.
    if re.match(r"[^:]+://[^:/]*:[^@]*@.*@", text):
        raise SetupError("the database URL has a second @; in a password, write it as %40")
    try:
        return sql.make_url(text)
    except (sql.exc.ArgumentError, ValueError):
        raise SetupError(f"the database URL must look like {_EXAMPLES}") from None


def _with_blocking_driver(url: sql.URL) -> sql.URL:
    """An async app's own URL works too, although the relay blocks."""
    if url.drivername == "sqlite+aiosqlite":
        return url.set(drivername="sqlite")
    if url.drivername not in ("postgres", "postgresql", "postgresql+asyncpg", "postgresql+psycopg_async"):
        return url
    if not (driver := next(filter(find_spec, ("psycopg", "psycopg2")), None)):
        raise SetupError("PostgreSQL needs a driver: pip install 'psycopg[binary]'")
    # What libpq calls `sslmode`, asyncpg calls `ssl`.
    query = {"sslmode" if name == "ssl" else name: value for name, value in url.query.items()}
    return url.set(drivername=f"postgresql+{driver}", query=query)
