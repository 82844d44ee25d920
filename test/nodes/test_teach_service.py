from support.ros import TEAPOT, simulation

# isort: split
from focal_ros.srv import StateFile, Teach

from focal_ros.nodes.ros import fill
from focal_ros.recognition.examples import list_albums


def test_the_service_teaches_what_later_goals_name(tmp_path):
    with simulation(answer_model="", max_moves=3) as ros:

        def teach(label):
            with ros.service(Teach, "focal/teach") as client:
                reply = client.call_async(fill(Teach.Request(), {"label": label, "target": TEAPOT}))
                ros.until(reply.done, 150)
                return reply.result()

        def save():
            return ros.call(StateFile, "focal/save_examples", StateFile.Request(path=str(tmp_path)))

        assert not save().success
        refused = teach("../PN-9")
        assert not refused.success and "Cannot teach" in refused.message
        taught = teach("PN-9")
        assert taught.success and "Learned 'PN-9'" in taught.message, taught.message
        assert ros.set("focal", prompts=["mug", "bowl"]).successful
        result = ros.result(ros.send(target=TEAPOT)[0])
        assert (result.outcome, result.label) == ("found", "PN-9")
        assert save().success and save().success
    assert [album.label for album in list_albums(tmp_path)] == ["PN-9"]
