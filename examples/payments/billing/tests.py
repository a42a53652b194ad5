"""Unit tests, which need no servers: `python manage.py test`."""

from unittest.mock import patch

from django.test import TestCase

from billing.models import Account, Charge, Payment
from billing.tasks import Due, Month, bill_month, collect
from tickwheel.django import app
from tickwheel.testing import FakeClient, LocalJob


class BillingTests(TestCase):
    def setUp(self) -> None:
        self.enterContext(patch("billing.providers._fail_sometimes"))
        self.account = Account.objects.create(email="a@example.com", monthly_cents=990, first_month="2027-01")
        self.due = Due(account_id=self.account.id, month="2027-02")

    def test_a_month_is_billed_once_to_those_who_subscribed_before_it(self) -> None:
        Account.objects.create(email="new@example.com", monthly_cents=990, first_month="2027-02")
        client = FakeClient()
        job = LocalJob(app, bill_month, Month(month="2027-02"), state=client)

        job.run()
        job.run()

        [submitted] = client.submitted
        self.assertEqual((submitted.type, submitted.queue_name), ("collect", "payments"))
        self.assertEqual(Due(**submitted.payload), self.due)
        self.assertEqual(job.logs[-1].message, "billed 1 accounts for 2027-02")

    def test_a_retry_does_not_charge_again(self) -> None:
        job = LocalJob(app, collect, self.due, state=FakeClient())

        with patch("billing.providers.book_income", side_effect=ConnectionError), self.assertRaises(ConnectionError):
            job.run()
        self.assertEqual((Charge.objects.count(), Payment.objects.count()), (1, 0))

        job.run()
        self.assertEqual(Payment.objects.get().charge_id, Charge.objects.get().id)

    def test_a_month_that_is_paid_is_not_charged_by_another_job(self) -> None:
        for _ in range(2):
            LocalJob(app, collect, self.due, state=FakeClient()).run()

        self.assertEqual(Charge.objects.count(), 1)
