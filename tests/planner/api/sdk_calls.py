"""Spooled's SDK, and the calls that it has."""

import ast
import inspect

from spooled import SpooledClient


def new_sdk(cluster, key, kind=SpooledClient):
    """Both of its addresses default to public hosts."""
    return kind(api_key=key, admin_key=key, base_url=cluster.url, grpc_address=cluster.grpc_address)


def calls_of(owner, prefix=""):
    """Every public method of a client and of its resources, by a name such as `jobs.dlq.list`."""
    calls = {}
    for name, member in inspect.getmembers(type(owner)):
        if name.startswith("_"):
            continue
        if inspect.isfunction(member):
            calls[prefix + name] = getattr(owner, name)
        elif isinstance(member, property):
            part = getattr(owner, name)
            if type(part).__module__.startswith(("spooled.resources", "spooled.grpc")):
                calls |= calls_of(part, f"{prefix}{name}.")
    return calls


def calls_written_in(*paths):
    """The calls that these files make on a client named `sdk`."""
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_text())))
    names = (ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call))
    return {name.removeprefix("sdk.") for name in names if name.startswith("sdk.") and "(" not in name}
