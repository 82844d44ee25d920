"""Wavefront OBJ. trimesh reads the geometry and splits the MTL, which is interpreted here."""

import collections
import contextlib
import functools
import io
import re
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image
from trimesh.exchange.obj import load_obj, parse_mtl

from focal_ros.errors import SceneError
from focal_ros.splats.formats.painted import Blend, Painted, find_file, go_without, look_up, texels

_GREY = 0.4
_NUMBER = r"[-+]?[\d.]+(?:e[-+]?\d+)?"
_UNMAPPED = re.compile(r"\nf [^/\n]*$", re.MULTILINE)
_OPTION = re.compile(
    rf"-(?:([ost]|mm)((?: {_NUMBER}){{1,3}})"
    r"|(clamp|blend[uv]|cc|bm|boost|texres|imfchan|type) (\S+)) "
)


def read(path: Path) -> list[Painted]:
    """Return the faces of each material."""
    text = _text(path)
    if re.search(r"^surf ", text, re.MULTILINE):
        raise SceneError(f"{path} has NURBS surfaces, which cannot be drawn. Export polygons.")
    libraries = re.findall(r"^mtllib (.*)", text, re.MULTILINE)
    materials = _materials(path, libraries)
    # trimesh is given numbers for names, and nothing else that it might take for a keyword.
    used = list(dict.fromkeys(re.findall(r"^usemtl (.*)", text, re.MULTILINE)))
    text = re.sub(r"^(?!v[t ]|f |usemtl ).*\n?", "", text, flags=re.MULTILINE)
    numbers = {name: number for number, name in enumerate(used)}
    text = re.sub(r"^usemtl (.*)", lambda m: f"usemtl {numbers[m[1]]}", text, flags=re.MULTILINE)
    text = re.sub(r"#.*|//-?\d+|(/-?\d+)/-?\d+", r"\1", text)  # Normals are not needed.
    text = _counted_forwards(text) if re.search(r"^f .*-", text, re.MULTILINE) else text
    text = _unmapped_apart(_convex(text), len(used))
    stand_ins = {"all": "".join(f"newmtl {number}\n" for number in range(2 * len(used)))}
    if missing := [name for name in used if name not in materials and materials]:
        go_without(path, f"the material {missing[0]}, which its MTL lacks")
    parts, picture = [], functools.cache(functools.partial(_picture, path))
    for each in (
        load_obj(io.StringIO(f"mtllib all\n{text}"), stand_ins).get("geometry", {}).values()
    ):
        number = each["visual"] and each["visual"].material.name
        material = materials.get((used * 2)[int(number)], {}) if str(number).isdigit() else {}
        mesh = trimesh.Trimesh(each["vertices"], each["faces"], process=False)
        parts.append(Painted(mesh, functools.partial(_paint, each, material, picture)))
    return parts


def _text(path: Path) -> str:
    """Return one statement a line, with single spaces and no comments."""
    text = path.read_text("utf-8-sig", "surrogateescape").replace("\\\n", " ")
    text = re.sub(r"\t[ \t]*| [ \t]+", " ", text)
    # Some exporters write the decimal comma of their locale.
    text = re.sub(r"(?im)^ ?(?:vt?|kd|d) .*,.*", lambda line: line[0].replace(",", "."), text)
    return re.sub(r"^ |(?:^| )#(?: .*)?$|^#.*| $", "", text, flags=re.MULTILINE)


def _counted_forwards(text: str) -> str:
    """A negative index counts back from its own line, where trimesh counts from the file's end."""
    lines, counts = [], {"v": 0, "vt": 0}
    for line in text.splitlines():
        keyword, *corners = line.split()
        if keyword in counts:
            counts[keyword] += 1
        elif keyword == "f":
            pairs = (
                zip(map(int, each.split("/")), counts.values(), strict=False) for each in corners
            )
            corners = ["/".join(str(i + (n + 1) * (i < 0)) for i, n in pair) for pair in pairs]
        lines.append(" ".join([keyword, *corners]))
    return "\n".join(lines)


