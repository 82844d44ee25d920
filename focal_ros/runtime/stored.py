"""Fitted files: safetensors, with a kind, a format version and a description in the metadata."""

import contextlib
import dataclasses
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors
import safetensors.numpy

from focal_ros.errors import ModelError, SettingError
from focal_ros.files import check_outputs, output
from focal_ros.runtime.model import ModelCard

T = TypeVar("T")
Description = dict[str, Any]
"""JSON, as it was read."""

Sections = dict[str, dict[str, np.ndarray]]


@dataclasses.dataclass(frozen=True)
class FileFormat:
    """One kind of file."""

    key: str
    version: int
    name: str
    remedy: str
    dtype: type = np.float32

    def check_target(self, path: Path) -> None:
        """Check, before any long work, that `path` can be written and is no other kind of file."""
        if path.suffix != ".safetensors":
            raise SettingError(f"'{path}' must end in .safetensors.")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and path.stat().st_size:
            try:
                with self.open(path):
                    pass
            except ModelError:
                raise SettingError(
                    f"{path} is not a {self.name}, so it is kept. Choose another name."
                ) from None
        check_outputs(path)

    def save(self, path: Path, description: Mapping[str, object], sections: Sections) -> None:
        """Write named arrays, in named sections."""
        tensors: dict[str, np.ndarray] = {
            f"{section}/{name}": np.array(values, self.dtype, order="C")
            for section, named in sections.items()
            for name, values in named.items()
        }
        metadata = {self.key: json.dumps({"format_version": self.version, **description})}
        with output(path) as draft:
            draft.write_bytes(safetensors.numpy.save(tensors, metadata))

    def fitted_for(
        self, card: ModelCard, path: str, shipped: Path, build: Callable[[Description, Sections], T]
    ) -> T | None:
        """Build from the file at `path`, or else from the one in `shipped` that fits a network."""
        for file in [Path(path).expanduser()] if path else sorted(shipped.glob("*.safetensors")):
            with self.open(file) as (description, sections):
                if path or description["fingerprint"] == card.fingerprint:
                    self.check_model(file, description, card)
                    return build(description, sections)
        return None

    def check_model(self, path: Path, description: Mapping[str, object], card: ModelCard) -> None:
        """Refuse a file that was made for other weights."""
        if description["fingerprint"] != card.fingerprint:
            raise ModelError(
                f"{path} was fitted for {description['model']}, not {card.name}. {self.remedy}"
            )

    @contextlib.contextmanager
    def open(self, path: Path) -> Iterator[tuple[Description, Sections]]:
        """Yield what `save` was given. If the block trips over it, the error names the file."""
        try:
            with safetensors.safe_open(path, "np") as file:
                description, sections = json.loads((file.metadata() or {})[self.key]), Sections()
                if description["format_version"] > self.version:
                    raise ModelError(
                        f"{path} has format version {description['format_version']}, but this "
                        f"release reads up to {self.version}. Upgrade focal_ros."
                    )
                for key in file.keys():  # noqa: SIM118
                    section, name = key.split("/", 1)
                    sections.setdefault(section, {})[name] = file.get_tensor(key)
            yield description, sections
        except (OSError, KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
            raise ModelError(
                f"{path} is not a readable {self.name} ({error}). {self.remedy}"
            ) from None
