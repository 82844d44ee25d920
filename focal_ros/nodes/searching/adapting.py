"""The `focal` node's online adaptation: its thread and its services."""

from pathlib import Path

from std_srvs.srv import SetBool, Trigger

from focal_ros.batclip.adapter import Adapter
from focal_ros.nodes.base import BaseNode
from focal_ros.srv import StateFile


def adapt(node: BaseNode, adapter: Adapter) -> None:
    """Learn in the background, and serve `focal/batclip/*`, until the node is deactivated."""

    def freeze(request: SetBool.Request) -> str:
        adapter.frozen = request.data
        return "Frozen." if request.data else "Adapting."

    def reset(_: Trigger.Request) -> str:
        adapter.reset()
        return "Back at the source weights."

    def save(request: StateFile.Request) -> str:
        adapter.save(path := Path(request.path).expanduser().absolute())
        return f"Wrote {path}."

    def load(request: StateFile.Request) -> str:
        adapter.load(path := Path(request.path).expanduser().absolute())
        return f"Loaded {path}."

    for kind, act in ((SetBool, freeze), (Trigger, reset), (StateFile, save), (StateFile, load)):
        node.serve(kind, f"focal/batclip/{act.__name__}", act)
    node.work(lambda: adapter.learn_until(node.stopping))
