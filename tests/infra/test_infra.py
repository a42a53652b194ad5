"""The files under infra/, as far as they can be checked with no container engine."""

import json
import re
import sys
import tomllib

import httpx
import kubernetes_validate
import pytest
import yaml

from tests.harness import PATIENCE
from tests.harness.cluster import ROOT
from tests.infra.helpers import INFRA, run
from tickwheel_cli.local import Child, free_port
from tickwheel_cli.local.ports import is_listening
from tickwheel_cli.main import tickwheel

ROLES = ("planner", "dispatcher", "executor")
# docs/deploying.md asks for this long to stop, after any drain.
LEAVING_SECONDS = 15


def read_yaml(path):
    return yaml.safe_load((INFRA / path).read_text())


def alerts():
    return [rule for group in read_yaml("prometheus/alerts.yml")["groups"] for rule in group["rules"]]


def options_of(command):
    """A service's arguments, as its own command parses them."""
    role, *arguments = command
    return tickwheel.get_command(None, role).make_context(role, arguments).params


def test_promtool_shows_each_alert_firing(program):
    run(program("promtool"), "check", "config", INFRA / "prometheus/prometheus.yml")
    run(program("promtool"), "test", "rules", INFRA / "prometheus/alerts_test.yml")

    checks = [check for case in read_yaml("prometheus/alerts_test.yml")["tests"] for check in case["alert_rule_test"]]
    assert {check["alertname"] for check in checks if check.get("exp_alerts")} == {rule["alert"] for rule in alerts()}


def test_each_alert_links_to_a_runbook_section_that_names_it():
    sections = (ROOT / "docs/runbook.md").read_text().split("\n## ")[1:]
    by_link = {f"docs/runbook.md#{text.splitlines()[0].lower().replace(' ', '-')}": text for text in sections}
    for rule in alerts():
        assert rule["alert"] in by_link[rule["annotations"]["runbook"]]


def test_compose_accepts_the_file_and_the_services_their_commands(program):
    config = run(program("docker-compose"), "-f", INFRA / "compose.yaml", "config", "--format", "json")
    services = json.loads(config)["services"]

    assert {*ROLES, "redis", "kafka", "prometheus", "alertmanager", "alert-log", "grafana"} == set(services)
    [scraped] = read_yaml("prometheus/prometheus.yml")["scrape_configs"][0]["dns_sd_configs"]
    assert scraped["names"] == list(ROLES)
    for role in ROLES:
        options = options_of(services[role]["command"])
        assert (options["host"], options["port"]) == ("0.0.0.0", scraped["port"])
        grace_seconds = int(services[role]["stop_grace_period"].removesuffix("s"))
        assert grace_seconds >= options.get("drain_seconds", 0) + LEAVING_SECONDS
        assert "TICKWHEEL_METRICS_KEY" in services[role]["environment"]
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        assert all((INFRA / each["source"]).exists() for each in service.get("volumes", ()) if each["type"] == "bind")


@pytest.mark.parametrize("role", ROLES)
def test_a_manifest_fits_the_kubernetes_schema_and_its_service(role):
    assert f"{role}.yaml" in read_yaml("kubernetes/kustomization.yaml")["resources"]
    documents = list(yaml.safe_load_all((INFRA / f"kubernetes/{role}.yaml").read_text()))
    for document in documents:
        kubernetes_validate.validate(document, "1.33", strict=True)

    pod = documents[0]["spec"]["template"]["spec"]
    [container] = pod["containers"]
    options = options_of(container["args"])
    assert (options["host"], options["port"]) == ("0.0.0.0", container["ports"][0]["containerPort"])
    assert pod["terminationGracePeriodSeconds"] >= options.get("drain_seconds", 0) + LEAVING_SECONDS
    assert container["livenessProbe"]["httpGet"]["path"] == "/health/live"
    assert container["readinessProbe"]["httpGet"]["path"] == "/health/ready"


def test_the_image_is_given_every_package_and_does_not_run_as_root():
    dockerfile = (INFRA / "Dockerfile").read_text()
    copied = {source for line in re.findall(r"^COPY (?!--)(.+) \S+$", dockerfile, re.M) for source in line.split()}
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]

    assert {package.partition("/")[0] for package in packages["packages"]} <= copied
    assert copied == set(re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.M))
    assert int(re.findall(r"^USER (\d+)", dockerfile, re.M)[-1]) > 0


def test_the_webhook_receiver_logs_each_alert(tmp_path):
    port = free_port()
    command = [sys.executable, INFRA / "alertmanager/alert_log.py", "127.0.0.1", str(port)]
    receiver = Child("alert log", command, log_path=tmp_path / "log")
    alert = {"status": "firing", "labels": {"alertname": "TickwheelDeadLetters"}, "annotations": {"summary": "Some"}}
    receiver.start()
    try:
        receiver.wait_until(lambda: is_listening(port), PATIENCE)
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=30) as http:
            assert http.post("/", content="not JSON").status_code == 400
            assert http.post("/", json={"alerts": [alert]}).status_code == 204
    finally:
        receiver.kill()

    assert json.loads(receiver.log_tail(1)) == {"status": "firing", **alert["labels"], **alert["annotations"]}
