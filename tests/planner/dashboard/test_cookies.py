"""Sign-in as HTTP sees it: cookies, CSRF tokens and one-time links."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import redis

from tests.harness.cluster import ADMIN_KEY, NO_CERTIFICATES
from tests.harness.waiting import wait_for
from tickwheel.internal.runtime.discovery import RunningUp
from tickwheel.internal.store.cluster.tenants import hash_key
from tickwheel_cli.local.up.console import banner
from tickwheel_cli.local.up.options import UpOptions
from tickwheel_planner.dashboard.sign_ins import LIFETIME_SECONDS

STATS = "/api/v1/jobs/stats"


@pytest.fixture
def http(site):
    with httpx.Client(base_url=site.url, trust_env=False, timeout=60, verify=NO_CERTIFICATES) as client:
        yield client


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def sign_in(http, key):
    """Leaves the cookie in `http`, and returns the header that a change needs."""
    return {"X-CSRF-Token": http.post("/dashboard/sign-in", headers=bearer(key)).json()["csrf_token"]}


def cookie_header(http):
    return {"Cookie": "; ".join(f"{name}={value}" for name, value in http.cookies.items())}


def new_link(http, key):
    return http.post("/dashboard/links", headers=bearer(key)).json()["path"].removeprefix("/#/sign-in/")


def follow(http, link):
    return http.post("/dashboard/sign-in", headers={"X-Sign-In-Link": link})


def test_cookie_is_hidden_from_scripts_and_other_sites_and_does_not_hold_the_key(http, team):
    cookie = http.post("/dashboard/sign-in", headers=bearer(team.key)).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=strict", "Max-Age=43200"} <= set(cookie.split("; "))
    assert team.key not in cookie and hash_key(team.key) not in cookie and "Secure" not in cookie
    assert http.get(STATS).status_code == 200

    behind_tls = http.post("/dashboard/sign-in", headers=bearer(team.key) | {"Origin": "https://jobs.example"})
    assert "Secure" in behind_tls.headers["set-cookie"].split("; ")


def test_wrong_key_and_worker_key_get_no_cookie(http, site):
    _, worker_key = site.new_tenant("worker")
    for headers, status in (({}, 401), (bearer("wrong"), 401), (bearer(worker_key), 403)):
        assert http.post("/dashboard/sign-in", headers=headers).status_code == status
    assert not http.cookies and http.get("/dashboard/sign-in").json() is None
    assert http.get("/dashboard/schedules").status_code == 401


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "/api/v1/jobs"),
        ("POST", "/tasks"),
        ("PUT", "/api/v1/queues/default/config"),
        ("DELETE", "/api/v1/schedules/any"),
        ("DELETE", "/dashboard/sign-in"),
    ],
)
def test_change_by_cookie_needs_the_csrf_token_of_that_cookie(http, team, method, path):
    of_earlier_cookie = sign_in(http, team.key)
    csrf = sign_in(http, team.key)
    for headers in ({}, {"X-CSRF-Token": ""}, {"X-CSRF-Token": "é".encode()}, of_earlier_cookie):
        reply = http.request(method, path, content="{}", headers={"Content-Type": "text/plain", **headers})
        assert (reply.status_code, "X-CSRF-Token" in reply.json()["message"]) == (403, True)
    assert team.api.get("/jobs/stats").json()["total"] == 0
    assert http.request(method, path, content="{}", headers=csrf).status_code not in (401, 403)


def test_cookie_has_the_role_and_tenant_of_its_key(http, site, filled):
    csrf = sign_in(http, site.new_tenant("read")[1])
    assert http.post("/api/v1/jobs", json={}, headers=csrf).status_code == 403
    assert http.get("/api/v1/cluster").status_code == 403
    assert http.get(f"/dashboard/schedules/{filled.markup_schedule}").status_code == 404


def test_cookie_works_on_another_planner_until_sign_out(http, site, team, new_cluster):
    other = new_cluster(namespace=site.namespace)
    other.start(other.planner())
    csrf, kept = sign_in(http, team.key), cookie_header(http)
    assert http.get(other.url + STATS, headers=kept).status_code == 200

    assert http.delete("/dashboard/sign-in", headers=csrf).status_code == 204
    assert not http.cookies
    assert http.get(other.url + STATS, headers=kept).status_code == 401
    other.services[0].stop()  # so that it hands its shards back


def test_what_redis_stores_expires_and_makes_no_cookie(http, site, team):
    with redis.Redis.from_url(site.settings.redis_url, decode_responses=True) as store:

        def stored():
            return set(store.scan_iter(f"{site.namespace}:*sign-in:*", count=10_000))

        before = stored()
        sign_in(http, team.key)
        [of_cookie] = stored() - before
        link = new_link(http, ADMIN_KEY)
        [of_link] = stored() - before - {of_cookie}
        assert 0 < store.ttl(of_link) <= LIFETIME_SECONDS["link"] < store.ttl(of_cookie) <= LIFETIME_SECONDS["cookie"]
        assert store.get(of_link) != hash_key(ADMIN_KEY)

        [name] = http.cookies
        for guess in (hash_key(team.key), of_cookie.rpartition(":")[2], link):
            assert http.get(STATS, headers={"Cookie": f"{name}={guess}"}).status_code == 401

        for key in (of_cookie, of_link):
            store.pexpire(key, 1)
        wait_for(lambda: not store.exists(of_cookie, of_link))
    assert http.get(STATS).status_code == follow(http, link).status_code == 401


def test_link_signs_in_one_of_those_who_race_for_it(http):
    link = new_link(http, ADMIN_KEY)
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: follow(http, link).status_code, range(4))) == [200, 401, 401, 401]


def test_cookie_cannot_renew_itself(http, team):
    csrf = sign_in(http, team.key)
    assert http.post("/dashboard/links", headers=csrf).status_code == 401
    assert http.post("/dashboard/sign-in", headers=csrf).status_code == 401


def test_banner_of_up_has_a_working_link_and_not_the_key(http, site, tmp_path):
    up = RunningUp(
        url=site.url,
        api_key=ADMIN_KEY,
        redis_url="",
        kafka_bootstrap="",
        namespace="",
        data_dir=tmp_path,
        ports={},
        shards=16,
    )
    text = banner(up, UpOptions(demo=False, app=None, config=None, queues=(), data_dir=tmp_path, port=0), "in a file")
    link = text.partition(f"{site.url}/#/sign-in/")[2].split()[0]
    assert follow(http, link).json()["role"] == "admin"
    assert ADMIN_KEY not in text and link not in site.named("planner")[0].log


def test_files_come_with_a_strict_policy(http):
    for path in ("/", "/dashboard/static/js/main.js"):
        policy = http.get(path).raise_for_status().headers["content-security-policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert http.get("/dashboard/static/%2e%2e/files.py").status_code == 404
