"""The Prometheus metrics that every service has."""

from prometheus_client import Gauge

READY = Gauge("tickwheel_ready", "1 while /health/ready answers 200.", ["role"])
CLOCK_SKEW = Gauge("tickwheel_clock_skew_seconds", "How far this host's clock is ahead of Redis's.", ["role"])
