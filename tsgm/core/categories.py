"""The kinds of object that houses hold and detectors name, and what COCO and MP3D call them.

A category's index is its class number.
"""

from collections.abc import Sequence

from tsgm.core.errors import require

CATEGORIES = (
    "chair",
    "couch",
    "bed",
    "toilet",
    "tv",
    "plant",
    "table",
    "sink",
    "refrigerator",
    "oven",
    "bathtub",
    "shower",
    "cabinet",
    "wardrobe",
    "shelf",
    "desk",
    "lamp",
    "picture",
    "washing_machine",
    "radiator",
    "window",
    "door",
)
GOALS = CATEGORIES[:6]
"""Those of the object-goal benchmark, as in Habitat's HM3D set."""

_COCO = """
    person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant stop_sign parking_meter bench
    bird cat dog horse sheep cow elephant bear zebra giraffe backpack umbrella handbag tie suitcase frisbee skis
    snowboard sports_ball kite baseball_bat baseball_glove skateboard surfboard tennis_racket bottle wine_glass cup fork
    knife spoon bowl banana apple sandwich orange broccoli carrot hot_dog pizza donut cake chair couch potted_plant bed
    dining_table toilet tv laptop mouse remote keyboard cell_phone microwave oven toaster sink refrigerator book clock
    vase scissors teddy_bear hair_drier toothbrush
"""
_MP3D = """
    wall floor chair door table picture cabinet cushion window sofa bed curtain chest_of_drawers plant sink stairs
    ceiling toilet stool towel mirror tv_monitor shower column bathtub counter fireplace lighting beam railing shelving
    blinds gym_equipment seating board_panel furniture appliances clothes objects misc
"""
VOCABULARIES = {"tsgm": CATEGORIES, "coco": tuple(_COCO.split()), "mp3d": tuple(_MP3D.split())}
"""Each in the order of a detector's outputs: COCO's 80 classes, which Gibson uses too, and mpcat40 from 1 to 40."""

_SYNONYMS = {
    "dining_table": "table",
    "potted_plant": "plant",
    "sofa": "couch",
    "tv_monitor": "tv",
    "chest_of_drawers": "cabinet",
    "shelving": "shelf",
    "lighting": "lamp",
    "television": "tv",
    "fridge": "refrigerator",
}
_NUMBERS = {name: CATEGORIES.index(_SYNONYMS.get(name, name)) for name in (*CATEGORIES, *_SYNONYMS)}


def category_number(name: str) -> int:
    """The class number for one of our names, COCO's or MP3D's, with spaces or underscores; -1 if we have none."""
    return _NUMBERS.get("_".join(name.lower().replace("-", " ").split()), -1)


def plain_name(name: str) -> str:
    """Ours for a category that we have, and else the name as it is."""
    return CATEGORIES[number] if (number := category_number(name)) >= 0 else name


def known_category(name: object, known: Sequence[str] = CATEGORIES) -> str:
    """Our name for a category, which must be one of `known`."""
    number = category_number(name) if isinstance(name, str) else -1
    require(number >= 0 and CATEGORIES[number] in known, f"unknown category {name!r}: use one of {', '.join(known)}")
    return CATEGORIES[number]
