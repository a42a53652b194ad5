"""The topics in GET /cluster."""

from tests.harness import wait_for


def topic_of(cluster, tenant, queue_name):
    topics = cluster.api.get("/cluster").raise_for_status().json()["topics"]
    return next(each for each in topics if (each["tenant"], each["queue_name"]) == (tenant, queue_name))


def test_a_served_topic_names_its_reader_and_its_lag_returns_to_zero(cluster_without_executors, tenant_cluster):
    cluster, tenant = cluster_without_executors, tenant_cluster.tenant
    tenant_cluster.start(tenant_cluster.executor())
    tenant_cluster.submit_many([{"type": "noop"}] * 8)
    wait_for(lambda: tenant_cluster.stats()["completed"] == 8)

    def settled():
        topic = topic_of(cluster, tenant, "default")
        return topic["lag"] == 0 and [reader["partitions"] for reader in topic["readers"]] == [[0, 1, 2, 3]] and topic

    topic = wait_for(settled)
    assert (topic["topic"], topic["partitions"]) == (cluster.topic(f"jobs.{tenant}.default"), 4)
    services = cluster.api.get("/cluster").json()["services"]
    assert topic["readers"][0]["executor"] in [each["id"] for each in services if each["role"] == "executor"]


def test_lag_counts_the_records_that_nobody_reads(cluster):
    tenant, key = cluster.new_tenant()
    with cluster.http(key) as api:
        api.post("/jobs/bulk", json={"queue_name": "un.read", "jobs": [{"type": "noop"}] * 7}).raise_for_status()

    # A batch may be sent twice, so the topic itself says how many there are.
    name = wait_for(lambda: (topic := topic_of(cluster, tenant, "un.read"))["lag"] and topic["topic"])
    wait_for(lambda: topic_of(cluster, tenant, "un.read")["lag"] == len(cluster.records(name)) >= 7)
    assert topic_of(cluster, tenant, "un.read")["readers"] == []
