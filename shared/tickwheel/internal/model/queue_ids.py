"""A queue id names one tenant's queue across the cluster, as `<tenant>/<queue>`."""


def lane_of(tenant: str, queue_name: str) -> str:
    return f"{tenant}/{queue_name}"


def split_lane(lane: str) -> tuple[str, str]:
    tenant, _, queue_name = lane.partition("/")
    return tenant, queue_name
