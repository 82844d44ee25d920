"""Finds the command, and turns errors into one line and an exit status."""

import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from focal_ros import __version__
from focal_ros.errors import FocalError, SettingError, suggest

if TYPE_CHECKING:
    from focal_ros.cli.flags import Parser

_HELP = {"-h", "--help", "--help-all"}
_SECTIONS = {
    "Search": {
        "demo": ("cli.demo", "Find a thing in a generated home, through the ROS nodes"),
        "search": ("cli.search", "Identify, find or list things in a simulated scene, without ROS"),
        "evaluate": ("cli.evaluate", "Rehearse many finds in your own scene, and map the failures"),
        "up": ("cli.up", "Start the nodes without `ros2 launch`"),
    },
    "Pictures and bags": {
        "identify": ("cli.identify", "Say which of your things a picture shows, if any"),
        "classify": ("cli.classify", "Name pictures, and say what degrades them"),
        "canonicalize": ("cli.canonicalize", "Undo the rotation, tint or exposure of pictures"),
        "segment": ("cli.segment", "Split pictures into objects, and name them"),
        "replay": ("cli.replay", "Score the frames of bags and name what they show, without ROS"),
    },
    "The memory of things": {
        "where": ("cli.where", "Say where a thing was last seen"),
        "map": ("cli.map", "Fill a memory from bags with depth and poses"),
        "memory list": ("cli.memory_list", "List the records, or what has changed since some time"),
        "memory export": ("cli.memory_export", "Write the records as JSON, with their pictures"),
        "memory forget": ("cli.memory_forget", "Delete records"),
        "memory rebuild": ("cli.memory_rebuild", "Embed the stored pictures with other models"),
    },
    "Scenes for the simulator": {
        "scene info": ("cli.scene_info", "Show a scene's up axis, floor, scale and starting pose"),
        "scene export": ("cli.scene_export", "Write a nerfstudio data set from a bag"),
        "scene train": ("cli.scene_train", "Train a splat scene with nerfstudio"),
        "render": ("cli.render", "Render one view of a scene"),
    },
    "Fitting to your own data": {
        "frost fit": ("cli.frost_fit", "Fit the correction for noise, blur and fog to your frames"),
        "calibrate": ("cli.calibrate", "Fit `canonicalize` to your camera"),
        "slots train": ("cli.slots_train", "Train a model for `segment`"),
        "trajectory train": ("cli.trajectory_train", "Train the model that tells views apart"),
    },
    "Setting up": {
        "doctor": ("cli.doctor", "Check the device, ROS and the caches"),
        "prepare": ("cli.prepare", "Download and convert the models, for a robot with no network"),
        "export": ("cli.export", "Write an image model as ONNX, for TensorRT"),
    },
}
_BENCHMARKS = {
    "bench system": ("bench.system", "Run all the nodes together, and leave out each part in turn"),
    "bench scoring": ("bench.scoring", "Time the scorer against other runtimes"),
    "bench render": ("bench.render", "Time the renderer against gausscam"),
    "bench search": ("bench.search", "Compare the search with its rivals"),
    "bench find": ("bench.find", "Compare finding things in buildings with two rivals"),
    "bench memory": ("bench.memory", "Measure what a memory saves, and how right its records are"),
    "bench answers": ("bench.answers", "Measure how often the search says yes and no rightly"),
    "bench teach": ("bench.teach", "Measure teaching by photos, and telling look-alikes apart"),
    "bench frost": ("bench.frost", "Measure FROST on damaged photos"),
    "bench canonicalize": ("bench.canonicalize", "Compare the repair of frames with its rivals"),
    "bench batclip": ("bench.batclip", "Compare online adaptation with BATCLIP and TENT"),
    "bench slots": ("bench.slots", "Measure segmentation before and after adapting"),
    "bench trajectory": ("bench.trajectory", "Probe the pose-aware embedding against VICReg"),
    "bench pipeline": ("bench.pipeline", "Measure latency through DDS, stopping times and memory"),
    "bench replay": ("bench.replay", "Time `focal replay` against its bare models"),
    "bench entries": ("bench.entries", "Time each command, Python entry point and service"),
    "bench transport": ("bench.transport", "Count the raw frames that cross DDS"),
}
COMMANDS = {
    name: entry for section in (*_SECTIONS.values(), _BENCHMARKS) for name, entry in section.items()
}
"""Each one's module and summary. The module has `add_arguments(parser)`, `run(args)` and
`EXAMPLES`, some command lines. The help explains the flags in those first."""


def main(argv: Sequence[str] | None = None) -> NoReturn:
    """Run a command and exit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _dispatch(list(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (FocalError, OSError) as error:
        print(f"focal: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SettingError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)


def parser_for(name: str) -> "Parser":
    """Import one command, and only that one, and return its parser."""
    from focal_ros.cli.flags import Parser

    module, summary = COMMANDS[name]
    command = importlib.import_module(f"focal_ros.{module}")
    parser = Parser(name, summary, command.EXAMPLES)
    command.add_arguments(parser)
    parser.set_defaults(run=command.run)
    return parser


def _dispatch(argv: list[str]) -> None:
    name = next((name for name in COMMANDS if argv[: len(name.split())] == name.split()), None)
    if name is None:
        _explain(argv)
        return
    parser = parser_for(name)
    if _HELP & set(argv):
        parser.show_help(everything="--help-all" in argv)
        return
    args, unknown = parser.parse_known_intermixed_args(argv[len(name.split()) :])
    if unknown:
        word = unknown[0].partition("=")[0]
        raise SettingError(f"Unknown argument '{word}'. {suggest(word, [*parser.flags, '--help'])}")
    args.run(args)


def _explain(argv: list[str]) -> None:
    if argv == ["--version"]:
        print(__version__)
        return
    words = [word for word in argv[:2] if word not in _HELP]
    related = [name for name in COMMANDS if name.split()[:1] == words[:1]]
    if len(words) > bool(related):
        typed = " ".join(words[: 1 + bool(related)])
        raise SettingError(f"Unknown command '{typed}'. {suggest(typed, related or COMMANDS)}")
    print("usage: focal COMMAND [--help]")
    sections = {title: list(section) for title, section in _SECTIONS.items()}
    for title, names in ({"Commands": related} if related else sections).items():
        print(f"\n{title}:", *(f"  {name:20}{COMMANDS[name][1]}" for name in names), sep="\n")
    if not related:
        print("\nStart with `focal demo`. `focal bench` lists the benchmarks.")
