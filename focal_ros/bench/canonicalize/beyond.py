"""A really rolled camera, the diffusion energy, 3D, night, and a detector's boxes."""

from collections.abc import Callable

import numpy as np

from focal_ros.bench.canonicalize.photos import EIGHT, SharedModels, turned
from focal_ros.bench.common import Table, Tally, data_path, object_labels, object_vocabulary
from focal_ros.canonical.canonicalizer import Canonicalizer
from focal_ros.canonical.repaired import Repaired
from focal_ros.canonical.viewpoint import Viewpoint
from focal_ros.canonical.warps import Rotation, disc
from focal_ros.files import list_images, read_image
from focal_ros.geometry.camera import Pinhole
from focal_ros.geometry.poses import look_at, pose, turn, wrap
from focal_ros.progress import track
from focal_ros.scoring.energy import view_energy
from focal_ros.scoring.scorer import ViewScorer
from focal_ros.search.space import directions
from focal_ros.sim.settings import WorldConfig
from focal_ros.sim.world import load_world
from focal_ros.splats.render import make_renderer

_BACKDROP = "a photo of an object on a bright white backdrop."


def rolled_camera(kit: SharedModels) -> Table:
    """Renders of the apartment have no padding at any angle."""
    world = load_world(WorldConfig(scene=str(data_path(kit.args, "splats/apartment"))))
    random = np.random.default_rng(0)
    renderer, camera, tally = make_renderer(world.parts), Pinhole.with_fov(320, 240, 75), Tally()
    free = np.argwhere(world.grid.clearance_m > 0.6)
    free = free[np.linalg.norm(world.grid.centre(*free.T) - world.start[:2], axis=1) < 4]
    repairs = {
        "published": kit.repair("rotation", preset="published"),
        "ours": kit.repair("rotation"),
    }
    any_angle = kit.repair("rotation", angles=0)
    for index in track(range(kit.count(0.2)), "A rolled camera"):
        eye = np.append(world.grid.centre(*random.choice(free)), 1.0)
        level = look_at(eye, eye + directions(random.uniform(0, 2 * np.pi), 0.15))
        rolls = (EIGHT[index % 8], random.uniform(-45, 45))
        poses = np.array([level @ pose(turn(yaw=np.radians(roll))) for roll in rolls])
        stepped, slight = renderer.render(poses, camera).rgb
        for method, repair in repairs.items():
            tally.add(method, right_angle=repair(stepped).values["rotation_deg"] == -rolls[0] % 360)
        for method, turn_deg in (
            ("no_repair", 0),
            ("ours_any_angle", any_angle(slight).values["rotation_deg"]),
        ):
            error_deg = abs(np.degrees(wrap(np.radians(turn_deg + rolls[1]))))
            tally.add(method, error_deg=error_deg, within_10_deg=error_deg <= 10)
    return tally.table()


def cifar(kit: SharedModels) -> Table:
    """The CLIP energy, the diffusion energy and their sum, on CIFAR-10 at eight angles."""
    from focal_ros.canonical.diffusion import DiffusionEnergy
    from focal_ros.canonical.settings import CanonicalConfig

    data, tally = np.load(data_path(kit.args, "photos/cifar10.npz")), Tally()
    scorer = ViewScorer(prompts=data["class_names"].tolist(), template="a blurry photo of a {}.")
    diffusion = DiffusionEnergy.load(
        CanonicalConfig.diffusion_model, CanonicalConfig.diffusion_steps, scorer.config
    )
    images = scorer.encoder.network.pixels(data["images"][: kit.count(0.2)])
    for index, (image, label) in enumerate(
        zip(track(images, "CIFAR-10"), data["labels"], strict=False)
    ):
        views = [turned(turned(image, EIGHT[index % 8]), angle) for angle in EIGHT]
        similarity = scorer.similarity([*views, image])
        noise = diffusion([disc(each) for each in views])
        clip, right = view_energy(similarity[:8], 0.5), similarity.argmax(1) == label
        tally.add("upright", accuracy=right[8])
        tally.add("no_repair", accuracy=right[0])
        for method, energy in (("clip", clip), ("diffusion", noise), ("both", clip + noise)):
            tally.add(
                method, accuracy=right[energy.argmin()], right_angle=energy.argmin() == -index % 8
            )
    return tally.table()


