"""`tsgm train armpointnav`: DAgger from the expert, in a resumable run like any other."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.batch import Batch
from tsgm.core.checkpoint import weights_hash
from tsgm.core.devices import quick_products
from tsgm.core.errors import require_positive
from tsgm.core.progress import console
from tsgm.houses import split_houses
from tsgm.policy.shipped import AGENT_FILE
from tsgm.sim.pool import ScenePool, SimulatorConfig
from tsgm.tasks.armpointnav.arm import BODY, RIG, ArmAction
from tsgm.tasks.armpointnav.errand import Errand, ErrandResult, Rules
from tsgm.tasks.armpointnav.expert import Expert
from tsgm.tasks.armpointnav.layout import BEARINGS
from tsgm.tasks.armpointnav.onlooker import Onlooker
from tsgm.tasks.armpointnav.policy import ArmPolicy, choose
from tsgm.tasks.armpointnav.sampling import sample_errand
from tsgm.tasks.armpointnav.senses import sense
from tsgm.tasks.benchmark import split_scenes
from tsgm.tasks.episodes import DIFFICULTIES
from tsgm.tasks.sampling import SceneTooSmallError
from tsgm.training.auxiliary import AUXILIARIES, Auxiliaries, Sizes
from tsgm.training.optimiser import OptimiserConfig
from tsgm.training.ranks import Ranks
from tsgm.training.run import Run
from tsgm.training.stage import Figures
from tsgm.training.workers import on_ranks, suited_workers

WAY_WEIGHT, WAY_SHARPNESS = 0.5, 30


@dataclass(frozen=True)
class ArmTraining(Rules):
    frames: int = 200_000
    environments: int = 32
    """Over all ranks."""
    rollout: int = 4
    """Steps of each in an update."""
    teacher_phase: float = 0.4
    """The share of the run over which the episodes that the expert drives fall from all to none."""
    optimiser: OptimiserConfig = field(default_factory=lambda: OptimiserConfig(learning_rate=3e-3, cool_down=0.6))
    auxiliary: tuple[Literal["sgc", "sgc_no_history", "sgc_no_positions", "visibility"], ...] = ()
    start: str | None = None
    """An agent to train further: its file, its run's folder, or `shipped`."""
    scenes: str | None = None
    """A folder of scenes; null for generated houses."""
    houses: int = 100
    """How many of those."""
    hold_out: int = 0
    """Leave every n-th scene of the folder for evaluation. 0 uses all."""
    simulator: SimulatorConfig = field(default_factory=SimulatorConfig)
    seed: int = 0
    checkpoint_every: int = 20_000

    def __post_init__(self) -> None:
        require_positive(self, but=("seed", "teacher_phase", "hold_out"))


def train(config: ArmTraining, out: Path, workers: int | None = 1) -> Path:
    """Train, or go on training, in the folder `out`. Returns the file with the latest weights."""
    cpu = torch.device("cpu")
    workers = suited_workers(config.environments, cpu) if workers is None else workers
    on_ranks(partial(_train, config, Path(out)), workers, cpu)
    return Path(out) / AGENT_FILE


def _train(config: ArmTraining, out: Path, ranks: Ranks) -> None:
    torch.manual_seed(config.seed)
    policy = ArmPolicy.load(config.start).train() if config.start else ArmPolicy()
    auxiliaries = Auxiliaries({name: AUXILIARIES[name](Sizes(policy.belief_size, 0)) for name in config.auxiliary})
    houses = partial(split_houses, "train", config.houses)
    scenes = split_scenes(Path(config.scenes), config.hold_out)[0] if config.scenes else ranks.first_then_others(houses)
    network = nn.ModuleDict({"policy": policy, "auxiliaries": auxiliaries})

    with Run(out, config, network, scenes, ranks, start=config.start and weights_hash(policy)) as run:

        def keep() -> None:
            if ranks.is_first:
                with run.writing():
                    policy.save(out / AGENT_FILE, run.provenance(policy.known_scenes))

        rng, optimiser = np.random.default_rng([config.seed, run.frames, ranks.rank]), run.optimiser(config.optimiser)
        torch.manual_seed(rng.integers(2**63))
        simulator = replace(config.simulator, memory_budget=config.simulator.memory_budget / ranks.neighbours)
        pool = ScenePool(ranks.shard(scenes), simulator, BODY, RIG)
        lessons = Lessons(config, policy, auxiliaries, pool, ranks.portion(config.environments), rng, run.progress)
        with run.updating("imitation", config.frames, keep) as advance:
            while run.frames < config.frames:
                losses = lessons.collect(run.progress)
                optimiser.descend(torch.stack(list(losses.values())).sum(), run.progress)
                figures: Figures = {f"loss/{name}": loss for name, loss in losses.items()}
                advance(len(lessons.experts) * config.rollout, figures | lessons.figures())
        keep()