def _convex(text: str) -> str:
    """Cut concave faces into triangles. trimesh makes a fan of any face, which fills them in."""
    by_size, cut = collections.defaultdict(list), {}
    for face in re.findall(r"^f(?: \S+){4,}", text, re.MULTILINE):
        by_size[face.count(" ")].append(face)
    if not by_size:
        return text
    points = np.array(re.findall(r"^v (\S+) (\S+) (\S+)", text, re.MULTILINE), float)
    for size, faces in by_size.items():
        indices = np.array(re.sub(r"f|/\S*", "", " ".join(faces)).split(), int)
        corners = points[indices.reshape(-1, size) - 1]
        spokes = corners[:, 1:] - corners[:, :1]
        fans = np.cross(spokes[:, :-1], spokes[:, 1:])
        normals = fans.sum(1)
        for at in np.flatnonzero((np.einsum("fta,fa->ft", fans, normals) < 0).any(1)):
            from mapbox_earcut import triangulate_float64

            flat = np.delete(corners[at], abs(normals[at]).argmax(), 1)
            triangles = triangulate_float64(flat, np.array([size], np.uint32)).reshape(-1, 3)
            named = np.array(faces[at].split()[1:])[np.sort(triangles)]  # Sorted, they wind alike.
            cut[faces[at]] = "\n".join(" ".join(["f", *each]) for each in named)
    return re.sub(r"(?m)^f(?: \S+){4,}", lambda m: cut.get(m[0], m[0]), text) if cut else text


def _unmapped_apart(text: str, materials: int) -> str:
    """One face without texture coordinates would cost the rest of its material theirs."""
    first, *rest = re.split(r"(?m)^usemtl (\d+)$", text)
    blocks = [first]
    for number, body in zip(rest[::2], rest[1::2], strict=True):
        blocks.append(f"usemtl {number}{_UNMAPPED.sub('', body)}")
        if bare := "".join(_UNMAPPED.findall(body)):
            blocks.append(f"usemtl {int(number) + materials}{bare}")
    return "\n".join(blocks)


def _materials(path: Path, libraries: list[str]) -> dict[str, dict[str, Any]]:
    """One statement names a file that has spaces in its name, or else several files."""
    materials = {}
    for statement in libraries:
        for name in [statement] if find_file(path.parent, statement) else statement.split():
            if not (file := find_file(path.parent, name)):
                go_without(path, f"its materials, since {name} is missing")
                continue
            # Under another keyword, trimesh keeps the options and does not open the picture.
            text = re.sub(r"(?im)^map_kd ", "colour_map ", _text(file))
            for kind in set(re.findall(r"(?im)^kd (xyz|spectral) ", text)):
                go_without(path, f"its {kind} colours, since only RGB is read")
            for key, material in parse_mtl(text).items():
                materials[key] = {**material, "folder": file.parent}
    return materials


def _picture(path: Path, folder: Path, name: str) -> np.ndarray | None:
    file = find_file(folder, name) or find_file(path.parent, name)
    with contextlib.suppress(OSError, ValueError, Image.DecompressionBombError):
        if file:
            with Image.open(file) as picture:
                return texels(picture)
    go_without(path, f"its texture {name}, which is missing or unreadable")
    return None


def _paint(
    part: dict[str, Any], material: dict[str, Any], picture: Any, blend: Blend
) -> np.ndarray:
    def mapped(key: str) -> np.ndarray | None:
        if key not in material or (uv := part["visual"].uv) is None:
            return None
        rest, options = " ".join(material[key]), {}
        while option := _OPTION.match(rest):
            options[option[1] or option[3]], rest = option[2] or option[4], rest[option.end() :]
        if (texture := picture(material["folder"], rest)) is None:
            return None
        scale, offset = (
            np.array(f"{options.get(name, '')} {usual} {usual}".split()[:2], float)
            for name, usual in (("s", 1), ("o", 0))
        )
        if key == "map_d":  # Its alpha if it has any, and otherwise its grey.
            texture = texture[..., 3:] if texture[..., 3].min() < 255 else texture[..., :1]
        wrap = "clamp" if options.get("clamp") == "on" else "repeat"
        return look_up(
            texture, blend((uv[:, :2] * scale + offset) * (1, -1) + (0, 1)), (wrap, wrap)
        )

    texture, mask = mapped("colour_map"), mapped("map_d")
    colour = np.broadcast_to(material.get("kd", _GREY if texture is None else 1), (1, 3))
    if texture is not None:  # Maya writes a black Kd beside each texture.
        colour = texture[:, :3] * (colour if colour.any() else 1)
    elif (tints := part.get("vertex_colors")) is not None:
        colour = blend(tints[:, :3] / (255 if tints.max() > 1.001 else 1))
    # Exporters disagree on the sense of `Tr`, so only `d` counts.
    alpha = np.full(1, float(material.get("d", [1])[-1]))
    if mask is not None:
        alpha = alpha * mask[:, 0]
    return np.column_stack(np.broadcast_arrays(*colour.T, alpha))
