"""A node that is still loading ends on a signal, whatever a library does with it."""

import signal
import subprocess
import sys

import pytest
from support.ros import new_domain

NODE = """
import contextlib, hashlib, os, sys, threading, time
from focal_ros.nodes.__main__ import main
from focal_ros.nodes.camera import CameraNode

def swallow():
    with contextlib.suppress(KeyboardInterrupt):
        print("loading", flush=True)
        time.sleep(60)

def prepare(self):
    {}

CameraNode.prepare, CameraNode.start = prepare, lambda self: print("started")
sys.exit(main())
"""
LIBRARIES = {
    "swallows it and finishes": "swallow()",
    "swallows it and goes on": "swallow(); time.sleep(60)",
    "stays in native code": (
        "threading.Timer(0.5, os.write, (1, b'loading\\n')).start(); "
        "hashlib.pbkdf2_hmac('sha256', b'', b'', 2**31 - 1)"
    ),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_loading_node_ends_quietly_without_starting(library):
    new_domain()
    command = [sys.executable, "-c", NODE.format(LIBRARIES[library]), "camera"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as node:
        try:
            assert node.stdout.readline() == "loading\n"
            node.send_signal(signal.SIGINT)
            assert node.wait(20) == 0 and not node.stdout.read()
        finally:
            node.kill()
