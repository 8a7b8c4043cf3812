"""Reaching a cluster."""

import pytest

from despur.cluster.remote import joined
from despur.errors import InputError
from support import needs
from support.servers import free_ports
from support.studies import despur


@pytest.mark.parametrize("address", ["local", "127.0.0.1", "ray://127.0.0.1:10001", "127.0.0.1:x"])
def test_run_takes_only_a_heads_address(address):
    with pytest.raises(InputError, match="expected the head's HOST:PORT"), joined(address):
        pass


def test_an_address_where_nothing_answers_is_bad_input():
    needs.isolation()
    [port] = free_ports(1)
    with pytest.raises(InputError, match="no Ray head answers"), joined(f"127.0.0.1:{port}"):
        pass
    token = {"RAY_AUTH_TOKEN": "0" * 64}
    done = despur("follow", "any", "--address", f"http://127.0.0.1:{port}", env=token, status=2)
    assert "no Ray dashboard answers" in done.stderr


def test_a_scheme_is_never_imported():
    done = despur("stop", "any", "--address", "this://127.0.0.1", status=2)
    assert "expected the dashboard's URL" in done.stderr
    assert "Zen of Python" not in done.stdout
