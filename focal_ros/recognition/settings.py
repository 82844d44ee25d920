"""Settings of the answer."""

import dataclasses

from focal_ros.settings import Settings


@dataclasses.dataclass(frozen=True)
class AnswerConfig(Settings):
    """What names the thing, once CLIP has steered to good views of it."""

    answer_model: str = "ViT-B-16-SigLIP2"
    """An open_clip model, or your own as `package.module:Class`; empty leaves CLIP to answer."""

    answer_pretrained: str = "webli"
    """An open_clip tag for that model, or a checkpoint file."""

    examples: str = ""
    """A folder of photos of your own things, as `DIR/<label>/*.png`. Alone, they are the list.

    What the robot is taught is saved there too.
    """

    @property
    def own_answer_model(self) -> bool:
        """Whether `answer_model` names a user's class."""
        return ":" in self.answer_model.removeprefix("hf-hub:").removeprefix("local-dir:")
