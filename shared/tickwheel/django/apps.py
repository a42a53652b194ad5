"""The Django app, which holds the outbox's table and its relay command."""

from django.apps import AppConfig


class TickwheelConfig(AppConfig):
    name = "tickwheel.django"
    label = "tickwheel"
    verbose_name = "Tickwheel"
