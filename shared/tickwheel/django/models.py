"""The outbox's table. `tickwheel.internal.outbox.sql_table` describes the same one, and either relay can empty it."""

from django.db import models

from tickwheel.internal.outbox.rows import INDEX, TABLE


class OutboxRow(models.Model):
    id = models.BigAutoField(primary_key=True)
    created_at = models.DateTimeField(auto_now_add=True)
    job = models.TextField()
    ordered_key = models.CharField(max_length=255, null=True, blank=True)
    accepted = models.BooleanField(default=False)
    error = models.TextField(null=True, blank=True)
    retry_at = models.BigIntegerField(null=True, blank=True)

    class Meta:
        db_table = TABLE
        indexes = (models.Index(fields=["ordered_key", "retry_at"], name=INDEX),)
