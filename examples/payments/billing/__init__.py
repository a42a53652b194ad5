"""A small Django app. A real project has a settings module, and calls `django.setup()` before importing its models."""

import django
from django.conf import settings

settings.configure(
    INSTALLED_APPS=["billing"],
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
    USE_TZ=True,
    DATABASES={
        "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "billing.sqlite3", "OPTIONS": {"timeout": 60}}
    },
)
django.setup()
