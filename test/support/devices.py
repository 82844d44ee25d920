import pytest

from focal_ros.runtime.device import cuda_problem

needs_gpu = pytest.mark.skipif(bool(cuda_problem()), reason="needs a GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
