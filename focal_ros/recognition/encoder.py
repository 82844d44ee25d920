"""Runs CLIP on crops, under the normalisation that FROST chooses and BATCLIP adapts."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from focal_ros.batclip.adapter import Adapter, Snapshot
from focal_ros.frost.codebook import UNDEGRADED, Diagnosis
from focal_ros.frost.repair import NormSetChooser
from focal_ros.recognition.catalogue import Catalogue
from focal_ros.runtime.network import Network
from focal_ros.runtime.pixels import on_host
from focal_ros.scoring.scorer import ViewScorer
from focal_ros.trajectory.head import PoseHead


@dataclasses.dataclass(frozen=True, eq=False)
class Encoded:
    """What CLIP makes of one crop."""

    similarity: np.ndarray
    """Its cosine to each label."""

    condition: Diagnosis
    pose_embedding: np.ndarray | None
    embedding: np.ndarray


@dataclasses.dataclass(frozen=True)
class CropEncoder:
    """Serves one stream of frames, since FROST's choice depends on the frames before."""

    scorer: ViewScorer
    chooser: NormSetChooser | None = None
    adapter: Adapter | None = None
    """It learns from whole frames, and so changes the energies."""

    pose_head: PoseHead | None = None
    snapshot: Snapshot | None = None
    """An adaptation that stays as it is, in place of `adapter`."""

    @property
    def network(self) -> Network:
        """CLIP's image tower."""
        return self.scorer.encoder.network

    def encode(
        self, crops: Sequence[np.ndarray], rgb: np.ndarray | None, catalogue: Catalogue
    ) -> list[Encoded]:
        """Encode crops of the frame `rgb`, or imagined pictures."""
        network, condition = self.network, UNDEGRADED
        pixels = network.staged(crops)
        if self.chooser and rgb is not None:
            whole = pixels if crops[0] is rgb else network.staged([rgb])
            condition = self.chooser.choose(on_host(whole[0]))
        return self.encode_under(pixels, [condition] * len(pixels), catalogue)

    def encode_under(
        self, pixels: np.ndarray, conditions: Sequence[Diagnosis], catalogue: Catalogue
    ) -> list[Encoded]:
        """Encode a batch that is at the network's size, each row under its own condition."""
        network, head, encoded = self.network, self.pose_head, {}
        snapshot = self.adapter.snapshot if self.adapter else self.snapshot
        choices = [(each.norm_set, each.blend) for each in conditions]
        for name, blend in dict.fromkeys(choices):
            rows = [row for row, other in enumerate(choices) if other == (name, blend)]
            given = self.chooser.codebook.norms(blend) if self.chooser else network.own_norms
            norms, prompts = given, catalogue.prompts
            if snapshot:
                norms, prompts = snapshot.apply(name, norms, prompts)
            embeddings, *posed = network.outputs(
                pixels[rows], norms, lambda found: [found[0], head(found[1])] if head else found[:1]
            )
            embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
            similarity = dataclasses.replace(catalogue, prompts=prompts).similarity(embeddings)
            for at, row in enumerate(rows):
                pose_embedding = posed[0][at] if head else None
                encoded[row] = Encoded(
                    similarity[at], conditions[row], pose_embedding, embeddings[at]
                )
                if self.adapter and catalogue.prompts is self.scorer.vocabulary:
                    label = int(similarity[at].argmax())
                    self.adapter.observe(on_host(pixels[row]), embeddings[at], label, name, given)
        return [encoded[row] for row in range(len(pixels))]

    def restarted(self, reported: Callable[[], str | None] | None = None) -> "CropEncoder":
        """Return one for another stream, with what BATCLIP has learned. See `NormSetChooser`."""
        old = self.chooser
        fresh = old and NormSetChooser(old.codebook, reported or old.reported)
        return dataclasses.replace(self, chooser=fresh)

    def pinned(self) -> "CropEncoder":
        """Return one whose energies stay comparable, whatever is learned from now on."""
        snapshot = self.adapter.snapshot if self.adapter else self.snapshot
        return dataclasses.replace(self, adapter=None, snapshot=snapshot)
