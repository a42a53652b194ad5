from tickwheel.internal.outbox.relay import Relay


def drain(database, client, **options):
    relay = Relay(database.rows(), client, **options)
    while relay.run_once():
        pass


def payloads(client, **filters):
    """The payloads of the tenant's jobs, sorted."""
    return sorted(job.payload for job in client.list_jobs(limit=None, **filters))


def run_in_turn(team, count):
    """Run jobs one at a time, and return their payloads in that order."""
    ran = []
    for _ in range(count):
        job = team.claim_one()
        team.report(job, "complete").raise_for_status()
        ran.append(job["payload"])
    return ran


def held_keys(client, keys):
    """How many of these idempotency keys were still held. None is afterwards."""
    body = {"keys": [{"idempotency_key": key} for key in keys]}
    return client.team.post("/idempotency-keys/release", json=body).json()["released_count"]
