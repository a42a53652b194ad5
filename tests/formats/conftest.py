import pytest

from tests.formats import scene
from tests.formats.dumps import Dump


@pytest.fixture
async def old_bench(new_bench, clock):
    """A store that has opened the dump of format 1, and has not switched it."""
    loader = await new_bench(**scene.SETTINGS)
    await Dump(1).load_redis(loader.store)
    clock.ms = scene.SCENE_MS
    return await new_bench(**scene.SETTINGS, namespace=loader.store.settings.namespace)
