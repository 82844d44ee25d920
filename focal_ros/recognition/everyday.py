"""Names that are in no list of the user's, so that a thing can be none of that list."""


def names(text: str) -> tuple[str, ...]:
    """Split a text at its commas."""
    return tuple(" ".join(name.split()) for name in text.split(","))


EVERYDAY = names(
    """armchair, chair, stool, bench, sofa, table, coffee table, shelf, cabinet, drawer, fireplace,
    bed, lamp, houseplant, flower, curtain, rug, painting, mirror, door, window, stairs, sink,
    faucet, light switch, power outlet, fire extinguisher, ladder, pallet, traffic cone, box,
    basket, storage bin, tin can, soda can, bottle, jar, spray bottle, spray can, tube, bag, cereal
    box, milk carton, snack bag, candy bar, bowl, drinking glass, kettle, thermos, fork, spoon,
    knife, cutting board, whisk, sponge, napkin, towel, toothbrush, toothpaste, comb, razor, soap,
    tissue box, apple, tomato, potato, onion, carrot, grapes, plum, kiwi, avocado, melon, mango,
    egg, bread, cake, cookie, sandwich, cheese, book, paper, pen, pencil, marker pen, stapler, tape
    roll, glue, paper clip, calculator, smartphone, tablet computer, headphones, camera, game
    controller, charger, cable, battery, USB stick, circuit board, router, flashlight, light bulb,
    key, coin, card, glasses, wristwatch, wrench, pliers, scissors, saw, clamp, tape measure, hex
    key, file, toolbox, bolt, nut, gear, spring, bearing, bracket, hinge, pipe, valve, hose, motor,
    wheel, brick, wooden block, stone, rope, brush, glove, helmet, hat, shirt, jacket, trousers,
    shoe, boot, slipper, suitcase, handbag, blanket, cushion, ball, dice, doll, action figure,
    building blocks, board game, rubber duck, toy car, robot, dumbbell, skateboard, bicycle, person,
    hand, cat, dog"""
)
"""Things at home and at work that ImageNet's classes lack."""

EMPTY = names(
    """wall, blank wall, floor, wooden floor, tiled floor, carpet, ceiling, corridor, empty room,
    corner of a room, empty table, table top, empty shelf, wooden surface, plain surface, concrete,
    plain grey background, darkness, blur"""
)
"""What a picture shows where there is no thing."""

PLACES = frozenset(
    names(
        """patio, restaurant, home theater, movie theater, library, stage, prison, palace,
        monastery, church, greenhouse, mobile home, barbershop, bakery, bookstore, butcher shop,
        candy store, grocery store, shoe store, toy store"""
    )
)
"""ImageNet's names for places. A thing is no less itself for standing in one."""
