"""Running an example's own files from a scratch folder."""

import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import yaml

EXAMPLES = Path(__file__).parents[2] / "examples"


def copy_example(name, directory):
    """Leaves out what running it by hand has left behind."""
    leftovers = [line.rstrip("/") for line in (EXAMPLES / name / ".gitignore").read_text().split()]
    shutil.copytree(EXAMPLES / name, directory, ignore=shutil.ignore_patterns(*leftovers), dirs_exist_ok=True)


def edit_config(directory, edit):
    path = directory / "jobs.yaml"
    edit(config := yaml.safe_load(path.read_text()))
    path.write_text(yaml.safe_dump(config))


def load_example(name):
    """Return the globals of the example's module of the same name, without making it importable."""
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / name / f"{name}.py")))
