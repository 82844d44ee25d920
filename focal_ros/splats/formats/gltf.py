"""glTF 2.0. trimesh reads the geometry; its colours are not the specification's, so ours are."""

import functools
import io
import json
import struct
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from trimesh.exchange.gltf import load_gltf
from trimesh.exchange.load import _load_kwargs

from focal_ros.errors import SceneError
from focal_ros.splats.formats.painted import Blend, Painted, find_file, go_without, look_up, texels

Json = dict[str, Any]

_BINARY = "#binary"
_UNDERSTOOD = (
    *("KHR_draco_mesh_compression", "KHR_mesh_quantization", "KHR_texture_transform"),
    *("EXT_texture_webp", "EXT_texture_avif", "KHR_materials_", "KHR_lights_", "KHR_xmp"),
)
_PLACING = {"EXT_mesh_gpu_instancing", "KHR_gaussian_splatting"}
"""Even where these are optional, the scene is wrong without them."""

_WRAPS = {33071: "clamp", 33648: "mirror"}
_FAN = 6


def read(path: Path) -> list[Painted]:
    """Return each primitive of the default scene, where its nodes put it."""
    document, binary = _unpack(path.read_bytes())
    _refuse_undrawable(document, path)
    primitives = [each for mesh in document.get("meshes", []) for each in mesh["primitives"]]
    materials = [_Material(document, each, path) for each in primitives]
    for node in document.get("nodes", []):
        node.pop("camera", None)  # trimesh would leave out that node's mesh and children.
    for buffer in document.get("buffers", []):
        buffer.setdefault("uri", _BINARY)
    for number, primitive in enumerate(primitives):
        # It hands on, untouched, only the attributes whose names start with an underscore.
        primitive["attributes"].update({f"_{k}": v for k, v in primitive["attributes"].items()})
        primitive["material"] = number
    document["materials"] = [each.stand_in(number) for number, each in enumerate(materials)]
    files: Any = _Files(path, binary)  # trimesh only subscripts it.
    scene: Any = _load_kwargs(load_gltf(io.BytesIO(json.dumps(document).encode()), files))
    parts, pixels = [], _Pixels(path)
    for node in scene.graph.nodes_geometry:
        T, name = scene.graph[node]
        if isinstance(stored := scene.geometry[name], trimesh.Trimesh):
            material = materials[int(stored.visual.material.name)]  # type: ignore[union-attr]
            vertices = trimesh.transform_points(material.attribute(stored, "POSITION"), T)
            mesh = trimesh.Trimesh(vertices, stored.faces, process=False)
            parts.append(Painted(mesh, functools.partial(material.paint, stored, pixels)))
    return parts


class _Files:
    """What trimesh asks for the files that a document names."""

    def __init__(self, path: Path, binary: bytes) -> None:
        self._path, self._binary = path, binary

    def __getitem__(self, name: str) -> bytes:
        if name == _BINARY:
            return self._binary
        if not (file := find_file(self._path.parent, name)):
            raise SceneError(f"{self._path} needs {name}, which is missing. Copy it too.")
        return file.read_bytes()


class _Pixels:
    """Decodes each picture once, however many primitives share it."""

    def __init__(self, path: Path) -> None:
        self._path, self._decoded = path, dict[str, np.ndarray | None]()

    def __call__(self, picture: Any, name: str) -> np.ndarray | None:
        if name not in self._decoded:
            try:
                self._decoded[name] = texels(picture)
            except (OSError, ValueError, AttributeError):
                self._decoded[name] = None
                go_without(self._path, f"its texture {name}, which is missing or unreadable")
        return self._decoded[name]


