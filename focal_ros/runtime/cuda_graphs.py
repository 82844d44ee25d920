"""Replays a model from CUDA graphs, which are all recorded when it is opened.

Recording while another thread uses the GPU is undefined behaviour. So whatever uses the GPU calls
`use_gpu` first, and a model that is opened once other threads have done so gets no graphs.
"""

import threading
import warnings
import weakref
from collections.abc import Callable

import torch
from torch import Tensor

from focal_ros.errors import ModelError
from focal_ros.progress import say

Forward = Callable[[Tensor, Tensor], tuple[Tensor, ...]]

_RECORDING = threading.Lock()
_USERS: weakref.WeakSet[threading.Thread] = weakref.WeakSet()


def use_gpu() -> None:
    """Wait for any recording to end, and allow none by another thread while this one lives."""
    with _RECORDING:
        _USERS.add(threading.current_thread())


@torch.no_grad()
def graphed(eager: Forward, pixels: Tensor, norms: Tensor) -> Forward:
    """Return a faster `eager`, whose outputs hold until its next call.

    Args:
        eager: The model.
        pixels: The largest batch, a power of two, on the GPU. Every graph reads from it.
        norms: Any set, on the GPU. Every graph reads from it too.
    """
    with _RECORDING:
        if any(each.is_alive() for each in set(_USERS) - {threading.current_thread()}):
            say("Running without CUDA graphs, since other threads already use the GPU.")
            return eager
        if _waits_for_gpu(eager, pixels[:1], norms):
            say("Running without CUDA graphs, since the model reads values on the host.")
            return eager
        # The smaller graphs fit into the memory of the largest, if that comes first.
        sizes = [len(pixels) >> halvings for halvings in range(len(pixels).bit_length())]
        graphs, outputs = {size: torch.cuda.CUDAGraph() for size in sizes}, {}
        pool, stream = torch.cuda.graph_pool_handle(), torch.cuda.Stream()
        for size, graph in graphs.items():
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(3):
                    eager(pixels[:size], norms)
            try:
                with torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"):
                    outputs[size] = eager(pixels[:size], norms)
            except RuntimeError as error:  # It can leave torch's allocator unfit for eager use.
                raise ModelError(
                    f"The model cannot be recorded as a CUDA graph: {error!r:.200}. "
                    "Set device to 'cpu'."
                ) from error

    def replay(new_pixels: Tensor, new_norms: Tensor) -> tuple[Tensor, ...]:
        count = len(new_pixels)
        size = 1 << (count - 1).bit_length()
        pixels[:count].copy_(new_pixels)
        norms.copy_(new_norms)
        graphs[size].replay()
        return tuple(output[:count] for output in outputs[size])

    return replay


def _waits_for_gpu(eager: Forward, pixels: Tensor, norms: Tensor) -> bool:
    """Tell whether the model synchronises with the host, which no graph may."""
    eager(pixels, norms)  # Libraries may synchronise as they start up.
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Synchronization debug mode is a prototype")
        torch.cuda.set_sync_debug_mode("error")
    try:
        eager(pixels, norms)
    except RuntimeError:
        return True
    finally:
        torch.cuda.set_sync_debug_mode(before)
    return False
