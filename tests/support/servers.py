"""Servers that a test starts on loopback, and that end with it."""

import os
import socket
import subprocess
from contextlib import contextmanager, suppress
from itertools import islice

import psutil

from support.studies import wait_for

# Linux gives ports from 32768 to any socket, which could take one before its server binds it.
# Ray's workers have those under 20000. Each of pytest's workers has its own thousand between them.
_FIRST = 20_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 12)
_PORTS = iter(range(_FIRST, _FIRST + 1000))


def _is_free(port):
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def free_ports(count):
    return list(islice(filter(_is_free, _PORTS), count))


@contextmanager
def serving(command, log, ready, env=None):
    """Yields once `ready()` is true. On leaving, kills the process and all that it started."""
    with log.open("w") as output:
        process = psutil.Popen(
            list(map(str, command)),
            env=env,
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        wait_for(lambda: process.poll() is not None or ready(), f"{command[0]} to start")
        assert process.poll() is None, log.read_text()
        yield
    finally:
        if process.poll() is None:
            family = [process, *process.children(recursive=True)]
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()
