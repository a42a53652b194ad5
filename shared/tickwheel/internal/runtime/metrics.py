"""The Prometheus metrics that every service has."""

from prometheus_client import CollectorRegistry, Gauge

# This holds the gauges of the whole cluster. They are kept apart from each process's own, so that one scrape gives them
# once.
CLUSTER_REGISTRY = CollectorRegistry()

READY = Gauge("tickwheel_ready", "1 while /health/ready answers 200.", ["role"])
CLOCK_SKEW = Gauge("tickwheel_clock_skew_seconds", "How far this host's clock is ahead of Redis's.", ["role"])
