"""The tables. A month is written as 2027-01."""

from django.db import models


class Account(models.Model):
    email = models.EmailField(unique=True)
    monthly_cents = models.IntegerField()
    first_month = models.CharField(max_length=7)


class Payment(models.Model):
    account = models.ForeignKey(Account, on_delete=models.CASCADE)
    month = models.CharField(max_length=7)
    charge_id = models.IntegerField()
    has_receipt = models.BooleanField(default=False)

    class Meta:
        constraints = (models.UniqueConstraint(fields=["account", "month"], name="one_payment_a_month"),)


class Charge(models.Model):
    """The gateway's own record of money taken."""

    reference = models.CharField(max_length=255)
    cents = models.IntegerField()
