"""What the names of topics say: which are twins, which belong together, and to which robot."""

import itertools
import re
from collections.abc import Collection, Iterable

TRANSPORTS = ("zstd", "compressedDepth", "compressed", "ffmpeg", "foxglove", "h264", "theora")
"""What image_transport's plug-ins add to a topic's name, the most faithful first."""

_STAGES = ("image_rect_color", "image_color", "image_raw", "image_rect", "image_mono", "image")
"""One camera's pictures on their way through image_proc, the most useful first."""

_INFRARED = ("ir", "infra", "infrared", "thermal", "lwir", "amplitude")


def base_topic(topic: str) -> str:
    """Return an image topic without its transport."""
    rest, _, last = topic.rpartition("/")
    return rest if rest and last in TRANSPORTS else topic


def info_topics(image_topic: str) -> tuple[str, str]:
    """Name the `CameraInfo` topics that may belong to an image topic: under it, and beside it."""
    folder, slash, _ = (base := base_topic(image_topic)).rpartition("/")
    return f"{base}/camera_info", f"{folder}{slash}camera_info"


def is_rectified(topic: str) -> bool:
    """Tell whether a topic is named as rectified, which nothing in its messages says."""
    return bool({"rect", "rectified", "undistorted"} & set(_words(topic)))


def named_content(topic: str) -> str:
    """Return `depth`, `infrared`, `other` or nothing, by the last word that tells."""
    for word in reversed(_words(topic)):
        if word == "depth":
            return word
        if word in _INFRARED:
            return "infrared"
        if word in ("confidence", "disparity"):
            return "other"
    return ""


def best_of_twins(counts: dict[str, int]) -> list[str]:
    """Of each camera's topics keep one: of those that have nearly all its frames, the best."""
    cameras: dict[str, list[str]] = {}
    for topic in counts:
        folder, _, stage = (base := base_topic(topic)).rpartition("/")
        cameras.setdefault(f"{folder}/" if stage in _STAGES else base, []).append(topic)
    best = []
    for twins in cameras.values():
        enough = 0.9 * max(counts[topic] for topic in twins)
        best.append(min((topic for topic in twins if counts[topic] >= enough), key=_rank))
    return sorted(best)


def closest(topic: str, others: Iterable[str]) -> list[str]:
    """Return those of `others` that share the most namespaces with a topic."""
    shared = {}
    for each in others:
        pairs = zip(_parts(topic), _parts(each), strict=False)
        shared[each] = len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))
    return [each for each, count in shared.items() if count == max(shared.values())]


def of_other_robots(camera: str, topics: Collection[str], images: Collection[str]) -> set[str]:
    """Return the topics in the namespace of a robot that does not carry a camera.

    A robot's namespace is one with TF or odometry of its own.
    """
    robots: dict[str, bool] = {}
    for topic in topics:
        *folders, name = _parts(topic)
        if folders and name in ("tf", "tf_static", "odom"):
            namespace = "/".join(folders)
            robots[namespace] = robots.get(namespace, False) or name != "odom"
    own = any(is_under(camera, namespace) for namespace in robots)
    foreign = [
        namespace
        for namespace, has_tf in robots.items()
        if not is_under(camera, namespace)
        and not any(is_under(namespace, each) for each in robots if is_under(camera, each))
        and (
            own
            or is_under(re.sub(r"\d+", "0", camera), re.sub(r"\d+", "0", namespace))
            or (has_tf and any(is_under(image, namespace) for image in images))
        )
    ]
    return {topic for topic in topics if any(is_under(topic, each) for each in foreign)}


def is_under(topic: str, namespace: str) -> bool:
    """Tell whether a topic lies in a namespace, at any depth."""
    return _parts(topic)[: len(_parts(namespace))] == _parts(namespace)


def _rank(topic: str) -> tuple[int, int]:
    stage, last = base_topic(topic).rpartition("/")[2], topic.rpartition("/")[2]
    transport = TRANSPORTS.index(last) if last in TRANSPORTS else -1
    return transport, _STAGES.index(stage) if stage in _STAGES else 0


def _parts(topic: str) -> list[str]:
    return [part for part in topic.split("/") if part]


def _words(topic: str) -> list[str]:
    return re.findall("[a-z]+", base_topic(topic).lower())
