"""Camera faults made by FFmpeg's filters and codecs, which share no code with the fitting."""

import fractions
import itertools

import av
import numpy as np
from av.filter import Graph

KINDS = ("gain", "dusk", "shake", "soft", "steam", "smudge", "video", "fringe", "mixed")
"""The fitting has no H.264 and no colour fringes, so `video` and `fringe` are new kinds too."""

LEVELS = (1, 2)


def damage(rgb: np.ndarray, kind: str, level: int, random: np.random.Generator) -> np.ndarray:
    """Damage a picture that is about 300 px wide."""
    seed, angle = random.integers(2**30), random.uniform(0, 180)

    def levels(black: float, white: float) -> str:
        return "colorlevels=" + ":".join(f"{c}omin={black}:{c}omax={white}" for c in "rgb")

    def noise(strength: int) -> list[str]:
        return ["format=yuv420p", f"noise=alls={strength}:all_seed={seed}"]

    dusk = ["colortemperature=4000", levels(0, 0.5 / 2**level)]
    chains = {
        "gain": noise(15 + 20 * level),
        "dusk": [*dusk, *noise(8)],
        "shake": [f"dblur=angle={angle}:radius={3 * level + 1}"],
        "soft": [f"avgblur={2 * level + 1}"],
        "steam": [f"gblur={level}", levels(0.3 + 0.15 * level, 0.85), *noise(3)],
        "smudge": ["gblur=9", levels(0.2, 0.6)],
        "video": ["null"],
        "fringe": [f"rgbashift=rh={3 * level}:bv={-3 * level}"],
        "mixed": [f"dblur=angle={angle}:radius={level + 1}", levels(0.1, 0.5), *noise(8 * level)],
    }
    rgb = rgb[: len(rgb) // 2 * 2, : rgb.shape[1] // 2 * 2]
    found = _filtered(rgb, chains[kind])
    if kind == "smudge":
        size = f"size={rgb.shape[1]}x{len(rgb)}"
        cloud = _filtered(None, [f"perlin={size}:xscale=5:yscale=5:random_mode=seed:seed={seed}"])
        mask = np.clip((cloud / 255 - 0.5) * 6 + 0.3 * level, 0, 0.9)
        return np.asarray(np.rint(rgb + mask * (found - rgb.astype(float))), np.uint8)
    quantiser = {"video": 38 + 5 * level, "mixed": 30}.get(kind)
    return _as_h264(found, quantiser) if quantiser else found


def _filtered(rgb: np.ndarray | None, chain: list[str]) -> np.ndarray:
    graph = Graph()
    nodes = [graph.add(*each.split("=", 1)) for each in (*chain, "buffersink")]
    if rgb is not None:
        shape = {"width": rgb.shape[1], "height": len(rgb), "time_base": fractions.Fraction(1)}
        nodes.insert(0, graph.add_buffer(format="rgb24", **shape))
    for first, second in itertools.pairwise(nodes):
        first.link_to(second)
    graph.configure()
    if rgb is not None:
        graph.vpush(av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb)))
    return np.asarray(graph.vpull().to_ndarray(format="rgb24"), np.uint8)


def _as_h264(rgb: np.ndarray, quantiser: int) -> np.ndarray:
    encoder, decoder = av.CodecContext.create("libx264", "w"), av.CodecContext.create("h264", "r")
    encoder.height, encoder.width = rgb.shape[:2]
    encoder.pix_fmt, encoder.options = "yuv420p", {"qp": str(quantiser)}
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb))
    packets = [*encoder.encode(frame), *encoder.encode(None), None]
    (decoded,) = (each for packet in packets for each in decoder.decode(packet))
    return np.asarray(decoded.to_ndarray(format="rgb24"), np.uint8)
