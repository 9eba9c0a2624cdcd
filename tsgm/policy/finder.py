"""The `compact` policy with a category as its goal."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from tsgm.core.batch import Batch, take
from tsgm.core.categories import CATEGORIES
from tsgm.core.kernels import kernel, launch
from tsgm.memory.floor import Floor
from tsgm.memory.sightings import Sightings
from tsgm.perception.encoders import EncoderConfig
from tsgm.perception.panorama import FAR, SECTORS, THUMBNAIL, length
from tsgm.perception.pose import Pose
from tsgm.policy.compact import SIZE, Reader, SectorPolicy
from tsgm.policy.interface import PolicyInput, Wanted
from tsgm.policy.layers import mlp
from tsgm.policy.lead import Lead
from tsgm.policy.locator import DISBELIEF, Belief
from tsgm.policy.mixer import Update
from tsgm.policy.openings import Openings
from tsgm.policy.planner import UNREACHABLE, Ways, ways_to

CODE_SIZE, SIGHTING_FACTS, OPENING_FACTS = 16, 7, 6
RANGES = (0.7, 0.9, 1.1, 1.4)
"""Metres within which the goal's pixels are counted. A label that spills onto something in front has few."""
SEEN_FACTS = len(CATEGORIES) + 2 + len(RANGES)
HUNCHES, PULL, LURING = 80, 3.5, -0.8
"""The network is best at first guesses, and later paces about. So after that many steps, and in full after twice as
many, the way to the pursued opening gains that many logits, unless a sighting has that logit."""
LINGERING, URGE = 14, 8.0
"""It is taught to stop well within reach. After that many steps at its edge, the stop gains that many logits."""
STANDS = (0.45, 0.7, 0.95)
"""Metres before a sighting at which the agent might stand. The object itself is an obstacle."""


@dataclass
class Clues(Batch):
    sightings: Sightings
    openings: Openings
    lingered: Tensor
    """(B, 1) steps spent within 1 m of a trusted sighting."""
    steps: Tensor
    """(B,) taken toward this goal."""


class FinderPolicy(SectorPolicy):
    adaptable = ("codes", "sector_heads", "heads", "critic")

    def __init__(self, encoders: EncoderConfig, update: Update, memory: bool, reader: Reader = "tsgm") -> None:
        super().__init__(encoders, update, memory, reader)
        self.codes = nn.Embedding(len(CATEGORIES), CODE_SIZE)
        self.likely_place = nn.Linear(CODE_SIZE, encoders.place_size)
        self.from_scene = mlp(
            SEEN_FACTS + len(RANGES) + encoders.channels + SIGHTING_FACTS + OPENING_FACTS + CODE_SIZE, SIZE, SIZE // 2
        )

    def encode_goal(self, goal: Wanted) -> Tensor:
        return self.codes(goal.category)

    def no_clues(self, count: int, device: torch.device) -> Clues:
        lingered = torch.zeros(count, 1, dtype=torch.long, device=device)
        return Clues(Sightings.none(count, device), Openings.none(count, device), lingered, lingered[:, 0])

    def seek(
        self, inputs: PolicyInput, goal_code: Tensor, clues: Clues, floor: Floor, field: Ways
    ) -> tuple[Lead, Clues]:
        view, category, pose = inputs.view, inputs.goal.category, inputs.reckoning.pose
        sightings = clues.sightings.after(view, category, pose, self.panorama)
        trust, ways = sightings.trust, ways_to_sightings(sightings, floor, field)
        offsets = pose.inverse().apply(sightings.positions)
        # One that was reached and not stopped at gives way to the others.
        appeal = 3 * (trust + 1e-3).log() - ways.lengths.clamp(max=12) / 2 - 0.2 * (sightings.visits - 4).clamp(min=0)
        best = appeal.masked_fill(sightings.weights == 0, -99).argmax(1, keepdim=True)
        point, logit = take(offsets, best)[:, 0], take(trust, best)[:, 0].logit(1e-3).clamp(min=DISBELIEF)
        support = (trust * (length(offsets - point[:, None]) < 0.8)).sum(1, keepdim=True)

        seen, stretch = trust.new_zeros(len(trust), SECTORS, SEEN_FACTS), length(self.panorama.thumbnail_rays)
        launch(_read_sectors, len(seen) * SECTORS, view.semantics, view.thumbnail, stretch, category, seen)
        counts = seen[..., -len(RANGES) :]
        seen = torch.cat(
            [seen[..., : -len(RANGES)], counts.log1p() / 2, counts.sum(1, True).log1p().expand_as(counts) / 2], 2
        )
        looks = nn.functional.adaptive_avg_pool1d(view.features.mean(2), SECTORS).mT
        openings, onward = clues.openings.after(inputs, floor, field, self.panorama)
        distances, (opening_facts, pull) = length(offsets), self._explore(openings, onward, clues.steps + 1)
        facts = _sighting_facts(sightings, ways, distances, best), opening_facts
        sectors = self.from_scene(torch.cat([seen, looks, *facts, goal_code[:, None].expand(-1, SECTORS, -1)], 2))

        pull = pull * (logit < LURING)[:, None]
        is_there = ((trust > 0.8) & (distances < 1)).any(1, keepdim=True)
        objects, lingered = inputs.recall.objects, clues.lingered + is_there
        lead = Lead(
            sectors=sectors,
            belief=Belief(Pose(point, torch.ones_like(point)), logit),
            way=ways.map(lambda tensor: take(tensor, best)),
            evidence=3 * (support + 0.05).log(),
            likeness=seen[..., len(CATEGORIES)].amax(1) / 2,
            is_estimated=view.estimated,
            place=self.likely_place(goal_code) / 8,
            objects=(objects.categories == category[:, None]).float(),
            predictions={"sighted": torch.stack([logit, point.real, point.imag], 1)},
            pull=torch.cat([pull, URGE * is_there * (lingered > LINGERING)], 1),
        )
        return lead, Clues(sightings, openings, lingered, clues.steps + 1)

    def _explore(self, openings: Openings, ways: Ways, step: Tensor) -> tuple[Tensor, Tensor]:
        """Facts (B, SECTORS, OPENING_FACTS) on the pursued opening and on all of them, and its pull (B, SECTORS)."""
        facing, is_open = self.panorama.sector_directions, ways.lengths < UNREACHABLE
        chosen = ways.map(lambda tensor: take(tensor, openings.chosen))
        along, is_pursuing = (facing * facing[chosen.sectors].conj()).real, chosen.lengths < UNREACHABLE
        facts = [
            2 * along,
            4 * (20 * (along - 1)).exp(),
            chosen.lengths.log1p() - 1,
            take(openings.areas, openings.chosen) / 3,
        ]
        facts = [fact * is_pursuing for fact in torch.broadcast_tensors(*facts)]
        for scale in (1.5, 6):
            draws = torch.zeros_like(along).scatter_add(
                1, ways.sectors, is_open * openings.areas * (-ways.lengths / scale).exp()
            )
            draws = draws + (draws.roll(1, 1) + draws.roll(-1, 1)) / 2
            facts.append(8 * draws / (draws.sum(1, True) + 1e-4))
        strength = PULL * (step[:, None] / HUNCHES - 1).clamp(0, 1) * is_pursuing
        return torch.stack(facts, 2), strength * (8 * (along - 1)).exp()


