"""Sockets other than TCP, UDP and Unix ones, each in a network namespace of its own."""

import json

import pytest

SCRIPT = """
import json, socket, sys
if sys.argv[1] == "netlink":
    sender, receiver = (socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_USERSOCK)
                        for _ in range(2))
    receiver.bind((0, 0))
    address = receiver.getsockname()
elif sys.argv[1] == "packet":
    sender, receiver = (socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(0x88B5))
                        for _ in range(2))
    address = "lo", 0x88B5
else:
    sender, receiver = (socket.socket(socket.AF_INET, socket.SOCK_RAW, int(sys.argv[1]))
                        for _ in range(2))
    address = "127.0.0.1", 0
sent = received = 0
for _ in range(500):
    sent += sender.sendto(bytes(8000), address)
    received += len(receiver.recv(9000))
print(json.dumps({"sent_bytes": sent, "received_bytes": received}))
"""

OWN_NETWORK = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


@pytest.mark.parametrize(
    ("kind", "options"), [("netlink", []), ("packet", ["--light"]), ("253", []), ("17", [])]
)
def test_their_bytes_are_counted(record, scratch, kind, options):
    job = ["sh", "-c", '"$@" >truth', "sh", "/usr/bin/python3", "-c", SCRIPT, kind]
    network = record(*job, wrapper=OWN_NETWORK, options=options).fingerprint["network"]
    truth = json.loads((scratch / "truth").read_text())

    assert network["other"] == truth
    assert {key: network[key] for key in truth} == truth
    assert network["udp"]["sent_bytes"] == 0
