"""The pip entry. Where the ROS wheels exist, it also builds the interfaces against them."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, find_packages, setup

install_data = Distribution().get_command_class("install_data")

ROOT = Path(__file__).parent.resolve()
# A requirement is all that pip and uv will show, so the reason is a version that cannot exist.
NO_ROS_WHEELS = (
    "ros-kilted-rclpy==0+ros.wheels.need.python.3.10.to.3.14.on.x86.64.linux.elsewhere.use.colcon;"
    "sys_platform != 'linux' or platform_machine != 'x86_64' or python_version >= '3.15'"
)
ROS_MESSAGES = [
    *("action", "diagnostic", "geometry", "lifecycle", "nav"),
    *("rosgraph", "sensor", "std", "trajectory", "visualization"),
]
ROS_PACKAGES = ["rclpy[fastrtps]", "std-srvs", *(f"{name}-msgs" for name in ROS_MESSAGES)]
DIFFUSION, RAY = ["diffusers>=0.30"], ["ray>=2.40"]
EXPORT = ["onnx", "onnxruntime", "onnxscript"]
RVL = ["rvl>=1.0.4"]  # From Python 3.14 on it is compiled, as the interfaces of `ros` are.
GSPLAT = ["gsplat>=1.5,<1.6"]  # 1.6 changes the arguments of `spherical_harmonics`.


def ros_prefix():
    """Return the prefix of the ROS wheels in the build environment, if interfaces are wanted."""
    found = importlib.util.find_spec("ament_package")
    if os.environ.get("ROS_DISTRO") or not found:
        return None  # A sourced ROS install gets its interfaces from colcon.
    if not shutil.which(os.environ.get("CXX", "c++").split()[0]):
        print("No C++ compiler: building the library and the CLI without the ROS interfaces.")
        return None
    return Path(found.origin).parents[4]


class InstallInterfaces(install_data):
    """Runs the same CMake build as colcon, into the wheel's data folder."""

    def run(self):
        super().run()
        if prefix := ros_prefix():
            self.build_interfaces(prefix, Path(self.install_dir).resolve())

    def build_interfaces(self, prefix, target):
        # Each isolated build has a prefix of its own, so an earlier CMake cache is of no use.
        build = Path(self.get_finalized_command("build").build_temp).resolve() / "interfaces"
        shutil.rmtree(build, ignore_errors=True)
        env = {**os.environ, "AMENT_PREFIX_PATH": str(prefix), "CMAKE_PREFIX_PATH": str(prefix)}
        options = [f"-DPython3_EXECUTABLE={sys.executable}", f"-DCMAKE_INSTALL_PREFIX={target}"]
        for arguments in (
            ["-S", ROOT, "-B", build, "-GNinja", "-DFOR_WHEEL=ON", *options],
            ["--build", build, "--target", "install"],
        ):
            subprocess.run(["cmake", *arguments], env=env, check=True)
        # The generated package would overwrite the real one's __init__.py and register twice.
        for unwanted in ("focal_ros/__init__.py", "**/__pycache__", "*.egg-info"):
            for path in list(target.glob(f"lib/python*/site-packages/{unwanted}")):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


class MaybeBinary(Distribution):
    """Tags the wheel for this platform when it holds compiled interfaces."""

    def has_ext_modules(self):
        return ros_prefix() is not None

    def has_data(self):
        return True  # An editable install runs `install_data` only if it finds this.


setup(
    name="focal_ros",
    version="0.3.0",
    description="On-robot active vision for ROS 2: repair the frame, then move to a better one",
    long_description=(ROOT / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["focal_ros*"]),
    package_data={"focal_ros": ["py.typed", "*/*/*.safetensors", "replay/pages/*", "page/page.*s"]},
    data_files=[
        (
            f"share/focal_ros/{folder}",
            [f"{folder}/{path.name}" for path in sorted((ROOT / folder).glob("*.*"))],
        )
        for folder in ("config", "config/robots", "launch", "msg")
    ],
    entry_points={"console_scripts": ["focal = focal_ros.cli.main:main"]},
    install_requires=[
        "av>=14",
        "DracoPy>=2.0",
        "filelock",
        "ftfy",
        "gsply[sogs,spz]>=0.4.6",
        "imagecorruptions-imaug>=1.1.5",
        "jinja2",
        "joblib>=1.4",
        "lz4",
        "mapbox-earcut>=2.0",
        "matplotlib>=3.7",
        "mcap>=1.7",
        "msgspec>=0.18",
        "numba>=0.62",
        "numpy>=1.24",
        "open_clip_torch>=3.0",
        "opencv-python>=4.8",  # The one cv2 wheel: imagecorruptions-imaug asks for this one.
        "openvino>=2025.1",
        "pillow>=11.3",
        "pillow-heif>=1.0",
        "platformdirs",
        "psutil",
        "rich",
        "rosbags>=0.11.7",
        "rosbags-image>=0.10.4",
        "ruamel.yaml>=0.18",
        "rvl>=1.0.4; python_version < '3.14'",  # Later Pythons have no wheel; see the extras.
        "safetensors",
        # On 3.15 imagecorruptions-imaug brings it. If it were named here, pip would spend minutes
        # compiling it before it refused the `ros` extra.
        "scikit-image>=0.21; python_version < '3.15'",
        "scipy>=1.12",
        "timm>=1.0",
        "tokenizers>=0.20",
        "torch>=2.4",
        "transformers>=4.45",
        # Later ones turn off JetPack 6's torch, whose version 2.5.0a0 sorts below 2.5.0.
        "transformers<5; platform_machine == 'aarch64' and python_version < '3.11'",
        "trimesh>=5.2",
        "viser>=1.1",
        "zstandard",
    ],
    extras_require={
        "ros": [
            *([] if ros_prefix() else [NO_ROS_WHEELS]),  # It would stop a cross-platform lock.
            *(f"ros-kilted-{name}" for name in ROS_PACKAGES),
            *RVL,
        ],
        "cuda": GSPLAT,
        "diffusion": DIFFUSION,
        "export": EXPORT,
        "ray": RAY,
        "bench": [*DIFFUSION, *EXPORT, "gausscam[webgpu]==0.1.5"],
        "test": [
            *("hypothesis", "import-linter", "mypy", "playwright", "pytest", "ruff"),
            *("build", "types-psutil", *GSPLAT, *DIFFUSION, *EXPORT, *RAY, *RVL),
        ],
    },
    distclass=MaybeBinary,
    cmdclass={"install_data": InstallInterfaces},
    # A plain path entry lets the checkout win over the folder of generated modules.
    options={"editable_wheel": {"mode": "compat"}},
)
