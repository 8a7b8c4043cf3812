"""Joins a running cluster as its driver."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import despur
from despur import plugins
from despur.cluster import environment
from despur.errors import InputError, describe


def runtime_environment() -> dict[str, Any]:
    """Carries this very package and the job's plugins to the nodes."""
    return {
        "py_modules": [despur.__path__[0], *map(str, plugins.sources())],
        "excludes": ["__pycache__"],
        "env_vars": plugins.variables(),
    }


@contextmanager
def joined(address: str) -> Iterator[None]:
    """`address` is the head's HOST:PORT, or `auto` on one of the cluster's own machines."""
    if address != "auto":
        _check_reachable(address)
    with environment.variables(environment.QUIET):
        import ray

        # The workers run the driver's own code. A submitted job has brought it along already.
        submitted = "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ
        code = None if submitted else runtime_environment()
        try:
            try:
                ray.init(address=address, runtime_env=code, **environment.INIT_QUIETLY)
            except Exception as error:
                raise InputError(f"--address {address}: {describe(error)}") from None
            yield
        finally:
            ray.shutdown()


def log_folder() -> tuple[str, Path]:
    """On one of a cluster's machines: its node's id, and the folder that the dashboard serves."""
    with joined("auto"):
        import ray

        node_id = ray.get_runtime_context().get_node_id()
        [node] = (node for node in ray.nodes() if node["NodeID"] == node_id)
        return node_id, Path(node["RayletSocketName"]).parents[1] / "logs"


def _check_reachable(address: str) -> None:
    """Ray keeps trying for minutes, and takes some words for a request to start a cluster."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if "://" in address or not host or not port:
        raise InputError(
            f"--address {address}: expected the head's HOST:PORT, or auto. From a machine outside "
            "the cluster, use `despur submit`"
        )
    try:
        connection = socket.create_connection((host, port), timeout=10)
    except OSError as error:
        raise InputError(f"--address {address}: no Ray head answers there ({error})") from None
    with connection, suppress(OSError):
        connection.sendall(b"GET /api/version HTTP/1.0\r\n\r\n")
        if connection.recv(5) == b"HTTP/":
            raise InputError(
                f"--address {address}: that is a web server, such as Ray's dashboard, which "
                "`despur submit` takes. The head's own port is 6379 by default"
            )
