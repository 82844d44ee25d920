"""Starts and stops the page's web server."""

import contextlib
import io
import socket

import viser

from focal_ros.errors import SettingError
from focal_ros.page.settings import ViewerConfig
from focal_ros.progress import say


def start_server(config: ViewerConfig) -> tuple[viser.ViserServer, str]:
    """Return the server, and the address to open."""
    address = config.address
    try:  # viser would take any failure for a busy port, and never return.
        with socket.socket(socket.AF_INET if address.version == 4 else socket.AF_INET6) as probe:
            probe.bind((str(address), 0))
    except OSError as error:
        raise SettingError(
            f"Cannot listen on {address}: {error.strerror}. Give an address of this machine."
        ) from None
    with contextlib.redirect_stdout(io.StringIO()):
        server = viser.ViserServer(str(address), config.port, label="focal_ros", verbose=False)
    server.gui.configure_theme(show_logo=False, show_share_button=False)  # Sharing opens a tunnel.
    if not address.is_loopback:
        say("The page has no login: whoever can reach this machine can see it and use it.")
    name = str(address) if address.version == 4 else f"[{address}]"
    return (
        server,
        f"http://{socket.gethostname() if address.is_unspecified else name}:{server.get_port()}",
    )


def stop_server(server: viser.ViserServer) -> None:
    """Stop without a word on the standard output, which may hold JSON."""
    with contextlib.redirect_stdout(io.StringIO()):
        server.stop()
