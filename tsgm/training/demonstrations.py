"""Offline imitation, as in the paper: random windows of a fixed set of tours."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms import v2

from tsgm.core.actions import LEVEL_ACTIONS
from tsgm.core.errors import TsgmError, require_positive
from tsgm.core.files import cache_folder
from tsgm.core.progress import console
from tsgm.policy.paper import PaperPolicy
from tsgm.policy.paper.digest import PaperDigest, Sight
from tsgm.sim.simulator import Simulator
from tsgm.sim.stage import Stage
from tsgm.tasks.sampling import SceneTooSmallError
from tsgm.training.optimiser import OptimiserConfig
from tsgm.training.stage import Figures, Setup
from tsgm.training.tours import Steps, Tour, TourConfig, Tours

UPDATES = 360_000
"""The published schedule: 100 epochs of 200 tours in each of 72 scenes, 4 at a time."""
HALVINGS = tuple(update / UPDATES for update in (20_000, 50_000, 100_000))
ADAM = OptimiserConfig("adam", 1e-4, 0, max_gradient_norm=100, warm_up=0, cool_down=0, drops=HALVINGS)
RECOLOUR = v2.Compose(
    [
        v2.RandomApply([v2.ColorJitter(0.4, 0.4, 0.4, 0.1)], 0.8),
        v2.RandomGrayscale(0.2),
        v2.RandomApply([v2.GaussianBlur(9, (0.1, 2))], 0.5),
    ]
)


@dataclass(frozen=True)
class DemonstrationsConfig:
    share: float = 0
    """Of the run's frames, against the other stages' shares. 0 skips the stage."""
    optimiser: OptimiserConfig = ADAM
    tour: TourConfig = field(default_factory=TourConfig)
    per_scene: int = 200
    """Tours."""
    folder: str | None = None
    """Where they are kept; null for tsgm's cache."""
    batch: int = 4
    """Windows in an update, over all ranks."""
    window: int = 100
    """The most steps in one."""
    recolour: bool = True
    """Jitter, grey and blur each window with its goals."""
    bfloat16: bool = True
    """Whether a CPU that has instructions for it learns in that precision, as a GPU does."""
    held_out: int = 16
    """Windows of further tours, which are scored and never trained on."""
    checks: int = 100
    """How many times in the stage."""

    def __post_init__(self) -> None:
        require_positive(self, but=("share", "held_out"))


@dataclass(frozen=True)
class Window:
    """Consecutive steps of a tour, ready for the network. `steps.legs` are rows of `goals`."""

    digest: PaperDigest
    goals: Sight
    steps: Steps

    @classmethod
    def cut(cls, tour: Tour, sim: Simulator, rows: slice, stage: Stage) -> "Window":
        """The graph is the one that the whole tour had built by each step. Only the LSTMs start afresh."""
        views = tour.views.map(lambda tensor: tensor[rows])
        nodes = tour.nodes.map(lambda tensor: tensor[rows].to(stage.device))
        steps = tour.steps.map(lambda tensor: tensor[rows].to(stage.device))
        legs, steps.legs = steps.legs.unique(return_inverse=True)
        is_first = torch.arange(len(steps.legs), device=stage.device) == 0
        digest = PaperDigest(is_first, steps.previous_actions, views.develop(stage, sim), nodes)
        return cls(digest, tour.goals.select(legs.cpu()).develop(stage, sim), steps)

    def recolour(self) -> None:
        """In place. The graph and the detections stay those of the true colours."""
        colours = [sight.image.permute(0, 3, 1, 2)[:, :3] for sight in (self.digest.view, self.goals)]
        for old, new in zip(colours, RECOLOUR(torch.cat(colours)).split(list(map(len, colours))), strict=True):
            old.copy_(new)


