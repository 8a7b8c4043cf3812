"""Starts Ray on this machine alone: on loopback, behind a token, and contacting nothing.

With its defaults Ray listens on the machine's outside address, looks up a route toward a public DNS
server, probes cloud metadata addresses and reports usage. This module must run before Ray is
imported, which reads some of these settings.
"""

import os
import secrets
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from despur import plugins
from despur.cluster import environment
from despur.errors import StudyError, describe

# Ray reads the token once in a process, so a second study there must use the first one's.
_TOKEN = secrets.token_hex(32)
_imported_here = False


def can_embed() -> bool:
    """False once Ray has read other settings than ours, which would open it to the network."""
    return "ray" not in sys.modules or (_imported_here and not sys.modules["ray"].is_initialized())


@contextmanager
def embedded() -> Iterator[None]:
    global _imported_here
    if not can_embed():
        raise StudyError(
            "Ray was imported or started before despur could keep it on loopback; give its "
            "address with --address, or use --in-process"
        )
    _imported_here = True
    settings = environment.QUIET | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _TOKEN,
        # Tune's workers have an environment of their own, so these would never be used.
        "RAY_enable_worker_prestart": "0",
        "RAY_prestart_worker_first_driver": "0",
        "RAY_enable_metrics_collection": "0",
    }
    with environment.variables(settings), _scratch() as scratch:
        import ray

        # Ray's usage module probes the clouds unless it finds this file in its home folder.
        (scratch / "ray_bootstrap_config.yaml").write_text("{}")
        try:
            _start(scratch)
            yield
        finally:
            ray.shutdown()


def _start(scratch: Path) -> None:
    import ray

    try:
        with environment.variables({"HOME": str(scratch)} | _packages()):
            ray.init(
                address="local",
                include_dashboard=False,
                _temp_dir=str(scratch),
                **environment.INIT_QUIETLY,
            )
    except Exception as error:
        raise StudyError(
            f"Ray could not start ({describe(error)}). If the machine was busy, try again"
        ) from None


def _packages() -> dict[str, str]:
    """So that workers import what this process does."""
    # With another home folder, they would miss what `pip install --user` installed.
    variables = {"PYTHONUSERBASE": site.getuserbase()} if site.ENABLE_USER_SITE else {}
    if folders := [str(source.parent) for source in plugins.sources()]:
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [os.getenv("PYTHONPATH"), *folders]))
    return variables


@contextmanager
def _scratch() -> Iterator[Path]:
    # Ray keeps sockets here, and a socket's whole path may have only about a hundred bytes.
    short = len(tempfile.gettempdir()) <= 20
    parent = None if short else "/tmp"
    with (
        tempfile.TemporaryDirectory(
            prefix="despur", dir=parent, ignore_cleanup_errors=True
        ) as name,
        # A driver that is killed can't clean up, but its end of this pipe closes. Ray's processes
        # then get a few seconds to end.
        subprocess.Popen(
            ["sh", "-c", 'read -r _; sleep 3; rm -rf -- "$0"', name],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        ) as cleaner,
    ):
        try:
            yield Path(name)
        finally:
            cleaner.kill()
