"""The tables."""

from django.db import models


class Account(models.Model):  # type: ignore[misc]
    monthly_cents = models.IntegerField()


class Payment(models.Model):  # type: ignore[misc]
    account = models.ForeignKey(Account, on_delete=models.CASCADE)
    due = models.DateTimeField()
    charge_id = models.IntegerField()


class Charge(models.Model):  # type: ignore[misc]
    """The gateway's own record of money taken."""

    reference = models.CharField(max_length=255)
    cents = models.IntegerField()
