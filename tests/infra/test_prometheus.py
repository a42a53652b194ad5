"""A real Prometheus, scraping a running cluster."""

import json
import re

import httpx
import pytest
import yaml

from tests.harness import PATIENCE, Cluster, wait_for
from tests.harness.cluster import ROOT
from tests.infra.helpers import INFRA
from tickwheel_cli.local import Child, free_port

VARIABLES = {"$__rate_interval": "1m", "$tenant": ".*", "$queue": ".*"}


class Prometheus(Child):
    def __init__(self, program, services, directory):
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(INFRA / "prometheus/alerts.yml")],
            "scrape_configs": [
                {"job_name": "tickwheel", "static_configs": [{"targets": [f"127.0.0.1:{it.port}" for it in services]}]}
            ],
        }
        (directory / "prometheus.yml").write_text(yaml.safe_dump(config))
        self.address = f"127.0.0.1:{free_port()}"
        self.http = httpx.Client(base_url=f"http://{self.address}", trust_env=False, timeout=30)
        command = [program, f"--web.listen-address={self.address}"]
        super().__init__("prometheus", command, cwd=directory, log_path=directory / "prometheus.log")

    def is_ready(self):
        try:
            return self.http.get("/-/ready").is_success
        except httpx.TransportError:
            return False

    def ask(self, path, **parameters):
        return self.http.get(f"/api/v1/{path}", params=parameters).raise_for_status().json()["data"]

    def values(self, query):
        numbers = (each["value"][1] for each in self.ask("query", query=query)["result"])
        return [float(number) for number in numbers if number != "NaN"]

    def rules(self):
        return [rule for group in self.ask("rules")["groups"] for rule in group["rules"]]


@pytest.fixture(scope="module")
def watched(program, redis_server, kafka, tmp_path_factory):
    directory = tmp_path_factory.mktemp("watched")
    with Cluster(redis_server.url, kafka.bootstrap, directory) as cluster:
        services = [cluster.planner(), cluster.dispatcher(), cluster.executor()]
        cluster.prometheus = Prometheus(program("prometheus"), services, directory)
        cluster.prometheus.start()
        try:
            cluster.start(*cluster.services)
            cluster.prometheus.wait_until(cluster.prometheus.is_ready, PATIENCE)
            # Its jobs keep the rates above zero, and each misses its SLA.
            schedule = {"type": "abort", "every_seconds": 1, "sla_seconds": 0.1}
            cluster.api.post("/schedules", json={"name": "doomed", **schedule}).raise_for_status()
            yield cluster
        finally:
            cluster.prometheus.kill()
            cluster.prometheus.http.close()


def dashboard_queries():
    dashboard = json.loads((INFRA / "grafana/dashboards/tickwheel.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", ())]
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            queries.append(f"count by ({label}) ({series})")
    return [re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], query) for query in queries]


def test_every_query_of_the_dashboard_and_the_rules_returns_data(watched):
    prometheus = watched.prometheus
    # An alert's expression is empty while all is well, so what must have data is the measure that it compares.
    measures = [re.fullmatch(r"(.+) [<>] [\d.e+]+", rule["query"], re.S)[1] for rule in prometheus.rules()]
    empty = [*dashboard_queries(), *measures]
    assert measures and len(empty) > len(measures)

    def all_have_data():
        empty[:] = [query for query in empty if not prometheus.values(query)]
        return not empty

    wait_for(all_have_data, what=empty)
    assert [rule["name"] for rule in prometheus.rules() if rule["health"] == "err"] == []


def test_real_trouble_fires_its_alerts(watched):
    def firing():
        alerts = watched.prometheus.ask("alerts")["alerts"]
        return {each["labels"]["alertname"]: each["annotations"] for each in alerts if each["state"] == "firing"}

    expected = {"TickwheelDeadLetters", "TickwheelSlaMissed", "TickwheelScheduleMissedSla"}
    wait_for(lambda: expected <= set(firing()))
    assert firing()["TickwheelScheduleMissedSla"]["summary"] == "The schedule default/doomed missed its SLA"


def test_the_docs_list_every_metric(watched):
    wait_for(lambda: watched.prometheus.values("count(count by (instance) (tickwheel_ready))") == [3])
    exported = {
        name for name in watched.prometheus.ask("metadata") if re.fullmatch(r"tickwheel_\w+(?<!_created)", name)
    }
    documented = set(re.findall(r"`(tickwheel_\w+)", (ROOT / "docs/monitoring.md").read_text()))

    assert len(exported) > 20
    assert {name for name in exported if not {name, f"{name}_total"} & documented} == set()
