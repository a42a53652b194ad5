"""Finding the settings of a service or command."""

import os
from collections.abc import Mapping

from tickwheel.internal.model.settings import Settings
from tickwheel.internal.runtime.discovery import running_up


def load_settings(environ: Mapping[str, str] = os.environ) -> Settings:
    """Read the environment. With no Redis named there, use the servers of a running `tickwheel up`."""
    given = {name: value for name, value in environ.items() if value.strip()}
    if "TICKWHEEL_REDIS_URL" in given or not (up := running_up()):
        return Settings.from_env(given)
    found = {
        "TICKWHEEL_REDIS_URL": up.redis_url,
        "TICKWHEEL_KAFKA_BOOTSTRAP": up.kafka_bootstrap,
        "TICKWHEEL_NAMESPACE": up.namespace,
        "TICKWHEEL_SHARDS": str(up.shards),
    }
    return Settings.from_env(found | given)
