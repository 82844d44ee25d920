"""Settings of the live page."""

import dataclasses
import ipaddress
from typing import Annotated

import msgspec

from focal_ros.errors import SettingError
from focal_ros.settings import Settings


@dataclasses.dataclass(frozen=True)
class ViewerConfig(Settings):
    """The live page."""

    host: str = "127.0.0.1"
    """The address to listen on. With `0.0.0.0`, anyone on the network can use the page."""

    port: Annotated[int, msgspec.Meta(ge=1, le=65535)] = 8080
    """The next free one is taken if it is busy."""

    max_gaussians: Annotated[int, msgspec.Meta(ge=100)] = 600_000
    """A larger scene is drawn more coarsely. Lower it for a phone, or a browser without a GPU."""

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            _ = self.address
        except ValueError:
            raise SettingError(
                f"host cannot be '{self.host}'. Give an IP address of this machine, or 0.0.0.0."
            ) from None

    @property
    def address(self) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
        """`host` as a number."""
        return ipaddress.ip_address("127.0.0.1" if self.host == "localhost" else self.host)