class _Material:
    """One primitive's colour, unlit: the base colour plus any emission, in linear light."""

    def __init__(self, document: Json, primitive: Json, path: Path) -> None:
        self._document, self._attributes, self._path = document, dict(primitive["attributes"]), path
        own = document["materials"][primitive["material"]] if "material" in primitive else {}
        base, extensions = own.get("pbrMetallicRoughness", {}), own.get("extensions", {})
        older = extensions.get("KHR_materials_pbrSpecularGlossiness", {})
        self._factor = older.get("diffuseFactor") or base.get("baseColorFactor", [1] * 4)
        strength = extensions.get("KHR_materials_emissive_strength", {}).get("emissiveStrength", 1)
        lit = "KHR_materials_unlit" not in extensions
        self._emission = np.float32(own.get("emissiveFactor", [0] * 3)) * strength * lit
        self._mode, self._cutoff = own.get("alphaMode", "OPAQUE"), own.get("alphaCutoff", 0.5)
        textures = {
            "baseColorTexture": older.get("diffuseTexture") or base.get("baseColorTexture"),
            "emissiveTexture": self._emission.any() and own.get("emissiveTexture"),
        }
        self._textures = {slot: each for slot, each in textures.items() if each}

    def stand_in(self, number: int) -> Json:
        """Return a material by which trimesh opens the pictures and tells the primitive."""
        slots = {slot: {"index": each["index"]} for slot, each in self._textures.items()}
        for each in self._textures.values():
            texture = self._document["textures"][each["index"]]
            for name in ("EXT_texture_webp", "EXT_texture_avif"):
                texture.update(texture.get("extensions", {}).pop(name, {}))
        return {"name": str(number), **slots}

    def attribute(self, stored: trimesh.Trimesh, name: str) -> np.ndarray:
        values = np.asarray(stored.vertex_attributes[f"_{name}"])
        normalised = self._document["accessors"][self._attributes[name]].get("normalized")
        if values.dtype.kind in "iu" and (normalised or name == "COLOR_0"):
            return np.maximum(values / np.iinfo(values.dtype).max, -1)
        return values.astype(float)

    def paint(self, stored: trimesh.Trimesh, pixels: _Pixels, blend: Blend) -> np.ndarray:
        rgba = np.float32(self._factor) * self._sample("baseColorTexture", stored, pixels, blend)
        if "COLOR_0" in self._attributes:
            tint = blend(self.attribute(stored, "COLOR_0"))
            rgba = rgba * np.pad(tint, ((0, 0), (0, 4 - tint.shape[1])), constant_values=1)
        glow = self._emission * self._sample("emissiveTexture", stored, pixels, blend)[:, :3]
        light, alpha = (rgba[:, :3] + glow).clip(0, 1), rgba[:, 3:]
        if self._mode != "BLEND":
            alpha = (alpha >= self._cutoff) | (self._mode != "MASK")
        srgb = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
        return np.hstack([srgb, np.broadcast_to(alpha, (len(srgb), 1))])

    def _sample(
        self, slot: str, stored: trimesh.Trimesh, pixels: _Pixels, blend: Blend
    ) -> np.ndarray:
        """Return a texture's linear RGBA at each sample, or else one row of ones."""
        white, document = np.ones((1, 4), np.float32), self._document
        if not (use := self._textures.get(slot)):
            return white
        texture = document["textures"][use["index"]]
        moved = use.get("extensions", {}).get("KHR_texture_transform", {})
        coordinates = f"TEXCOORD_{moved.get('texCoord', use.get('texCoord', 0))}"
        source = texture.get("source")
        uri = "data:" if source is None else document["images"][source].get("uri", "data:")
        name = f"number {source}" if uri.startswith("data:") else uri
        name = f"in {', '.join(texture.get('extensions', ['no file']))}" if source is None else name
        picture = pixels(getattr(stored.visual.material, slot), name)  # type: ignore[union-attr]
        if picture is None or coordinates not in self._attributes:
            return white
        cos, sin = np.cos(angle := moved.get("rotation", 0)), np.sin(angle)
        uv = self.attribute(stored, coordinates) * moved.get("scale", 1)
        uv = uv @ np.array([[cos, -sin], [sin, cos]]) + moved.get("offset", 0)
        sampler = document["samplers"][texture["sampler"]] if "sampler" in texture else {}
        across, down = (_WRAPS.get(sampler.get(axis, 0), "repeat") for axis in ("wrapS", "wrapT"))
        rgba = look_up(picture, blend(uv), (across, down))
        srgb = rgba[:, :3]
        rgba[:, :3] = np.where(srgb < 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)
        return rgba


def _unpack(data: bytes) -> tuple[Json, bytes]:
    """Return the document and, of a GLB, its binary chunk."""
    if not data.startswith(b"glTF"):
        return json.loads(data), b""
    end = 20 + struct.unpack_from("<I", data, 12)[0]
    return json.loads(data[20:end]), data[end + 8 :]


def _refuse_undrawable(document: Json, path: Path) -> None:
    required = document.get("extensionsRequired", [])
    found = {name for name in required if not name.startswith(_UNDERSTOOD)}
    found |= _PLACING.intersection(document.get("extensionsUsed", []))
    if str(version := document.get("asset", {}).get("version", 2))[0] != "2":
        raise SceneError(f"{path} is glTF {version}. Export it as glTF 2.0.")
    for each in (*document.get("meshes", []), *document.get("nodes", [])):
        found.update(["morph targets"] * any(each.get("weights", [])))
    for mesh in document.get("meshes", []):
        for primitive in mesh["primitives"]:
            found.update(["triangle fans"] * (primitive.get("mode") == _FAN))
            used = (document["accessors"][index] for index in primitive["attributes"].values())
            found.update("sparse accessors" for accessor in used if "sparse" in accessor)
    if found:
        raise SceneError(
            f"{path} uses {', '.join(sorted(found))}, which cannot be drawn. Export it without."
        )
