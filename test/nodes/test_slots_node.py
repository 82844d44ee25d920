import numpy as np
import pytest
from support.ros import running, simulation

# isort: split
from focal_ros.msg import Things, ViewScore
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from vision_msgs.msg import Detection3DArray

from focal_ros.bench.slots.scenes import fg_ari, points_of
from focal_ros.nodes.ros import send
from focal_ros.recordings import messages
from focal_ros.slots.examples import training_scene

SIDE_TABLE = {"point": {"x": 2.55, "y": 1.5, "z": 0.6}}


def test_the_node_locates_things_and_a_goal_returns_the_inventory(scorer):
    settings = {"slots.enabled": True, "start": (1.5, 1.4, 0), "max_moves": 1, "stale_s": 5.0}
    with simulation("frost", **settings, camera_hz=4, real_time_factor=2, answer_model="") as ros:
        scores = ros.collect(ViewScore, "focal/score")
        detected = ros.collect(Detection3DArray, "focal/detections")
        result = ros.result(ros.send(kind="inventory", target=SIDE_TABLE)[0])
        found, masks = ros.collect(Things, "slots/things"), ros.collect(Image, "slots/masks")
        ros.until(lambda: found and masks and scores and detected)
    banana = next(each for each in result.inventory.things if each.label == "banana")
    assert messages.read_xyz(banana.position) == pytest.approx((2.5, 1.45, 0.57), abs=0.06)
    boxes = {each.id: each.bbox.center.position for each in detected[0].detections}
    assert boxes == {str(each.id): each.position for each in result.inventory.things}
    assert (result.inventory.header.frame_id, masks[0].encoding) == ("sim/map", "mono16")
    assert found[0].header.frame_id == "sim/camera_optical_frame"
    assert any(each.label and 0.3 < each.position.z < 2 for each in found[0].things)


def test_a_point_cloud_is_split_and_named_through_the_camera(scorer):
    (frame,) = training_scene([5, 3]).views(1, 224)
    fields = [
        {"name": name, "offset": 4 * i, "datatype": 7, "count": 1} for i, name in enumerate("xyz")
    ]
    data = points_of(frame).astype(np.float32).view(np.uint8).ravel()
    cloud = {"height": 224, "width": 224, "fields": fields, "point_step": 12, "row_step": 2688}
    with running({"slots": {"cloud_topic": "points"}}, "robot") as ros:
        found, masks = ros.collect(Things, "slots/things"), ros.collect(Image, "slots/masks")
        kinds = {"points": PointCloud2, "camera/image_raw": Image, "camera/camera_info": CameraInfo}
        clouds, images, infos = (ros.node.create_publisher(k, n, 1) for n, k in kinds.items())

        def named():
            header = messages.header(7, "eye")
            send(images, messages.image(header, frame.rgb))
            send(infos, messages.camera_info(header, frame.camera))
            send(clouds, {"header": header, **cloud, "data": data[:100]})
            ros.spin(0.1)
            send(clouds, {"header": header, **cloud, "data": data})
            ros.spin(0.2)
            return masks and found and found[-1].things[0].label

        ros.until(named)
    assert fg_ari(frame.instance, np.frombuffer(masks[0].data, np.uint16)) > 0.7
    assert found[-1].header.stamp.sec == 7 and 0.5 < found[-1].things[0].position.z < 1.4
