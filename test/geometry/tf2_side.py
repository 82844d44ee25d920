"""Answers with the real tf2, under the system's Python. It reads and writes JSON."""

import json
import sys

import tf2_py
from genpy import Duration, Time
from geometry_msgs.msg import Quaternion, TransformStamped, Vector3


def stamp(seconds):
    return Time(0, round(seconds * 1e9))


def attempt(call, *arguments):
    try:
        return call(*arguments)
    except tf2_py.TransformException:
        return None


def answers(case):
    buffer = tf2_py.BufferCore(Duration(case["keep_s"]))
    for parent, child, stamp_s, pose, static in case["transforms"]:
        message = TransformStamped(child_frame_id=child)
        message.header.frame_id, message.header.stamp = parent, stamp(stamp_s)
        message.transform.translation = Vector3(*pose[:3])
        message.transform.rotation = Quaternion(*pose[3:])
        (buffer.set_transform_static if static else buffer.set_transform)(message, "test")
    for target, source, stamp_s in case["queries"]:
        if found := attempt(buffer.lookup_transform_core, target, source, stamp(stamp_s or 0)):
            p, q = found.transform.translation, found.transform.rotation
            yield found.header.stamp.to_sec(), (p.x, p.y, p.z), (q.x, q.y, q.z, q.w)
        else:
            yield None


json.dump([list(answers(case)) for case in json.load(sys.stdin)], sys.stdout)
