"""Reading a workflow from a JSON or YAML file."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tickwheel.errors import InvalidInput
from tickwheel.internal.model.values import parse_json


def workflow_file(path: str) -> dict[str, Any]:
    """Return a workflow's fields. The file is YAML if its name says so, and `-` is JSON on stdin."""
    fields = _read_yaml(path) if path.lower().endswith((".yaml", ".yml")) else _read_json(path)
    if isinstance(fields, list):
        return {"jobs": fields}
    if not isinstance(fields, dict):
        raise InvalidInput(f"{path} is not a workflow; give it a name and a list of jobs")
    return fields


def jobs_by_name(workflow: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return each job's other fields. A job with no name is named by its key."""
    return {
        job.get("name") or job["key"]: {field: value for field, value in job.items() if field != "name"}
        for job in workflow.get("jobs", ())
    }


def _read_json(path: str) -> Any:
    try:
        return parse_json(sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes())
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}; YAML needs a file whose name ends in .yaml") from None


def _read_yaml(path: str) -> Any:
    # The imports are here so that `tickwheel --help` does not load the calendars.
    from tickwheel.internal.config_file import yaml_tree as tree
    from tickwheel.internal.config_file.text import read_lines
    from tickwheel.internal.config_file.values import Document

    lines = read_lines(path)
    try:
        if (root := tree.parse_tree(lines)) is None:
            return None
        # A value's type follows from its place, so the workflow is read where a config file would have it.
        schedule = tree.Mapping(1, [(tree.Scalar(1, "workflow", quoted=False), root)])
        config = tree.Mapping(1, [(tree.Scalar(1, "schedules", quoted=False), tree.Sequence(1, [schedule]))])
        document = Document(config, size=sum(map(len, lines)))
    except tree.Unreadable as error:
        raise InvalidInput(f"{path}:{error.line}: {error.message}") from None
    if document.problems:
        raise InvalidInput("\n".join(f"{path}:{problem.line}: {problem.message}" for problem in document.problems))
    return document.value["schedules"][0]["workflow"]
