"""Hosts on one machine: network namespaces, joined by a router that can delay and drop packets.

The router is in this process, since not every kernel has netem. It needs root, and /dev/net/tun.
"""

import contextlib
import fcntl
import os
import socket
import struct
import subprocess
import threading
import time
from collections import deque
from select import select

_TUNSETIFF = 0x400454CA
_PACKETS_WITH_NO_HEADER = 0x1001  # IFF_TUN | IFF_NO_PI
_LARGEST_PACKET = 65535
_DESTINATION = slice(16, 20)  # in an IPv4 header


class Host:
    """A network namespace with one address, which lasts until `close`."""

    def __init__(self, number: int) -> None:
        self.address = f"10.77.0.{number}"
        self.name = f"host{number}"
        self.is_cut_off = False
        self.delay = 0.0  # seconds, for each packet from or to this host
        link = f"e2e{os.getpid()}h{number}"
        self.tunnel = os.open("/dev/net/tun", os.O_RDWR)
        fcntl.ioctl(
            self.tunnel, _TUNSETIFF, struct.pack("16sH", link.encode(), _PACKETS_WITH_NO_HEADER)
        )
        script = f"hostname {self.name}; echo; exec cat"
        self._holder = subprocess.Popen(
            ["unshare", "--net", "--uts", "sh", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout
        self._holder.stdout.readline()
        subprocess.run(["ip", "link", "set", link, "netns", str(self._holder.pid)], check=True)
        script = (
            f"ip link set lo up; ip address add {self.address}/24 dev {link}; ip link set {link} up"
        )
        subprocess.run(self.command("sh", "-ec", script), check=True)

    def command(self, *words: str) -> list[str]:
        """Return a command line that runs the words on this host."""
        return ["nsenter", f"--target={self._holder.pid}", "--net", "--uts", *words]

    def close(self) -> None:
        self._holder.communicate()
        os.close(self.tunnel)


class Network:
    """Some hosts, and the thread that carries their packets."""

    def __init__(self, count: int) -> None:
        self.hosts = [Host(number) for number in range(1, count + 1)]
        self._is_open = True
        self._router = threading.Thread(target=self._route, daemon=True)
        self._router.start()

    def heal(self) -> None:
        for host in self.hosts:
            host.is_cut_off = False
            host.delay = 0.0

    def close(self) -> None:
        self._is_open = False
        self._router.join()
        for host in self.hosts:
            host.close()

    def _route(self) -> None:
        senders = {host.tunnel: host for host in self.hosts}
        receivers = {socket.inet_aton(host.address): host for host in self.hosts}
        on_the_way: dict[tuple[Host, Host], deque[tuple[float, bytes]]] = {}
        while self._is_open:
            due = [packets[0][0] for packets in on_the_way.values() if packets]
            patience = min(due, default=time.monotonic() + 0.2) - time.monotonic()
            for tunnel in select(list(senders), [], [], max(patience, 0))[0]:
                packet = os.read(tunnel, _LARGEST_PACKET)
                sender = senders[tunnel]
                receiver = receivers.get(packet[_DESTINATION])
                if receiver and not (sender.is_cut_off or receiver.is_cut_off):
                    arrival = time.monotonic() + sender.delay + receiver.delay
                    on_the_way.setdefault((sender, receiver), deque()).append((arrival, packet))
            for (_, receiver), packets in on_the_way.items():
                while packets and packets[0][0] <= time.monotonic():
                    with contextlib.suppress(OSError):
                        os.write(receiver.tunnel, packets.popleft()[1])
