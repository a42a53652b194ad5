"""Loading a Django project, so that all its tasks and handlers have been declared."""

from importlib import import_module

import django
from django.apps import apps
from django.conf import settings
from django.utils.module_loading import autodiscover_modules


def import_project() -> None:
    """Set Django up, and import each installed app's `tasks` module and all that the URLs import."""
    if not apps.ready:
        django.setup()
    autodiscover_modules("tasks")
    if urls := getattr(settings, "ROOT_URLCONF", None):
        import_module(urls)