def ways_to_sightings(sightings: Sightings, floor: Floor, field: Ways) -> Ways:
    """(B, POINTS): to the best spot before each, on the side that it was seen from."""
    gaps = sightings.heights.new_tensor(STANDS)
    spots = sightings.positions[..., None] + gaps * sightings.sides[..., None]
    ways = ways_to(spots.flatten(1), floor, field).map(lambda tensor: tensor.view(spots.shape))
    best = (ways.lengths + 4 * gaps).argmin(2, keepdim=True)
    return ways.map(lambda tensor: tensor.gather(2, best)[..., 0])


def _sighting_facts(sightings: Sightings, ways: Ways, distances: Tensor, best: Tensor) -> Tensor:
    """(B, SECTORS, SIGHTING_FACTS): the best that each sector leads to, and then more about the best of all."""
    trust, zeros = sightings.trust, distances.new_zeros(len(distances), SECTORS)
    lures = [3 * trust * (-ways.lengths / scale).exp() for scale in (2, 20)]
    by_sector = [zeros.scatter_reduce(1, ways.sectors, lure, "amax") for lure in lures]
    of_best = (sightings.weights + 0.01).log() / 2, sightings.visits.log1p(), sightings.heights
    overall = [take(fact, best) for fact in of_best]
    overall += [(3 * trust * (10 * (reach - distances)).sigmoid()).amax(1, keepdim=True) for reach in (0.8, 1.0)]
    return torch.stack([*by_sector, *(fact.expand_as(zeros) for fact in overall)], 2)


@kernel
def _read_sectors(
    worker: int,
    workers: int,
    semantics: np.ndarray,
    thumbnails: np.ndarray,
    stretch: np.ndarray,
    goal: np.ndarray,
    seen: np.ndarray,
) -> None:
    """Twice each category's highest probability; the goal's again, and by its nearness; and its pixels."""
    kinds, width = seen.shape[2] - 2 - len(RANGES), THUMBNAIL[1] // SECTORS
    for item in range(worker, len(seen) * SECTORS, workers):
        frame, sector = divmod(item, SECTORS)
        own = seen[frame, sector]
        for row in range(THUMBNAIL[0]):
            for column in range(sector * width, (sector + 1) * width):
                chances, depth = semantics[frame, row, column], thumbnails[frame, 3, row, column]
                for kind in range(kinds if chances[kinds] < 0.95 else 0):
                    own[kind] = max(own[kind], 2 * chances[kind])
                own[kinds + 1] = max(own[kinds + 1], 4 * chances[goal[frame]] / (0.5 + (depth if depth else FAR)))
                for index, reach in enumerate(RANGES):
                    own[kinds + 2 + index] += chances[goal[frame]] * (0 < depth * stretch[column] < reach)
        own[kinds] = own[goal[frame]]