class Demonstrations:
    def __init__(self, config: DemonstrationsConfig, setup: Setup) -> None:
        if not isinstance(policy := setup.navigator.policy, PaperPolicy):
            raise TsgmError("only the paper's network learns from tours: set preset=paper or demonstrations.share=0")
        self.config, self.setup, self.policy = config, setup, policy
        folder = Path(config.folder) if config.folder else cache_folder() / "demonstrations"
        self.tours = Tours(folder, config.tour, setup.navigator, setup.protocol, setup.scenes.config)
        self.bfloat16 = config.bfloat16 and torch.cpu._is_avx512_bf16_supported()  # Emulated, it is far slower.
        self._checked = -1

    def update(self, progress: float) -> tuple[int, Figures]:
        windows = self.draw()
        figures = self.learn(windows, progress)
        if self.config.held_out and (check := int(progress * self.config.checks)) > self._checked:
            self._checked = check
            figures |= self.score()
        return sum(len(window.steps.legs) for window in windows), figures

    def draw(self) -> list[Window]:
        """This rank's part of a batch."""
        config, rng = self.config, self.setup.rng
        numbers = rng.integers(config.per_scene, size=self.setup.ranks.portion(config.batch))
        windows = [self._window(number, rng) for number in numbers.tolist()]
        for window in windows if config.recolour else ():
            window.recolour()
        return windows

    def learn(self, windows: Sequence[Window], progress: float) -> Figures:
        """One forward pass, backward pass and step of the optimiser."""
        predictions = predict(self.policy, windows, self.bfloat16)
        steps = Steps.joined([window.steps for window in windows])
        at_goal = steps.distances < self.setup.protocol.success_distance
        losses = {
            "loss/action": functional.cross_entropy(predictions["action"], steps.actions),
            "loss/progress": functional.mse_loss(predictions["progress"], steps.progress),
            "loss/at_goal": functional.mse_loss(predictions["at_goal"], at_goal.float()),
        }
        self.setup.optimiser.descend(torch.stack(list(losses.values())).sum(), progress)
        return {name: loss.detach() for name, loss in losses.items()}

    @torch.no_grad()
    def score(self) -> Figures:
        """The policy on the held-out windows, beside the best guesses that ignore what the agent sees."""
        steps = Steps.joined([window.steps for window in self._held_out])
        guesses = {
            "policy": torch.cat([predict(self.policy, [window])["action"] for window in self._held_out]),
            "prior": log_frequencies(steps.actions, torch.zeros_like(steps.actions)),
            "previous_action": log_frequencies(steps.actions, steps.previous_actions),
        }
        figures: Figures = {}
        for name, logits in guesses.items():
            figures[f"held_out/{name}_loss"] = functional.cross_entropy(logits, steps.actions)
            figures[f"held_out/{name}_accuracy"] = (logits.argmax(1) == steps.actions).float().mean()
        return figures

    @cached_property
    def _held_out(self) -> list[Window]:
        rng, count = np.random.default_rng(self.setup.ranks.rank), self.setup.ranks.portion(self.config.held_out)
        return [self._window(self.config.per_scene + number, rng) for number in range(count)]

    def _window(self, number: int, rng: np.random.Generator) -> Window:
        """From the tour of that number in a random scene."""
        while True:
            sim = self.setup.scenes.draw(rng)
            try:
                tour = self.tours.get(sim, number)
            except SceneTooSmallError as error:
                console.print(f"Leaving out {sim.path}: {error}.")
                self.setup.scenes.discard(sim.path)
            else:
                first = int(rng.integers(max(0, len(tour.steps.legs) - self.config.window) + 1))
                return Window.cut(tour, sim, slice(first, first + self.config.window), self.tours.stage)


def predict(policy: PaperPolicy, windows: Sequence[Window], bfloat16: bool = False) -> dict[str, Tensor]:
    """The windows go end to end, as if in one environment, so that none is padded in time."""
    codes = policy.encode_sight(Sight.joined([window.goals for window in windows]), bfloat16)
    own_codes = codes.split([len(window.goals.image) for window in windows])
    goal_code = torch.cat([own[window.steps.legs] for own, window in zip(own_codes, windows, strict=True)])
    digest = PaperDigest.joined([window.digest for window in windows])
    return policy.decide(digest, goal_code, policy.blank_hidden(1), bfloat16)[0]


def log_frequencies(actions: Tensor, given: Tensor) -> Tensor:
    """(T, actions): the log of how often each is taken among the steps that have the same (T,) `given`."""
    counts = (
        functional.one_hot(given, len(LEVEL_ACTIONS)).float().T
        @ functional.one_hot(actions, len(LEVEL_ACTIONS)).float()
    )
    return counts[given].log()
