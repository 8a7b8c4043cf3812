"""A Ray cluster whose real autoscaler starts its nodes as processes on this machine."""

import json
import os
import secrets
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from support import needs
from support.servers import free_ports, serving

_HEAD_ID = "f" * 51 + "00000"
_STORE_BYTES = 150 << 20
# `ray up` would fill these in.
_UNUSED_LISTS = (
    *("cluster_synced_files", "initialization_commands", "setup_commands"),
    *(f"{node}_{kind}_commands" for node in ("head", "worker") for kind in ("setup", "start_ray")),
)


class Turnstile:
    """The test's side of `turnstile/sitecustomize.py`."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def arrivals(self):
        return [json.loads(path.read_text()) for path in self.folder.glob("*.json")]

    def admit(self, runs):
        for path in self.folder.glob("*.json"):
            if json.loads(path.read_text())["run"] in runs:
                path.with_suffix(".go").touch()

    def open(self):
        (self.folder / "open").touch()

    def reset(self):
        for path in self.folder.iterdir():
            path.unlink()


@dataclass(frozen=True)
class Cluster:
    address: str
    dashboard: str
    home: Path
    """The head's."""
    env: dict
    """What a client needs."""
    turnstile: Turnstile


@contextmanager
def autoscaling_cluster(workers):
    """A head without CPUs, and no worker yet. There can be one of each of `workers`' resources.

    The first launches of each fail, and all launches of one with the resource `rationed`.
    """
    needs.isolation()
    port, dashboard_port, agent_port, client_port = free_ports(4)
    kinds = {
        f"worker-{number}": {
            "resources": resources | {"object_store_memory": _STORE_BYTES},
            "node_config": {},
            "max_workers": 1,
        }
        for number, resources in enumerate(workers)
    }
    head = {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0}
    config = {
        "cluster_name": "test",
        "max_workers": len(workers),
        "idle_timeout_minutes": 60,
        "provider": {
            "type": "external",
            "module": "scarce.Provider",
            "gcs_address": f"127.0.0.1:{port}",
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            "launch_multiple": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {"ray.head.default": head} | kinds,
        "auth": {},
        "file_mounts": {},
    } | {key: [] for key in _UNUSED_LISTS}
    # Ray keeps sockets here, so the path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch:
        home, log = Path(scratch), Path(scratch, "log")
        (home / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
        turnstile = Turnstile(home / "turnstile")
        token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        # The nodes must have this process's Ray, even if that is not the installed one.
        paths = [Path(__file__).with_name("turnstile"), Path(find_spec("ray").origin).parents[1]]
        settings = {
            "HOME": scratch,
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "PYTHONPATH": os.pathsep.join(map(str, paths)),
            "PYTHONUNBUFFERED": "1",
            "DESPUR_TEST_TURNSTILE": str(turnstile.folder),
            "DESPUR_LOGICAL_GPUS": "1",
            "AUTOSCALER_UPDATE_INTERVAL_S": "1",
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
            "RAY_enable_metrics_collection": "0",
            "RAY_FAKE_CLUSTER": "1",
            "RAY_enable_autoscaler_v2": "1",
            "RAY_CLOUD_INSTANCE_ID": _HEAD_ID,
            "RAY_health_check_period_ms": "1000",
        }
        command = [
            *("ray", "start", "--head", "--block", "--num-cpus=0", "--disable-usage-stats"),
            *(f"--port={port}", f"--ray-client-server-port={client_port}"),
            *("--include-dashboard=true", f"--dashboard-port={dashboard_port}"),
            *("--dashboard-host=127.0.0.1", f"--dashboard-agent-listen-port={agent_port}"),
            *("--min-worker-port=0", "--max-worker-port=0", f"--temp-dir={home / 'ray'}"),
            f"--object-store-memory={_STORE_BYTES}",
            f"--autoscaling-config={home / 'ray_bootstrap_config.yaml'}",
        ]
        env = os.environ | token | settings
        env.pop("DESPUR_DATA", None)
        with serving(command, log, lambda: "Ray runtime started" in log.read_text(), env):
            url = f"http://127.0.0.1:{dashboard_port}"
            try:
                yield Cluster(f"127.0.0.1:{port}", url, home, token, turnstile)
            finally:
                # Pytest shows this for a test that failed.
                for path in (log, *home.glob("ray/session_latest/logs/monitor.*")):
                    print(path.name, path.read_text()[-3000:], sep="\n")
