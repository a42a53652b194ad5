"""Make the outbox's table, unless `tickwheel relay` has."""

from typing import Any

from django.db import migrations, models


class CreateModelIfMissing(migrations.CreateModel):
    def database_forwards(self, app_label: str, schema_editor: Any, from_state: Any, to_state: Any) -> None:
        tables = schema_editor.connection.introspection.table_names()
        # `sqlmigrate` shows the statements whether or not they have been run.
        if schema_editor.collect_sql or self.options["db_table"] not in tables:
            super().database_forwards(app_label, schema_editor, from_state, to_state)


class Migration(migrations.Migration):
    initial = True

    operations = (
        CreateModelIfMissing(
            name="OutboxRow",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("job", models.TextField()),
                ("ordered_key", models.CharField(max_length=255, null=True, blank=True)),
                ("accepted", models.BooleanField(default=False)),
                ("error", models.TextField(null=True, blank=True)),
                ("retry_at", models.BigIntegerField(null=True, blank=True)),
            ],
            options={
                "db_table": "tickwheel_outbox",
                "indexes": [models.Index(fields=["ordered_key", "retry_at"], name="tickwheel_outbox_order")],
            },
        ),
    )
