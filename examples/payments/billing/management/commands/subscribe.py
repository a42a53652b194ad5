"""`manage.py subscribe`."""

from argparse import ArgumentParser
from datetime import date
from typing import Any

from django.core.management.base import BaseCommand
from django.utils import timezone

from billing.models import Account
from billing.subscriptions import subscribe


def month(text: str) -> date:
    return date.fromisoformat(f"{text}-01")


class Command(BaseCommand):
    help = "Sign up some customers."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--count", type=int, default=20)
        parser.add_argument("--month", type=month, default=timezone.localdate(), help="Their first, as 2025-01.")

    def handle(self, *args: Any, **options: Any) -> None:
        first = Account.objects.count() + 1
        for number in range(first, first + options["count"]):
            subscribe(f"customer-{number}@example.com", f"{options['month']:%Y-%m}")
