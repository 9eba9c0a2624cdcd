"""Seeded, furnished houses, so that nobody needs licensed scenes to begin."""

from tsgm.houses.files import split_houses, write_house
from tsgm.houses.house import House, HouseObject, generate_house
from tsgm.sim.objects import Room

__all__ = ["House", "HouseObject", "Room", "generate_house", "split_houses", "write_house"]