def viewpoints(kit: SharedModels) -> Table:
    """Start from the one of 18 views that gives the true label the least."""
    named = object_labels(kit.args)
    template = "a crisp digital photograph of a {} on a bright white backdrop."
    scorer = ViewScorer(prompts=object_vocabulary(named, kit.scorer.labels), template=template)
    tally = Tally()
    camera = Pinhole.with_fov(320, 320, 40)
    sides = directions(np.radians(np.arange(0, 360, 60)), -np.radians([[5], [30], [60]]))
    for name in track(sorted(named)[: kit.count(0.132)], "Viewpoints"):
        mesh = data_path(kit.args, f"objects/{name}/model.obj")
        label = scorer.labels.index(named[name])
        whole = Viewpoint.of_splat(mesh)
        poses = np.array(
            [
                look_at(whole.centre + 3 * whole.radius * side, whole.centre)
                for side in sides.reshape(-1, 3)
            ]
        )
        views = whole.renderer.render(poses, camera, (1, 1, 1), geometry=True)
        similarity = scorer.similarity(views.rgb)
        worst = int((similarity[:, label] - np.delete(similarity, label, 1).max(1)).argmin())
        tally.add("no_repair", accuracy=similarity[worst].argmax() == label)
        assert views.depth_m is not None
        lifted = Viewpoint.of_depth(views.rgb[worst], views.depth_m[worst], camera)
        for method, family in (("one_rgbd_frame", lifted), ("whole_object", whole)):
            repaired = Canonicalizer(None, scorer, [family], normalising_prompt=_BACKDROP)(
                views.rgb[worst]
            )
            tally.add(method, accuracy=scorer.similarity([repaired.image]).argmax() == label)
    return tally.table()


def night(kit: SharedModels) -> Table:
    """The share of all pairs in which day has the lower energy, before and after the repair."""
    day, dark = (
        [
            read_image(file)
            for file in list_images([data_path(kit.args, f"degraded/{name}")])[: kit.count(0.125)]
        ]
        for name in ("day", "night")
    )
    street, repair = ViewScorer(prompts=["street"], top_weight=2), kit.repair("night")
    repaired, table = [repair(each) for each in dark], Table()
    for name, scorer in (("street_prompt", street), ("imagenet_prompts", kit.scorer)):
        of_day, of_night, mended = map(
            scorer.energy, (day, dark, [each.image for each in repaired])
        )
        table[name] = {
            "day_outranks_night": (of_day[:, None] < of_night).mean(),
            "day_outranks_repaired": (of_day[:, None] < mended).mean(),
        }
    changed = {"nights_changed": np.mean([each.changed for each in repaired])}
    return {
        **table,
        "ours": {**changed, "days_changed": np.mean([repair(each).changed for each in day])},
    }


def boxes(kit: SharedModels) -> Table:
    """The share of DETR's boxes on the upright photo that it finds again, overlapping by half."""
    import torch
    from torchvision.ops import box_iou

    detect, repair, tally = _detector(), kit.repair("rotation"), Tally()
    for index, (photo, _) in enumerate(track(kit.photos(0.2), "Boxes")):
        labels, upright = detect(photo)
        if not len(labels):
            continue
        angle = np.array([EIGHT[1 + index % 7]])
        given = turned(photo, angle[0])
        repaired = repair(given)
        # The turned photo is to the upright one what an original is to its repair.
        truth = Repaired(given, [(Rotation(), -angle % 360)], 0, 0).boxes_to_original(upright)
        for method, (names, found) in (
            ("no_repair", detect(given)),
            ("ours", detect(repaired.image)),
        ):
            found = repaired.boxes_to_original(found) if method == "ours" else found
            overlaps = box_iou(torch.tensor(truth).double(), torch.tensor(found).double()).numpy()
            tally.add(method, recall=((overlaps > 0.5) & (labels[:, None] == names)).any(1))
    return tally.table()


def _detector() -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    import torch
    import transformers

    from focal_ros.runtime.precision import reduced_precision

    transformers.logging.set_verbosity_error()
    name, size = "facebook/detr-resnet-50", {"shortest_edge": 448, "longest_edge": 448}
    processor = transformers.AutoImageProcessor.from_pretrained(name, size=size)
    model = transformers.AutoModelForObjectDetection.from_pretrained(
        name, use_safetensors=True
    ).eval()

    @torch.inference_mode()
    def detect(rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with reduced_precision("cpu"):
            outputs = model(**processor(rgb, return_tensors="pt"))
        (found,) = processor.post_process_object_detection(outputs, 0.7, [rgb.shape[:2]])
        return found["labels"].numpy(), found["boxes"].float().numpy()

    return detect
