"""Settings of the services. Each field is read from the environment as TICKWHEEL_<NAME>."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from tickwheel.errors import SetupError

MAX_SHARDS = 1024
# A member's place is four hexadecimal digits of its id, and the last place stands for the workflow itself.
MOST_WORKFLOW_JOBS = 0xFFFF
_DAY = 86_400
# One script reads a job's whole log, which may be four times this.
_LARGEST_LOG_BYTES = 4 * 1024 * 1024
_MAY_BE_ZERO = {"replication", "max_log_bytes"}
_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
_WEBHOOK_HOST = re.compile(r"(\*\.)?[\w-]+(\.[\w-]+)*|([0-9.]+|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)(/[0-9]+)?")

WaitReplicas = int | Literal["auto"]


@dataclass(frozen=True)
class Settings:
    redis_url: str = field(default="", repr=False)
    # An acknowledgement waits until this many replicas have the write. `auto` is one, where there is one.
    redis_wait_replicas: WaitReplicas = "auto"
    # A caller's write is acknowledged only once Kafka has it too.
    journal: bool = False
    kafka_bootstrap: str = ""
    kafka_config: Mapping[str, Any] = field(default_factory=dict, repr=False)
    namespace: str = "tickwheel"
    shards: int = 16
    partitions: int = 16
    # 0 means the smaller of 3 and the number of brokers.
    replication: int = 0
    admin_key: str = field(default="", repr=False)
    # Empty leaves /metrics open.
    metrics_key: str = field(default="", repr=False)
    # Webhooks may go only to these hosts, so empty refuses all.
    webhook_hosts: str = ""

    max_payload_bytes: int = 256 * 1024
    max_steps_bytes: int = 16 * 1024 * 1024
    # This is for one attempt. 0 keeps no lines.
    max_log_bytes: int = 256 * 1024
    max_waits: int = 1000
    max_workflow_jobs: int = 10_000
    max_results_bytes: int = 16 * 1024 * 1024
    max_nesting: int = 64
    max_request_bytes: int = 16 * 1024 * 1024
    max_bytes_in_flight: int = 64 * 1024 * 1024
    http_timeout_seconds: int = 60
    max_request_keys_bytes: int = 1024 * 1024 * 1024
    max_queues: int = 1000
    max_unrelayed_events: int = 2_000_000
    max_dead_letters: int = 100_000

    keep_finished_seconds: int = _DAY
    keep_finished_jobs: int = 1_000_000
    keep_dead_letters_seconds: int = 30 * _DAY
    keep_idempotency_keys_seconds: int = _DAY
    keep_schedule_runs: int = 100
    # A handler that was told to stop may keep running for this long before its executor gives up on it.
    stuck_seconds: int = 60
    # Under --processes, a process that does not answer its parent for this long is replaced.
    hung_seconds: int = 30

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", self.namespace):
            raise SetupError("TICKWHEEL_NAMESPACE must be 1 to 40 letters, digits, '-' or '_'")
        if not re.fullmatch(r"[!-~]*", self.metrics_key):
            raise SetupError("TICKWHEEL_METRICS_KEY may hold only printable ASCII characters, with no spaces")
        if self.max_workflow_jobs > MOST_WORKFLOW_JOBS:
            raise SetupError(f"TICKWHEEL_MAX_WORKFLOW_JOBS must be at most {MOST_WORKFLOW_JOBS}")
        if self.max_log_bytes > _LARGEST_LOG_BYTES:
            raise SetupError(f"TICKWHEEL_MAX_LOG_BYTES must be at most {_LARGEST_LOG_BYTES}")
        if self.shards > MAX_SHARDS:
            raise SetupError(f"TICKWHEEL_SHARDS must be at most {MAX_SHARDS}")
        for entry in self.listed_webhook_hosts:
            if not _WEBHOOK_HOST.fullmatch(entry):
                raise SetupError(
                    "TICKWHEEL_WEBHOOK_HOSTS must list hosts such as example.com, *.example.com or 10.0.0.0/24, "
                    f"with no scheme, port or path, not {entry!r}"
                )

    @property
    def listed_webhook_hosts(self) -> list[str]:
        return [entry.strip("[]").removesuffix(".") for entry in self.webhook_hosts.lower().replace(",", " ").split()]

    @classmethod
    def from_env(cls, environ: Mapping[str, str]) -> Self:
        values: dict[str, Any] = {}
        for setting in fields(cls):
            variable = f"TICKWHEEL_{setting.name.upper()}"
            if not (text := environ.get(variable, "").strip()):
                continue
            if setting.name == "kafka_config":
                values[setting.name] = _json_object(variable, text)
            elif setting.name == "redis_wait_replicas":
                values[setting.name] = _wait_replicas(variable, text)
            elif setting.type is bool:
                values[setting.name] = _on_or_off(variable, text)
            elif setting.type is int:
                values[setting.name] = _whole_number(variable, text, least=int(setting.name not in _MAY_BE_ZERO))
            else:
                values[setting.name] = text
        return cls(**values)


def _whole_number(variable: str, text: str, least: int) -> int:
    if not re.fullmatch(r"[0-9]+(_[0-9]+)*", text) or int(text) < least:
        raise SetupError(f"{variable} must be a whole number of at least {least}, not {text!r}")
    return int(text)


def _on_or_off(variable: str, text: str) -> bool:
    if text.lower() not in (*_ON, *_OFF):
        raise SetupError(f"{variable} must be 1 or 0, not {text!r}")
    return text.lower() in _ON


def _wait_replicas(variable: str, text: str) -> WaitReplicas:
    try:
        return "auto" if text.lower() == "auto" else _whole_number(variable, text, least=0)
    except SetupError:
        raise SetupError(f"{variable} must be `auto` or a whole number of at least 0, not {text!r}") from None


def _json_object(variable: str, text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except ValueError:
        value = None
    if not isinstance(value, dict):
        # The text is left out because it may hold a password.
        raise SetupError(f'{variable} must be a JSON object, such as {{"security.protocol": "SSL"}}')
    return value
