"""What training works out once for a scene, so that a new episode costs no search."""

import numpy as np
import torch
from numpy.typing import ArrayLike

from tsgm.sim.addresses import Placed
from tsgm.sim.navmesh import Navmesh
from tsgm.tasks.episodes import DIFFICULTIES
from tsgm.tasks.sampling import HEIGHT_LIMIT, floor_areas

SPOTS_PER_SQUARE_METRE = 5
MOST_SPOTS = 1500


class Survey:
    """Spots scattered over the floors, and the way to each. Episodes run between them, and teachers explore them."""

    def __init__(self, navmesh: Navmesh, spots: np.ndarray, device: torch.device, others: ArrayLike = ()) -> None:
        """`spots` is (P, 3), with P at most MOST_SPOTS. `others` are further targets, numbered after them."""
        self.targets = np.concatenate([spots, np.reshape(others, (-1, 3))])
        routes = navmesh.routes_to(self.targets)
        self.spots, self.room, self.ways = spots, routes.room, Placed(routes.arrays(), device)
        on_a_floor = floor_areas(navmesh)[[navmesh.island_of(spot) for spot in spots]] > 0
        self._plan_episodes(np.where(on_a_floor[:, None], [routes.distances(spot) for spot in spots], np.inf))

    @classmethod
    def draw(cls, navmesh: Navmesh, rng: np.random.Generator, device: torch.device) -> "Survey":
        return cls(navmesh, draw_spots(navmesh, rng), device)

    def _plan_episodes(self, distances: np.ndarray) -> None:
        """From the (spots, targets) metres, which are too large to keep."""
        is_level = abs(self.spots[:, 1] - self.spots[:, 1, None]) <= HEIGHT_LIMIT
        pairs = {
            name: np.argwhere(is_level & (shortest <= distances) & (distances <= longest)).astype(np.int16)
            for name, (shortest, longest) in DIFFICULTIES.items()
        }
        self.pairs = {name: some for name, some in pairs.items() if len(some)}
        """For each kind of episode that is possible, (N, 2) the targets that are a start and a goal."""


def draw_spots(navmesh: Navmesh, rng: np.random.Generator) -> np.ndarray:
    return navmesh.sample(rng, int(np.clip(SPOTS_PER_SQUARE_METRE * navmesh.island_areas.sum(), 1, MOST_SPOTS)))
