"""What tests use to run Tickwheel for real."""

from tests.harness.cluster import ADMIN_KEY, Cluster, Service, new_namespace
from tests.harness.waiting import PATIENCE, SHORT_LEASE, TIME_TO_START, wait_for

__all__ = ["ADMIN_KEY", "PATIENCE", "SHORT_LEASE", "TIME_TO_START", "Cluster", "Service", "new_namespace", "wait_for"]
