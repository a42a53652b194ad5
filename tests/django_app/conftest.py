import json
from importlib import import_module

import django
import pytest
from django.conf import settings
from django.test import override_settings
from psycopg.conninfo import conninfo_to_dict

from tests.django_app.shop import settings as shop_settings
from tests.harness import wait_for
from tests.harness.cluster import TenantCluster
from tickwheel import Client


@pytest.fixture
def tasks():
    """The shop's `tasks` module, with its settings in force in the test's own process."""
    if not settings.configured:
        settings.configure()
        django.setup()
    with override_settings(**{name: getattr(shop_settings, name) for name in ("INSTALLED_APPS", "ROOT_URLCONF")}):
        # This connects the receiver that makes the API forget its backends when the setting changes.
        import_module("tickwheel.django.tasks_api")
        with override_settings(TASKS=shop_settings.TASKS):
            # A task is checked as it is declared, which must not first happen under some test's own settings.
            import_module(shop_settings.ROOT_URLCONF)
            yield import_module("tests.django_app.shop.tasks")


@pytest.fixture(scope="session")
def running_shop(cluster_without_executors, postgres, tmp_path_factory):
    """A tenant whose executor runs the shop. It has one thread, so each `def` job meets the last one's connections."""
    with TenantCluster(cluster_without_executors, tmp_path_factory.mktemp("shop")) as shop:
        shop.database_url, shop.api_key = postgres.new_database(), shop.api.headers["Authorization"].split()[1]
        parts = conninfo_to_dict(shop.database_url)
        shop.database = {name.upper().removeprefix("DB"): value for name, value in parts.items()}
        shop.database["ENGINE"] = "django.db.backends.postgresql"
        env = {"DJANGO_SETTINGS_MODULE": shop_settings.__name__, "SHOP_DATABASE": json.dumps(shop.database)}
        shop.start(shop.executor("--threads", 1, app="tickwheel.django:app", env=env))
        with Client(shop.url, shop.api_key) as shop.client:
            yield shop


@pytest.fixture
def shop(running_shop, monkeypatch):
    monkeypatch.setenv("TICKWHEEL_URL", running_shop.url)
    monkeypatch.setenv("TICKWHEEL_API_KEY", running_shop.api_key)
    return running_shop


@pytest.fixture
def finished():
    def wait(result):
        wait_for(lambda: result.refresh() or result.is_finished)
        return result

    return wait
