"""Who is holding an emergency stop."""

import dataclasses
import math
from collections.abc import Mapping

_CLOCK_STEP_S = 1.0


@dataclasses.dataclass
class _Button:
    name: str
    """Of its node; empty if the ROS graph has never listed it."""

    pressed_s: float = -math.inf
    released_s: float = -math.inf
    restarted: bool = False
    """A newer publisher of the same node name has said false."""


class StopHolds:
    """A publisher's true holds until that publisher says false.

    If it vanishes meanwhile, only a publisher that starts afterwards releases its hold: the
    restarted driver, or a person with `ros2 topic pub`. Another button's heartbeat does not.
    """

    def __init__(self) -> None:
        self._buttons: dict[bytes | None, _Button] = {}

    def hear(
        self, sender: bytes | None, sent_s: float, pressed: bool, present: Mapping[bytes, str]
    ) -> None:
        """Note a message. Copies of it may come later, and out of order.

        Args:
            sender: Its publisher; None for an unknown one of several, whose false counts nothing.
            sent_s: When it was sent, by the publisher's clock.
            pressed: What it says.
            present: The node name of each publisher that now exists.
        """
        if sender is None and not pressed:
            return
        if sender not in self._buttons:
            name = present.get(sender or b"", "")
            if not pressed:
                self._succeed(name, present)
            self._buttons[sender] = _Button(name)
        button = self._buttons[sender]
        if not pressed:
            button.released_s = max(button.released_s, sent_s)
        elif sent_s < button.released_s - _CLOCK_STEP_S:
            button.pressed_s, button.released_s = sent_s, -math.inf
        else:
            button.pressed_s = max(button.pressed_s, sent_s)

    def holders(self, present: Mapping[bytes, str]) -> list[str]:
        """Name the nodes that hold the stop; a name is empty where it is not known."""
        return [
            present.get(sender or b"", button.name)
            for sender, button in self._buttons.items()
            if button.pressed_s >= button.released_s
            and not (button.restarted and sender not in present)
        ]

    def _succeed(self, name: str, present: Mapping[bytes, str]) -> None:
        for sender, button in list(self._buttons.items()):
            if sender not in present if button.name else len(present) <= 1:
                del self._buttons[sender]
            elif name and button.name == name:  # DDS lists a killed publisher for a while yet.
                button.restarted = True
