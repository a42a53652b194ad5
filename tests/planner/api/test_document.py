"""The OpenAPI document, against the planner that serves it and the reference that describes it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx

from tests.harness import ADMIN_KEY
from tests.planner.api.team import YEARLY, ok

REFERENCE = Path(__file__).parents[3] / "docs" / "api.md"
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_the_reference_lists_every_route(document):
    reference = REFERENCE.read_text()
    routes = [
        f"`{method.upper()} {path.removeprefix('/api/v1')}`"
        for path, methods in document["paths"].items()
        for method in methods
    ]
    assert [route for route in routes if route not in reference] == [], "add these to docs/api.md"


def test_the_docs_page_needs_nothing_off_the_planner(cluster):
    with httpx.Client(base_url=cluster.url, timeout=60, trust_env=False) as http:
        page = http.get("/docs").raise_for_status().text
        links = re.findall(r"""(?:src=|href=|url: )["']([^"']+)""", page)

        assert len(links) >= 3 and all(re.match(r"/\w", link) for link in links)
        assert "://" not in page and '"validatorUrl": null' in page
        assert {http.get(link).status_code for link in links} == {200}


def test_no_generated_request_gets_a_5xx_or_a_reply_that_contradicts_the_document(new_cluster, tmp_path):
    """FUZZ_EXAMPLES, FUZZ_PHASES and FUZZ_SEED make a longer or a different run."""
    cluster = new_cluster(max_queues=100_000)
    [planner] = cluster.start(cluster.planner())
    ok(cluster.api.post("/tenants", json={"name": "fuzzed"}), 201)
    ok(cluster.api.post("/schedules", json={"name": "fuzzed", **YEARLY, "queue_name": "fuzzed"}), 201)
    steering = Path(__file__).with_name("schemathesis.toml").read_text()
    (tmp_path / "schemathesis.toml").write_text(steering.replace("JOB_ID", cluster.submit("noop")))
    options = {
        "header": f"Authorization: Bearer {ADMIN_KEY}",
        "checks": CHECKS,
        "seed": os.environ.get("FUZZ_SEED", 1),
        "max-examples": os.environ.get("FUZZ_EXAMPLES", 5),
        "phases": os.environ.get("FUZZ_PHASES", "fuzzing"),
        "request-timeout": 90,
        "generation-database": "none",
        "suppress-health-check": "all",
        "warnings": "off",
    }
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{cluster.url}/openapi.json", "--no-shrink"]
    command += [f"--{name}={value}" for name, value in options.items()]

    run = subprocess.run(command, cwd=tmp_path, env=os.environ | {"NO_PROXY": "*"}, capture_output=True, text=True)

    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert "Traceback" not in planner.log
