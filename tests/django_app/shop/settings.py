import json
import os

import django

_PATH = "tests.django_app.shop.tasks"
_QUICK_RETRY = {"max_retries": 2, "backoff": {"kind": "fixed", "delay_seconds": 0}}
_DATABASE = json.loads(os.environ.get("SHOP_DATABASE", "{}"))

INSTALLED_APPS = [*(["django_tasks"] if django.VERSION < (6,) else []), "tickwheel.django", "tests.django_app.shop"]
ROOT_URLCONF = "tests.django_app.shop.urls"
DEBUG = True
DATABASES = {
    "default": {**_DATABASE},
    "kept": {**_DATABASE, "CONN_MAX_AGE": None},
    "checked": {**_DATABASE, "CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True},
}
TASKS = {
    "default": {
        "BACKEND": "tickwheel.django.TickwheelBackend",
        "QUEUES": ["default", "mail", "ranked"],
        "OPTIONS": {
            "job_fields": {"tags": ["shop"]},
            "job_fields_by_task": {
                f"{_PATH}.flaky": _QUICK_RETRY,
                f"{_PATH}.flaky_async": _QUICK_RETRY,
                f"{_PATH}.flaky_process": _QUICK_RETRY | {"process": True},
                f"{_PATH}.crash": {"process": True},
                f"{_PATH}.outstay": {"timeout_seconds": 0.05},
            },
        },
    },
    "patient": {"BACKEND": "tickwheel.django.TickwheelBackend", "OPTIONS": {"job_fields": {"max_retries": 7}}},
    "dummy": {"BACKEND": f"{'django_tasks' if django.VERSION < (6,) else 'django.tasks'}.backends.dummy.DummyBackend"},
}
