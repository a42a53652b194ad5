"""A queue id names one tenant's queue across the cluster, as `<tenant>/<queue>`."""


def queue_id_of(tenant: str, queue_name: str) -> str:
    return f"{tenant}/{queue_name}"


def split_queue_id(queue_id: str) -> tuple[str, str]:
    tenant, _, queue_name = queue_id.partition("/")
    return tenant, queue_name
