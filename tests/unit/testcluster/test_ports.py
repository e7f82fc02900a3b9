"""A port that the harness hands out stays free until its server starts."""

import socket

import pytest

from testcluster import linux


def test_a_port_is_kept_from_other_sockets_but_not_from_its_server():
    [port] = linux.free_ports(1)

    with socket.socket() as other, pytest.raises(OSError, match="already in use"):
        other.bind(("127.0.0.1", port))
    with socket.create_server(("127.0.0.1", port)), socket.create_connection(("127.0.0.1", port)) as client:
        assert client.getpeername()[1] == port
