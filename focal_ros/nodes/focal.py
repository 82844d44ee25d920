"""The `focal` node: scores the newest frame, and serves `FindView`."""

import functools
import threading
import time
from collections.abc import Callable

import numpy as np
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from focal_ros.batclip.settings import BatclipConfig
from focal_ros.canonical.settings import CanonicalConfig
from focal_ros.drawing import annotate
from focal_ros.frost.repair import reported_name
from focal_ros.msg import Corruption, ViewScore
from focal_ros.nodes.base import ERROR, OK, WARN, BaseNode, Status
from focal_ros.nodes.classifications import Classifications
from focal_ros.nodes.inputs.camera_infos import CameraInfos
from focal_ros.nodes.inputs.freshness import watch_clock
from focal_ros.nodes.inputs.images import ImageSubscriber
from focal_ros.nodes.inputs.posed_frames import PosedFrames
from focal_ros.nodes.ros import FRAMES, listen_to_tf, send, subscribed
from focal_ros.nodes.searching.adapting import adapt
from focal_ros.nodes.searching.embedding import Embeddings
from focal_ros.nodes.searching.goals import GoalServer
from focal_ros.nodes.searching.remembering import Remembering, serve_where
from focal_ros.nodes.searching.repairing import RepairPublisher
from focal_ros.nodes.searching.teaching import serve_saving, serve_teach
from focal_ros.nodes.settings import FocalNodeConfig
from focal_ros.recordings import messages
from focal_ros.scoring.scorer import ScorerConfig
from focal_ros.search.loop import Search
from focal_ros.search.models import Models, load_models
from focal_ros.search.settings import SearchConfig
from focal_ros.search.types import Goal, Outcome
from focal_ros.slots.settings import SlotsConfig

_REPORT_LASTS_S = 2.0


class FocalNode(BaseNode):
    """Scoring needs only images; a search also needs TF and the planner."""

    live = (
        *("prompts", "top_labels", "click_starts_goal", "max_moves", "deadline_s", "settle_s"),
        *("sure_confidence", "unsure_confidence", "min_gain_per_m", "target_range_m"),
        *("inventory_radius_m", "max_travel_m"),
    )

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._goals: GoalServer | None = None
        self._embedding = threading.Lock()
        self._reported: tuple[float, str] = (-np.inf, "")

    def prepare(self) -> None:
        """Load the recogniser and any map to imagine views from."""
        self._prompts = self.config(ScorerConfig).prompts
        self._models = load_models(
            self.config(ScorerConfig),
            self.config(SearchConfig),
            self.config(CanonicalConfig),
            self.config(SlotsConfig),
            self.config(BatclipConfig),
            live=True,
        )
        self._adapter = self._models.encoder.adapter if self._models.encoder else None

    def start(self) -> None:
        """Follow the camera and take goals."""
        self._score = self.advertise(ViewScore, "focal/score", FRAMES)
        self._annotated = self.advertise(Image, "focal/image_annotated")
        self.subscribe(Corruption, "frost/corruption", self._on_corruption)
        self._standard = Classifications(self, "focal/classification")
        self._images, infos = ImageSubscriber.colour(self), CameraInfos(self)
        repair, encoder = self._models.repair, self._models.encoder
        self._repairing = repair and RepairPublisher(self, repair, infos)
        head = encoder.pose_head if encoder else None
        self._embeddings = head and Embeddings(self, head)
        self._reset()
        self._posed = PosedFrames(self, self._images, infos, listen_to_tf(self))
        remembers = self._models.memory
        self._remembering = Remembering(self, self._posed, self._models) if remembers else None
        if not self._goals:
            self._goals = GoalServer(self, self._begin)
            serve_teach(self)
            serve_where(self, self._current, lambda: self._remembering)
        serve_saving(self, self._models.taught)
        self._goals.connect(self._posed)
        self._images.on_failure = functools.partial(self._goals.end_all, Outcome.ERROR)
        self._images.process(self._on_frame, self._reset)
        watch_clock(self, self._on_jump)
        if self._adapter:
            adapt(self, self._adapter)

    def stop(self) -> None:
        """End the search, which cancels its move."""
        assert self._goals
        self._goals.end_all(Outcome.CANCELLED, "The focal node is stopping.")

    def wind_down(self, spin_once: Callable[[float], None]) -> None:
        """Let a running goal's client hear how it ended."""
        if self._goals and self._goals.busy:
            self.halt()
            until_s = time.monotonic() + 0.3
            while time.monotonic() < until_s:
                spin_once(0.02)

    def status(self) -> Status:
        """Report the camera and whether a search is running."""
        assert self._goals
        adaptation = self._adapter.status() if self._adapter else {}
        labels = len(self._models.steering.labels)
        level, text, values = self._images.status(
            searching=self._goals.busy, labels=labels, **adaptation
        )
        if problem := self._goals.problem():
            return ERROR, problem, values
        camera = self._posed.freshness
        if level == OK and camera.why and (problem := camera.problem()):
            return WARN, f"Scoring, but unable to search. {problem}", values
        if level == OK and self._remembering and self._remembering.problem:
            return WARN, self._remembering.problem, values
        return level, text, values

    def _reset(self) -> None:
        with self._embedding:
            self._models = self._models.restarted(self._reported_corruption)
        self._reported = (-np.inf, "")
        if self._repairing:
            self._repairing.reset()
        if self._embeddings:
            self._embeddings.reset()

    def _on_jump(self, reason: str) -> None:
        assert self._goals
        self._goals.end_all(Outcome.NO_INPUT, reason)
        self._posed.tree.forget_motion()
        if self._remembering:
            self._remembering.restart()

    def _on_corruption(self, message: Corruption) -> None:
        self._reported = (time.monotonic(), reported_name(message))

    def _reported_corruption(self) -> str | None:
        when_s, corruption = self._reported
        return corruption if time.monotonic() - when_s < _REPORT_LASTS_S else None

    def _current(self) -> Models:
        """Return the models for the present prompts, embedding new ones off the executor."""
        with self._embedding:
            if (prompts := tuple(self.get_parameter("prompts").value or ())) != self._prompts:
                self._models, self._prompts = self._models.with_prompts(prompts), prompts
            return self._models

    def _begin(self, goal: Goal) -> Search:
        if self._embeddings:
            self._embeddings.reset()
        mapper = self._remembering.mapper if self._remembering else None
        return Search(self._current(), goal, self.config(SearchConfig), mapper)

    def _on_frame(self, header: Header, rgb: np.ndarray) -> None:
        outputs = (self._score, self._annotated)
        embedding = self._embeddings and self._embeddings.wanted
        scoring = self._standard.wanted or embedding or subscribed(*outputs)
        raw = rgb
        scoring = scoring or bool(self._adapter and not self._adapter.frozen)
        if self._repairing and (scoring or self._repairing.wanted):
            rgb = self._repairing(header, raw)
        if not scoring:
            return
        steering = self._current().steering
        (score,) = steering.rate([rgb], raw)
        fields = score.summary(steering.labels, self.config(FocalNodeConfig).top_labels)
        labels, chances, energy = fields["labels"], fields["probabilities"], fields["energy"]
        send(self._score, {"header": header, **fields})
        self._standard.send(header, labels, chances)
        if self._embeddings and score.pose_embedding is not None:
            self._embeddings.send(header, energy, score.pose_embedding)
        if subscribed(self._annotated):
            lines = [
                f"energy {energy:.4f}",
                *(f"{p:.0%} {label}" for label, p in zip(labels, chances, strict=True)),
            ]
            send(self._annotated, messages.image(header, annotate(rgb, lines)))
