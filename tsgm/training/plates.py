"""Panoramas with the class of each pixel, for the segmenter."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from tsgm.core.batch import Batch
from tsgm.core.categories import GOALS, category_number
from tsgm.core.errors import require
from tsgm.core.poses import quaternion_from_yaw
from tsgm.perception.segmenter import BACKGROUND, reduced
from tsgm.sim.simulator import Simulator
from tsgm.tasks.variation import Lens, Lenses, exposure
from tsgm.training.snapshots import class_numbers

VIEWS_PER_SCENE = 2
SIZES = 0.87, 1.13
"""The least and most by which a whole scene is made to seem larger."""
CANDIDATES = 12
"""Half of the views are from the nearest of so many spots to a goal object, since those fill few pixels otherwise."""


@dataclass
class Plates(Batch):
    rgb: Tensor
    depth: Tensor
    classes: Tensor
    """(B, *THUMBNAIL)."""


class Photographer:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self._known: WeakKeyDictionary[Simulator, tuple[np.ndarray, np.ndarray]] = WeakKeyDictionary()

    def plain(self, sim: Simulator, count: int) -> Plates:
        """From anywhere on the largest floor."""
        return self._photograph(sim, self._spots(sim, count), 1)

    def varied(self, scenes: list[Simulator], without_depth: float) -> Plates:
        rng, parts = self.rng, []
        for sim in scenes:
            spots, centres = self._spots(sim, CANDIDATES + VIEWS_PER_SCENE), self._facts(sim)[1]
            if len(centres):
                spots[-1] = spots[np.linalg.norm(spots - rng.choice(centres), axis=1).argmin()]
            size = rng.uniform(*SIZES)
            rise = (sim.rig.elevation + rng.uniform(-0.05, 0.22)) / size - sim.rig.elevation
            parts.append(self._photograph(sim, spots[-VIEWS_PER_SCENE:] + np.array([0, rise, 0]), size))
        plates = Plates.joined(parts)
        rows = torch.arange(len(plates.rgb))
        lenses = Lenses(len(rows), rows.device)
        lenses.put(rows, [self._lens(without_depth) for _ in rows])
        shown = lenses.apply(rows, plates.rgb, plates.depth, rng)
        return Plates(shown.rgb, shown.depth, plates.classes)

    def _lens(self, without_depth: float) -> Lens:
        """One in eight shows no colour at all, which leaves only shape to go by."""
        lens, luck = Lens.draw(self.rng), self.rng.random()
        brightness = 0 if luck > 7 / 8 else exposure(self.rng, 0.15)
        return lens._replace(colours=np.dot(brightness, lens.colours), has_depth=luck >= without_depth)

    def _spots(self, sim: Simulator, count: int) -> np.ndarray:
        return sim.navmesh.sample(self.rng, count, int(sim.navmesh.island_areas.argmax()))

    def _photograph(self, sim: Simulator, positions: np.ndarray, size: float) -> Plates:
        views = sim.render(positions, quaternion_from_yaw(self.rng.uniform(-np.pi, np.pi, len(positions))))
        rgb, depth, instances = map(torch.from_numpy, (views.rgb, size * views.depth, views.instances))
        if self.rng.random() < 0.5:  # Mirrored.
            rgb, depth, instances = rgb.flip(2), depth.flip(2), instances.flip(2)
        return Plates(rgb, depth, torch.from_numpy(self._facts(sim)[0].take(reduced(instances), mode="clip")))

    def _facts(self, sim: Simulator) -> tuple[np.ndarray, np.ndarray]:
        """The class of each instance id, with a last for all that are unlisted, and the centres of goal objects."""
        if sim not in self._known:
            require(
                sim.shows_objects, f"{sim.path} shows no labelled object: name its meshes <category>_<id>, or move it"
            )
            goals = [one for one in sim.objects if 0 <= category_number(one.category) < len(GOALS)]
            centres = np.array([one.box.mean(0) for one in goals if one.box is not None])
            self._known[sim] = np.append(class_numbers(sim), -1) % (BACKGROUND + 1), centres
        return self._known[sim]
