"""Settings of online adaptation."""

import dataclasses
from typing import Annotated

import msgspec

from focal_ros.settings import Settings


@dataclasses.dataclass(frozen=True)
class BatclipConfig(Settings):
    """Adapting CLIP to a lasting shift."""

    batclip: bool = False
    """Adapt CLIP to the frames that it scores."""

    batclip_state: str = ""
    """A saved state to start from. Without `batclip` it is used frozen."""

    batclip_every: Annotated[int, msgspec.Meta(ge=4, le=100_000)] = 160
    """New, different frames for each step of learning. The first few steps come sooner."""

    @property
    def wanted(self) -> bool:
        """Whether there is anything to adapt or to apply."""
        return self.batclip or bool(self.batclip_state)
