"""`tickwheel tenants`."""

from typing import Any

import click

from tickwheel_cli.connection import connect
from tickwheel_cli.groups import ListingGroup
from tickwheel_cli.options import Command, changed_fields, delete_jobs_option, json_option, together, unset_option
from tickwheel_cli.output import print_list, print_outcome, print_record, remark


def _quota_options(command: Command) -> Command:
    return together(
        click.option("--max-submit-rate", type=int, metavar="N", help="Accept at most N jobs a second."),
        click.option("--max-stored-jobs", type=int, metavar="N", help="Hold at most N jobs that have not ended."),
        click.option("--max-queues", type=int, metavar="N", help="Make at most N queues."),
        click.option("--max-schedules", type=int, metavar="N", help="Hold at most N schedules."),
    )(command)


@click.group(cls=ListingGroup)
def tenants() -> None:
    """Manage tenants and their API keys. Needs the admin key."""


@tenants.command("list")
@json_option
def list_tenants(as_json: bool) -> None:
    """List tenants and their quotas."""
    found = connect().list_tenants()
    rows = (
        [each.name, each.max_submit_rate, each.max_stored_jobs, each.max_queues, each.max_schedules, each.created_at]
        for each in found
    )
    headings = ["name", "max submit rate", "max stored jobs", "max queues", "max schedules", "created"]
    print_list(as_json, found, headings, rows, "No tenants.")


@tenants.command()
@click.argument("name")
@_quota_options
@json_option
def create(name: str, as_json: bool, **quotas: Any) -> None:
    """Create a tenant."""
    tenant = connect().create_tenant(name, **changed_fields(quotas))
    print_outcome(as_json, tenant, f"Created {name}. Give it a key with: tickwheel tenants create-key {name}")


@tenants.command()
@click.argument("name")
@_quota_options
@unset_option
@json_option
def edit(name: str, unset: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Change a tenant's quotas."""
    if not (quotas := changed_fields(options, unset)):
        raise click.UsageError("give at least one quota to change")
    print_record(as_json, connect().edit_tenant(name, **quotas))


@tenants.command()
@click.argument("name")
@delete_jobs_option
@json_option
def delete(name: str, delete_jobs: bool, as_json: bool) -> None:
    """Delete a tenant, with its API keys, queues, finished jobs and dead letters."""
    connect().delete_tenant(name, delete_jobs=delete_jobs)
    print_outcome(as_json, {"name": name, "deleted": True}, f"Deleted {name}.")


@tenants.command()
@click.argument("tenant")
@json_option
def keys(tenant: str, as_json: bool) -> None:
    """List a tenant's API keys."""
    found = connect().list_api_keys(tenant)
    rows = ([each.id, each.role, each.name, each.created_at] for each in found)
    when_empty = f"No API keys. Make one with: tickwheel tenants create-key {tenant}"
    print_list(as_json, found, ["id", "role", "name", "created"], rows, when_empty)


@tenants.command("create-key")
@click.argument("tenant")
@click.option(
    "--role", type=click.Choice(["read", "write", "worker"]), default="write", show_default=True, help="What it may do."
)
@click.option("--name", metavar="TEXT", help="Who or what uses it.")
@json_option
def create_key(tenant: str, role: str, name: str | None, as_json: bool) -> None:
    """Make an API key and print it, this once."""
    made = connect().create_api_key(tenant, role, name=name)
    print_outcome(as_json, made, made.key)
    if not as_json:
        remark(f"This {role} key has the id {made.id}. Keep it now: it cannot be shown again.")


@tenants.command("revoke-key")
@click.argument("tenant")
@click.argument("key_id", metavar="ID")
@json_option
def revoke_key(tenant: str, key_id: str, as_json: bool) -> None:
    """Revoke an API key, by the id that `keys` lists."""
    connect().revoke_api_key(tenant, key_id)
    print_outcome(as_json, {"id": key_id, "revoked": True}, f"Revoked {key_id}.")
