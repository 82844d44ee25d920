"""What decides about CUDA, with the driver and torch's calls into it replaced."""

import contextlib
import ctypes
import threading
from unittest import mock

import pytest
import torch

from focal_ros.errors import ModelError
from focal_ros.runtime import cuda_graphs
from focal_ros.runtime.cuda_graphs import graphed, use_gpu
from focal_ros.runtime.device import cuda_problem, has_gpu, resolve_device
from focal_ros.runtime.model import MAX_BATCH


class FakeGpu:
    """A model, and graphs that repeat its call on the same memory, as real ones do."""

    def __init__(self):
        self.sync_mode, self.recording, self.recorded = 0, None, []
        self.reads_on_host = self.spoils_capture = False

    def model(self, pixels, norms):
        if (self.reads_on_host and (self.sync_mode or self.recording)) or (
            self.spoils_capture and self.recording
        ):
            raise RuntimeError("called a synchronizing CUDA operation")
        output = pixels * norms
        if self.recording:
            self.recorded.append(len(pixels))
            self.recording.replay = lambda: output.copy_(pixels * norms)
        return (output,)

    @contextlib.contextmanager
    def graph(self, graph, *_, **__):
        self.recording = graph
        yield
        self.recording = None

    def open(self):
        return graphed(self.model, torch.zeros(MAX_BATCH, 2), torch.zeros(2))


@pytest.fixture
def gpu(monkeypatch):
    gpu = FakeGpu()
    for name in ("Stream", "stream", "current_stream", "graph_pool_handle"):
        monkeypatch.setattr(torch.cuda, name, mock.MagicMock())
    monkeypatch.setattr(torch.cuda, "CUDAGraph", mock.Mock)
    monkeypatch.setattr(torch.cuda, "graph", gpu.graph)
    monkeypatch.setattr(torch.cuda, "get_sync_debug_mode", lambda: gpu.sync_mode)
    monkeypatch.setattr(torch.cuda, "set_sync_debug_mode", lambda m: setattr(gpu, "sync_mode", m))
    monkeypatch.setattr(cuda_graphs, "_USERS", set())
    return gpu


def check(forward):
    for count in (*range(1, MAX_BATCH + 1), 3):
        pixels, norms = torch.arange(2.0 * count).view(-1, 2), torch.tensor([count, -1.0])
        assert torch.equal(forward(pixels, norms)[0], pixels * norms)


def test_every_batch_size_is_recorded_at_opening_and_none_later(gpu):
    forward = gpu.open()
    assert gpu.recorded == [16, 8, 4, 2, 1]
    check(forward)
    assert gpu.recorded == [16, 8, 4, 2, 1] and gpu.sync_mode == 0


def test_a_model_that_reads_on_the_host_never_starts_a_recording(gpu):
    gpu.reads_on_host = True
    check(gpu.open())
    assert gpu.recording is None and not gpu.recorded and gpu.sync_mode == 0


def test_nothing_runs_after_a_failed_recording(gpu):
    gpu.spoils_capture = True
    with pytest.raises(ModelError, match="cannot be recorded"):
        gpu.open()


def test_nothing_is_recorded_while_another_thread_may_use_the_gpu(gpu):
    meeting = threading.Barrier(2, timeout=30)
    other = threading.Thread(target=lambda: (use_gpu(), meeting.wait(), meeting.wait()))
    other.start()
    meeting.wait()
    check(gpu.open())
    assert not gpu.recorded
    meeting.wait()
    other.join()
    gpu.open()
    assert gpu.recorded


@pytest.fixture
def driver(monkeypatch):
    """A driver that has a GPU, and a torch that sees it but has no kernels for it."""
    cuda, load, ones = mock.Mock(), ctypes.CDLL, torch.ones

    def make_ones(*args, **options):
        if options.get("device") == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available\nFor debugging...")
        return ones(*args, **options)

    cuda.cuInit.return_value = 0
    monkeypatch.setattr(
        ctypes,
        "CDLL",
        lambda name, *a, **k: cuda if name == "libcuda.so.1" else load(name, *a, **k),
    )
    monkeypatch.setattr(torch, "ones", make_ones)
    resolve_device.cache_clear()
    yield cuda
    resolve_device.cache_clear()


def test_a_gpu_that_torch_has_no_kernels_for_is_not_taken(driver, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert resolve_device("auto") == resolve_device("auto") == "cpu"
    assert capsys.readouterr().err.count("Running on the CPU") == 1
    with pytest.raises(ModelError, match=r"no kernel image is available\)\. Set device"):
        resolve_device("cuda")


def test_a_driver_without_a_gpu_is_no_fault(driver, capsys):
    driver.cuInit.return_value = 100
    assert not has_gpu() and "no NVIDIA GPU" in cuda_problem()
    assert resolve_device("auto") == "cpu" and not capsys.readouterr().err


def test_the_doctor_names_each_broken_part(driver, focal, monkeypatch, tmp_path):
    import transformers
    from huggingface_hub import constants

    def no_numpy(_):
        raise RuntimeError("Numpy is not available")

    monkeypatch.setattr(torch, "from_numpy", no_numpy)
    monkeypatch.setattr(transformers, "is_torch_available", lambda: False)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    status, out, _ = focal("doctor")
    lines = {line.split()[1]: line for line in out.splitlines()}
    assert status == 1
    for name, mark, words in (
        ("torch", "FAIL", "'numpy<2'. On a Jetson, give pip `-c keep.txt`"),
        ("transformers", "FAIL", "Install an older transformers"),
        ("device", "FAIL", "no kernel image"),
        ("weights", "note", "facebook/dinov2-small"),
    ):
        assert lines[name].startswith(mark) and words in lines[name]
