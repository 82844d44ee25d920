"""Guesses how large a thing is from its name, and so from how far away it would show."""

import re

from focal_ros.recognition.everyday import names

USUAL_M, LARGE_M = 0.07, 0.3

_SIZES_M = {
    1.0: names(
        """sofa, couch, bed, table, desk, shelf, bookshelf, bookcase, cabinet, cupboard, wardrobe,
        dresser, sideboard, chest of drawers, fireplace, door, window, stairs, staircase, fridge,
        refrigerator, oven, stove, dishwasher, washing machine, bathtub, bath, shower, piano,
        bench, counter, armchair, chair, ladder, pallet, forklift, bicycle, person, curtain, rug"""
    ),
    LARGE_M: names(
        """stool, lamp, plant, houseplant, television, TV, monitor, microwave, printer, sink,
        toilet, bin, trash can, suitcase, backpack, basket, bucket, cushion, pillow, guitar,
        painting, mirror, fire extinguisher, traffic cone, vacuum cleaner, trolley, cart"""
    ),
    0.04: names("key, keys, coin, ring, battery, USB stick, bolt, nut, screw, dice, pen, pencil"),
}
_PLACE = re.compile(r"\b(on|in|at|by|under|near|next|beside|behind|with|from|for|that)\b.*")


def size_of(text: str) -> float:
    """Return a size in metres. A name that is not known counts as that of a small thing."""
    name = f" {_PLACE.sub('', text.casefold()).strip(' .?!')}"
    for size_m, known in _SIZES_M.items():
        if any(name.endswith(f" {each.casefold()}") for each in known):
            return USUAL_M if " toy " in name else size_m
    return USUAL_M
