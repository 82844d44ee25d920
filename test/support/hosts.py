"""Network namespaces that stand in for hosts. Nothing in them reaches any other network."""

import contextlib
import subprocess
import time
import uuid

import pytest


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True).stdout


@contextlib.contextmanager
def host():
    """Yield the name of a host that has only a loopback."""
    name = f"focal_{uuid.uuid4().hex[:8]}"
    try:
        ip("netns", "add", name)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs iproute2, and the right to make network namespaces")
    try:
        ip("-n", name, "link", "set", "lo", "up")
        yield name
    finally:
        ip("netns", "delete", name)


@contextlib.contextmanager
def two_hosts():
    """Yield two hosts on one cable, whose ends are both called `cable`."""
    with host() as first, host() as second:
        ip("-n", first, "link", "add", "cable", "type", "veth", "peer", "cable", "netns", second)
        for number, name in enumerate((first, second), 1):
            ip("-n", name, "address", "add", f"10.77.0.{number}/24", "dev", "cable")
            ip("-n", name, "link", "set", "cable", "up")
        # Fast DDS lists the interfaces once, and skips a cable that is not running yet.
        until_s = time.monotonic() + 5
        for name in (first, second):
            while b"state UP" not in ip("-n", name, "link", "show", "cable"):
                assert time.monotonic() < until_s
                time.sleep(0.05)
        yield first, second


def on(name, *command):
    """Return a command that runs on a host, with shared memory of its own."""
    own_memory = 'mount -t tmpfs none /dev/shm && exec "$@"'
    return ["ip", "netns", "exec", name, "sh", "-c", own_memory, "sh", *map(str, command)]
