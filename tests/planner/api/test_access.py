"""Every route in the OpenAPI document, tried with no key, with each role, and by another tenant."""

import re
import secrets

import httpx

from tests.planner.api.team import FAR_OFF, YEARLY, Team, ok, refused

MAY_USE = {"read": {"read", "write"}, "worker": {"worker", "write"}, "write": {"write"}, "admin": set()}
# The only routes that change nothing although they are not a GET.
HARMLESS = {"POST /api/v1/schedules/preview", "POST /api/v1/schedules/{id}/preview"}
# A queue is made on first use, so here a stranger gets one of their own with the same name.
MAKES_ITS_OWN = {"PUT /api/v1/queues/{name}/config"}
# A key that has no jobs is no error here.
SIGNALS_A_KEY = "POST /api/v1/keys/{key}/signals/{name}"
# What a parameter names: told by the segment before it, or else by its own name.
COLLECTIONS = {
    "jobs": "job",
    "tasks": "task",
    "workflows": "workflow",
    "signals": "key",
    "schedules": "schedule",
    "queues": "queue",
    "keys": "key",
    "workers": "worker",
    "tenants": "tenant",
    "api-keys": "api_key",
    "outgoing-webhooks": "webhook",
    "retry": "job",
}
PARAMETERS = {"id": "job", "job_id": "job", "id_or_name": "schedule", "schedule": "schedule", "schedule_id": "schedule"}


def furnish(owner):
    """Give a tenant one of everything, and return their ids and names."""
    name = f"private-{secrets.token_hex(4)}"
    dead = owner.dead_letter(name, type=name)
    job = owner.submit(queue_name=name, type=name, key=name, payload=name)
    lease = owner.claim_one(queue_name=name, worker_id=name)["lease_id"]
    task = ok(owner.post(f"{owner.cluster.url}/tasks", json={"type": name, "runAt": FAR_OFF}), 201)
    schedule = ok(owner.post("/schedules", json=YEARLY | {"name": name, "queue_name": name, "owner": name}), 201)
    members = [{"name": name, "queue_name": name, "scheduled_at": FAR_OFF}]
    workflow = ok(owner.post("/workflows", json={"name": name, "jobs": members}), 201)["workflow_id"]
    unused = {"name": name, "url": owner.cluster.url, "events": ["workflow.failed"]}
    webhook = ok(owner.post("/outgoing-webhooks", json=unused), 201)["id"]
    return dict.fromkeys(("queue", "key", "worker"), name) | {
        "job": job,
        "workflow": workflow,
        "webhook": webhook,
        "dead": dead,
        "lease": lease,
        "task": task["id"],
        "schedule": schedule["id"],
        "tenant": owner.name,
        "api_key": owner.new_key("read")["id"],
    }


def fill_path(path, things):
    def fill(match):
        kind = COLLECTIONS.get(match[1]) or PARAMETERS.get(match[2])
        assert kind, f"{path}: say in this file what {{{match[2]}}} names"
        return f"{match[1]}/{things[kind]}"

    return re.sub(r"([^/]*)/\{(\w+)\}", fill, path)


def body_for(operation, document, things):
    """Enough to get past validation, and aimed at the owner's things wherever a field can name one."""
    if "requestBody" not in operation:
        return None
    reference = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"]
    fields = document["components"]["schemas"][reference.rpartition("/")[2]].get("properties", {})
    values = {
        "lease_id": things["lease"],
        "job_ids": [things["dead"]],
        "depends_on": [things["dead"]],
        "error": "it broke",
        "lines": [{"message": "forged"}],
        "fraction": 0.5,
        "confirm": True,
        "enabled": False,
        "priority": 1,
        "scheduled_at": "2099-01-01T00:00:00Z",
        "status": "scheduled,pending,deadletter",
        "from": "2020-01-01T00:00:00Z",
        "to": "2020-01-02T00:00:00Z",
    }
    if "dry_run" not in fields:
        del values["status"]
    if "prune" in fields:
        values |= {"schedules": [], "owner": things["key"], "prune": True}
    return {name: value for name, value in values.items() if name in fields}


def snapshot(owner, things):
    paths = ("/jobs", "/schedules", "/queues", "/keys", f"/workers/{things['worker']}")
    paths += (f"/schedules/{things['schedule']}/history", "/workflows", f"/jobs/{things['job']}/steps")
    paths += (f"/jobs/{things['job']}/logs", "/outgoing-webhooks")
    return {path: owner.read(path) for path in paths}


def test_the_dashboards_data_routes_check_the_key_the_role_and_the_tenant(cluster, team):
    things = furnish(team)
    with Team(cluster) as stranger, httpx.Client(timeout=60, trust_env=False) as http:
        as_worker = {"Authorization": f"Bearer {stranger.new_key('worker')['key']}"}
        for path in ("queues", "schedules", f"schedules/{things['schedule']}"):
            url = f"{cluster.url}/dashboard/{path}"
            assert things["queue"] in str(ok(team.get(url)))
            refused(http.get(url), 401)
            refused(http.get(url, headers=as_worker), 403, "worker")
            if "/" in path:
                refused(stranger.get(url), 404)
            else:
                assert things["queue"] not in str(ok(stranger.get(url)))


def test_every_route_checks_the_key_the_role_and_the_tenant(cluster, document, team):
    things = furnish(team)
    private = {value for kind, value in things.items() if kind != "lease"}
    before = snapshot(team, things)
    routes = {
        f"{method.upper()} {path}": operation
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    }
    assert len(routes) > 45

    with Team(cluster) as stranger, httpx.Client(base_url=cluster.url, timeout=60, trust_env=False) as http:
        keys = {role: stranger.new_key(role)["key"] for role in ("read", "worker", "write")}

        def send(route, key):
            method, path = route.split()
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            body = body_for(routes[route], document, things)
            return http.request(method, fill_path(path, things), headers=headers, json=body)

        for route in sorted(routes, key=MAKES_ITS_OWN.__contains__):
            needs, is_get = routes[route]["x-role"], route.startswith("GET")
            assert needs != "read" or is_get or route in HARMLESS, f"{route} lets a reader write"
            assert needs == "admin" or "/tenants" not in route
            refused(send(route, None), 401, "Authorization")
            refused(send(route, "tw_not-a-key"), 401, "unknown")
            for role, key in keys.items():
                reply = send(route, key)
                if role not in MAY_USE[needs]:
                    refused(reply, 403, role)
                elif route in MAKES_ITS_OWN:
                    assert ok(reply)["organization_id"] == stranger.name
                elif route == SIGNALS_A_KEY:
                    assert ok(reply)["job_ids"] == []
                elif "{" in route:
                    refused(reply, 404)
                elif is_get:
                    assert reply.status_code in (200, 422), f"{route}: {reply.text}"
                    assert not [each for each in private if each in reply.text], f"{route} shows another's things"
                else:
                    assert reply.status_code in (200, 201, 422), f"{route}: {reply.text}"
            if is_get and "{" in route and needs != "admin":
                # So the 404s above were about the tenant, and not about the id.
                assert send(route, team.key).status_code == 200, route

        stats = stranger.read("/jobs/stats")
        assert (stats["deadletter"], stats["processing"]) == (0, 0)
        assert stranger.read("/jobs/status", ids=things["job"]) == []
        assert stranger.claim(queue_name=things["queue"], worker_id=things["worker"]) == []
        refused(stranger.get(f"/schedules/{things['key']}"), 404)

    assert snapshot(team, things) == before
