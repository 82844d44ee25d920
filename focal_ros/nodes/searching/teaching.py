"""The `focal` node's services for teaching."""

from pathlib import Path

from rclpy.action import ActionClient
from rclpy.callback_groups import ReentrantCallbackGroup

from focal_ros.action import FindView
from focal_ros.errors import SettingError
from focal_ros.nodes.base import BaseNode
from focal_ros.nodes.searching.goals import ACTION
from focal_ros.recognition.taught import Taught
from focal_ros.search.types import Outcome
from focal_ros.srv import StateFile, Teach


def serve_teach(node: BaseNode) -> None:
    """Serve `focal/teach` by a goal. It outlives deactivation, so that its caller gets a reply."""
    group = ReentrantCallbackGroup()  # Waiting for the goal must hold up no other callback.
    client = ActionClient(node, FindView, ACTION, callback_group=group)

    async def teach(request: Teach.Request, response: Teach.Response) -> Teach.Response:
        goal = FindView.Goal(kind="teach", text=request.label, target=request.target)
        if not (handle := await client.send_goal_async(goal)).accepted:
            response.message = "Nothing was taught: a search is running, or the node is not active."
            return response
        result = (await handle.get_result_async()).result
        response.success, response.message = result.outcome == Outcome.FOUND.value, result.message
        return response

    node.create_service(Teach, "focal/teach", teach, callback_group=group)


def serve_saving(node: BaseNode, taught: Taught) -> None:
    """Serve `focal/save_examples` until deactivation."""

    def save(request: StateFile.Request) -> str:
        if not request.path:
            raise SettingError("Give the examples folder to save in as `path`.")
        lessons = taught.save(folder := Path(request.path).expanduser().absolute())
        return f"{folder} holds what was taught since the start: {lessons} in all."

    node.serve(StateFile, "focal/save_examples", save)
