"""Hooks for a run on several workers: one Kafka for them all, and the longest files first."""

from contextlib import ExitStack
from tempfile import TemporaryDirectory

import pytest
from xdist.scheduler import LoadFileScheduling

from tests.harness.steady import STEADY_KAFKA
from tickwheel_cli.local import KafkaCluster

# One worker takes all of these, so that their browser and their cluster start once.
_DASHBOARD = "tests/planner/dashboard/"
# A long file that started last would keep one worker busy while the others had nothing to do.
_LONGEST_FIRST = (
    _DASHBOARD,
    "tests/loadtest/chaos/",
    "tests/pipeline/",
    "tests/cli/local/",
    "tests/executor/",
    "tests/examples/",
    "tests/loadtest/",
    "tests/cli/processes/",
    "tests/planner/test_intake.py",
    "tests/planner/api/test_document.py",
    "tests/client/test_publisher.py",
    "tests/store/",
    "tests/journal/",
    "tests/infra/",
    "tests/runtime/",
    "tests/cli/test_doctor.py",
    "tests/planner/insight/",
    "tests/testing/",
    "tests/formats/",
    "tests/planner/api/",
)
_BOOTSTRAP = pytest.StashKey[str]()


def shared_kafka(config):
    """The address of the run's Kafka, or None if this is not one of several workers."""
    return getattr(config, "workerinput", {}).get("kafka_bootstrap")


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    config = node.config
    if config.option.markexpr == "not heavy":
        return
    if _BOOTSTRAP not in config.stash:
        stack = ExitStack()
        config.add_cleanup(stack.close)
        kafka = KafkaCluster(stack.enter_context(TemporaryDirectory(prefix="tickwheel-kafka-")), options=STEADY_KAFKA)
        stack.callback(kafka.kill)  # a stop would first flush thousands of partitions
        kafka.start()
        config.stash[_BOOTSTRAP] = kafka.bootstrap
    node.workerinput["kafka_bootstrap"] = config.stash[_BOOTSTRAP]


def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=_rank)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    if config.option.dist != "loadfile":
        return None
    config.option.loadscopereorder = False  # it would put last the files with few tests, which are the long ones
    return _Scheduling(config, log)


class _Scheduling(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return _DASHBOARD if nodeid.startswith(_DASHBOARD) else super()._split_scope(nodeid)


def _rank(item):
    ranks = (rank for rank, prefix in enumerate(_LONGEST_FIRST) if item.nodeid.startswith(prefix))
    return next(ranks, len(_LONGEST_FIRST))
