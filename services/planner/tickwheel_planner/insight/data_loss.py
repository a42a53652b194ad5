"""The notice of lost data, as the API returns it."""

from tickwheel.internal.model.fields import as_datetime
from tickwheel.internal.store import Store
from tickwheel.replies import DataLossInfo


async def data_loss_info(store: Store) -> DataLossInfo | None:
    notice = await store.data_loss.notice()
    return DataLossInfo(shards=notice.shards, noticed_at=as_datetime(notice.noticed_ms)) if notice else None
