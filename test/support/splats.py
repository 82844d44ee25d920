import numpy as np

from focal_ros.splats.gaussians import SH_DC, Gaussians


def random_gaussians(seed, count=300, degree=0, size=0.08):
    random = np.random.default_rng(seed)
    quats = random.normal(size=(count, 4))
    return Gaussians(
        random.uniform(-1, 1, (count, 3)),
        size * np.exp(random.normal(0, 0.8, (count, 3))),
        quats / np.linalg.norm(quats, axis=1, keepdims=True),
        random.uniform(0.02, 0.98, count),
        random.uniform(0, 1, (count, 3)),
        random.normal(0, 0.2, (count, (degree + 1) ** 2 - 1, 3)),
    )


def stored_fields(gaussians):
    """The columns of a standard PLY, by name."""
    rest = gaussians.harmonics.swapaxes(1, 2).reshape(len(gaussians), -1)
    groups = {
        "f_dc": (gaussians.colours - 0.5) / SH_DC,
        "f_rest": rest,
        "scale": np.log(gaussians.scales),
        "rot": gaussians.quats_wxyz,
    }
    fields = dict(zip("xyz", gaussians.means.T, strict=True))
    fields["opacity"] = np.log(gaussians.opacities / (1 - gaussians.opacities))
    for name, values in groups.items():
        fields.update({f"{name}_{i}": column for i, column in enumerate(values.T)})
    return fields


def write_ply(path, fields, encoding="binary_little_endian", kind="float", newline="\n"):
    rows = np.column_stack(list(fields.values()))
    lines = [
        "ply",
        f"format {encoding} 1.0",
        "comment made for a test",
        f"element vertex {len(rows)}",
    ]
    lines += [*(f"property {kind} {name}" for name in fields), "end_header", ""]
    with path.open("wb") as file:
        file.write(newline.join(lines).encode())
        if encoding == "ascii":
            np.savetxt(file, rows, "%.9g", newline=newline)
        else:
            order = "<" if "little" in encoding else ">"
            file.write(rows.astype(order + ("f8" if kind == "double" else "f4")).tobytes())
    return path
