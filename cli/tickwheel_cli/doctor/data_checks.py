"""Checks of the stored data as a whole: its format, and whether Redis has lost any."""

from tickwheel.internal.model.fields import format_utc
from tickwheel.internal.model.settings import Settings
from tickwheel.internal.store import Store
from tickwheel_cli.doctor.findings import Finding, listed
from tickwheel_cli.output import counted


async def check_switch(store: Store) -> Finding:
    version, old = await store.format.status()
    if version > 1:
        return Finding("format", "ok", f"every shard that answers is in format {version}")
    if old:
        remedy = "Upgrade or stop them. Until then, features that need format 2 are refused."
        return Finding("format", "warning", f"the switch to format 2 waits for {listed(old)}", remedy)
    remedy = "Wait: it switches within seconds while any service of this release runs."
    return Finding("format", "warning", "the data is still in format 1, and no old service holds it back", remedy)


async def check_data_loss(store: Store) -> Finding:
    if (notice := await store.data_loss.notice()) is None:
        return Finding("data loss", "ok", "no service has found an acknowledged write missing")
    found = (
        f"Redis has lost acknowledged writes on {counted(len(notice.shards), 'shard')} "
        f"({listed([str(shard) for shard in notice.shards])}), noticed at {format_utc(notice.noticed_ms)}"
    )
    remedy = "Follow docs/runbook.md#redis-has-lost-data, and then run `tickwheel doctor --clear-data-loss`."
    return Finding("data loss", "danger", found, remedy)


async def clear_data_loss_notice(settings: Settings) -> None:
    store = Store(settings)
    try:
        await store.data_loss.clear("doctor")
    finally:
        await store.close()
