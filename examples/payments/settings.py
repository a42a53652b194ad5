"""The project's settings."""

from pathlib import Path

# On Django 6 you can leave out django_tasks, and import `task` from django.tasks.
INSTALLED_APPS = ["django_tasks", "tickwheel.django", "billing"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "Europe/Berlin"

DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": Path(__file__).parent / "billing.sqlite3",
        # With these, SQLite's writers wait for each other rather than fail.
        "OPTIONS": {"timeout": 60, "transaction_mode": "IMMEDIATE"},
    }
}

TASKS = {
    "default": {
        "BACKEND": "tickwheel.django.TickwheelBackend",
        "QUEUES": ["default", "mail"],
        "OPTIONS": {
            "job_fields_by_task": {"billing.tasks.send_receipt": {"max_retries": 5, "backoff": {"delay_seconds": 0.5}}}
        },
    }
}