class Lessons:
    """A batch of endless errands, each with an expert beside it."""

    def __init__(
        self,
        config: ArmTraining,
        policy: ArmPolicy,
        auxiliaries: Auxiliaries,
        scenes: ScenePool,
        size: int,
        rng: np.random.Generator,
        progress: float = 0,
    ) -> None:
        self.config, self.policy, self.auxiliaries, self.scenes, self.rng = config, policy, auxiliaries, scenes, rng
        self.belief, self.expert_drives = torch.zeros(size, policy.belief_size), np.zeros(size, bool)
        self.onlooker = Onlooker(size) if auxiliaries else None
        self.experts = [self._begin(row, progress) for row in range(size)]
        self._recent: deque[ErrandResult] = deque(maxlen=200)

    @quick_products()
    def collect(self, progress: float) -> dict[str, Tensor]:
        """Take `rollout` steps, and return each loss's mean over them."""
        self.belief, terms, beliefs, surroundings = self.belief.detach(), [], [], []
        for _ in range(self.config.rollout):
            errands = [expert.errand for expert in self.experts]
            senses = sense(errands)
            actions, way, self.belief = self.policy(senses, self.belief)
            advice = torch.tensor([expert.advise() for expert in self.experts])
            bearings = np.array([expert.bearing() for expert in self.experts])[:, None]
            best = torch.tensor(WAY_SHARPNESS * np.cos(bearings - BEARINGS), dtype=torch.float32).softmax(1)
            terms.append((functional.cross_entropy(actions, advice), WAY_WEIGHT * functional.cross_entropy(way, best)))
            if self.onlooker:
                beliefs.append(self.belief)
                surroundings.append(self.onlooker.look(errands, senses.depth))
            self._act(choose(actions, senses, [self.rng] * len(errands)), advice.tolist(), progress)
        action, way = (torch.stack(one).mean() for one in zip(*terms, strict=True))
        losses = {"action": action, "way": way}
        if self.onlooker:
            notes = dict.fromkeys(self.config.auxiliary, Batch.joined(surroundings))
            losses |= self.auxiliaries(torch.stack(beliefs), notes)
        return losses

    def figures(self) -> Figures:
        """Of the latest episodes that the policy drove."""
        names = ("success", "spl", "steps", "picked_up", "disturbed") if self._recent else ()
        return {f"train/{name}": fmean(getattr(one, name) for one in self._recent) for name in names}

    def _act(self, actions: list[int], advice: list[int], progress: float) -> None:
        for row, (expert, action, advised) in enumerate(zip(self.experts, actions, advice, strict=True)):
            errand = expert.errand
            # A wrong stop is overruled, so that the student goes on learning at the place that fooled it.
            is_overruled = self.expert_drives[row] or (action == ArmAction.DONE and not errand.is_delivered)
            errand.step(advised if is_overruled else action)
            if errand.done:
                self._recent.extend([] if self.expert_drives[row] else [errand.result()])
                self.experts[row] = self._begin(row, progress)

    def _begin(self, row: int, progress: float) -> Expert:
        self.expert_drives[row] = self.config.teacher_phase * self.rng.random() > progress
        errand = self._draw()
        if self.onlooker:
            self.onlooker.begin(row, errand)
        return Expert(errand)

    def _draw(self) -> Errand:
        while True:
            sim = self.scenes.draw(self.rng)
            for difficulty in self.rng.permutation(list(DIFFICULTIES)).tolist():
                with suppress(SceneTooSmallError):
                    return Errand(sim, sample_errand(sim, self.rng, difficulty), self.config)
            console.print(f"Leaving out {sim.path}: it has no level furniture that the arm can reach.")
            self.scenes.discard(sim.path)
