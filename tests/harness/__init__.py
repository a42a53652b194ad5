"""What tests use to run Tickwheel for real."""

from tests.harness.cluster import ADMIN_KEY, Cluster, Service, new_namespace
from tests.harness.waiting import PATIENCE, wait_for

__all__ = ["ADMIN_KEY", "PATIENCE", "Cluster", "Service", "new_namespace", "wait_for"]
