"""The pytest fixtures, used as a project of someone else's would use them."""

import os
import subprocess
import sys

import httpx
import pytest

from tickwheel import SetupError
from tickwheel.testing import LocalCluster

PROJECT = {
    "pytest.ini": "[pytest]\ntickwheel_app = shop:app\n",
    "conftest.py": 'pytest_plugins = ["tickwheel.testing.fixtures"]\n',
    "shop.py": """
from tickwheel import App

app = App()

@app.handler("double")
def double(job):
    print("doubling", job.payload)
    return job.payload * 2
""",
    "test_shop.py": """
from pathlib import Path
from tickwheel import Client

def test_double(tickwheel_client, tickwheel_cluster):
    job_id = Client().submit("double", 21)
    assert tickwheel_client.wait(job_id, timeout=60).result == 42
    assert "doubling 21" in tickwheel_cluster.log
    Path("url").write_text(tickwheel_cluster.url)
""",
}


@pytest.fixture
def servers(redis_server, kafka):
    return {
        "TICKWHEEL_REDIS_URL": redis_server.url,
        "TICKWHEEL_KAFKA_BOOTSTRAP": kafka.bootstrap,
        "TICKWHEEL_SHARDS": "1",
        "TICKWHEEL_PARTITIONS": "1",
    }


def test_a_project_gets_a_real_cluster_that_ends_with_its_tests(tmp_path, servers):
    for name, text in PROJECT.items():
        (tmp_path / name).write_text(text)

    command = [sys.executable, "-m", "pytest", "-q"]
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | servers, capture_output=True, text=True)

    assert run.returncode == 0 and "1 passed" in run.stdout, run.stdout + run.stderr
    with pytest.raises(httpx.ConnectError):
        httpx.get(f"{(tmp_path / 'url').read_text()}/health/live", trust_env=False)


def test_a_cluster_that_cannot_start_says_why(tmp_path, servers):
    with (
        pytest.raises(SetupError, match=r"absent\.yaml"),
        LocalCluster(config="absent.yaml", cwd=tmp_path, env=servers),
    ):
        pass
