"""`make screenshots`: retake the pictures in the docs, from the demo and from the tutorial's own app."""

import re
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click
from playwright.sync_api import expect, sync_playwright

from tests.harness import PATIENCE, Cluster, wait_for
from tests.harness.cluster import ADMIN_KEY, ROOT
from tests.planner.dashboard.browser import launch
from tests.planner.dashboard.tab import Tab
from tickwheel_cli.local import KafkaCluster, RedisServer

DOCS = Path(ROOT) / "docs"


def signed_in(browser, cluster, width, height, **options):
    tab = Tab(browser, cluster.url, viewport={"width": width, "height": height}, timezone_id="Europe/Berlin", **options)
    tab.sign_in(ADMIN_KEY)
    return tab


def without_folders(route):
    """A traceback would show where things are on the computer that took the picture."""
    reply = route.fetch()
    route.fulfill(response=reply, body=re.sub(r'(File \\")/[^"]*/', r"\1", reply.text()))


def take_tutorial(browser, cluster, out):
    folder, tutorial = cluster.directory, (DOCS / "tutorial.md").read_text()
    (folder / "shop.py").write_text(re.search(r"```python\n(.*?)```", tutorial, re.DOTALL)[1])
    cluster.start(cluster.planner(), cluster.dispatcher(), cluster.executor(app="shop:app", cwd=folder))
    wait_for(lambda: cluster.api.post("/schedules/sales-total/pause").is_success)
    id = cluster.api.post("/schedules/sales-total/trigger").raise_for_status().json()["job_id"]
    cluster.wait(id, "deadletter")

    tab = signed_in(browser, cluster, 1200, 720)
    tab.page.route("**/attempts", without_folders)
    tab.visit(f"jobs/{id}", "add_up")
    tab.page.screenshot(path=out / "tutorial-failed.png")
    (folder / "sales.txt").write_text("120\n80\n45\n")
    tab.button("Retry").click()
    expect(tab.card("Result")).to_contain_text("245")
    tab.page.reload()
    expect(tab.card("Result")).to_be_visible()
    tab.page.screenshot(path=out / "tutorial-retried.png")
    tab.page.unroute_all(behavior="ignoreErrors")
    tab.context.close()


def take_overview(browser, cluster, out, minutes):
    cluster.start(cluster.planner(), cluster.dispatcher(), cluster.executor(app="tickwheel_cli.demo.app:app"))
    orders = subprocess.Popen([sys.executable, "-m", "tickwheel_cli.demo"], env=cluster.env, stdout=subprocess.DEVNULL)
    try:
        tab = signed_in(browser, cluster, 1400, 888, device_scale_factor=1.5)
        tab.visit("", "Overview")
        tab.page.wait_for_timeout(minutes * 60_000)
        # The sidebar is as high as the window, so the window is made as high as the page.
        tab.page.set_viewport_size({"width": 1400, "height": tab.page.evaluate("document.body.scrollHeight")})
        tab.page.screenshot(path=out / "dashboard.png")
    finally:
        orders.terminate()
        orders.wait()


@click.command()
@click.option("--minutes", default=15.0, help="How long the demo runs first. The charts span 15.")
@click.option("--out", default=DOCS / "images", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(minutes, out):
    expect.set_options(timeout=PATIENCE * 1000)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        redis = stack.enter_context(RedisServer(scratch / "redis"))
        kafka = stack.enter_context(KafkaCluster(scratch / "kafka"))
        browser = stack.enter_context(launch(stack.enter_context(sync_playwright())))

        def cluster(name):
            (scratch / name).mkdir()
            return Cluster(redis.url, kafka.bootstrap, scratch / name)

        with cluster("tutorial") as tutorial:
            take_tutorial(browser, tutorial, out)
        with cluster("demo") as demo:
            take_overview(browser, demo, out, minutes)
    click.echo(f"The pictures are in {out}.")


if __name__ == "__main__":
    main()
