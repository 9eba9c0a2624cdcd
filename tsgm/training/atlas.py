"""Make an RSVG agent: stroll through scenes, train the place encoder, cluster the places and gather the atlas."""

import json
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tsgm.core.categories import CATEGORIES, GOALS
from tsgm.core.checkpoint import read_tensors
from tsgm.core.config import save_config
from tsgm.core.devices import DeviceName, find_device
from tsgm.core.errors import require, require_positive
from tsgm.core.files import write_text
from tsgm.core.progress import progress_bar
from tsgm.core.rig import Body
from tsgm.houses import split_houses
from tsgm.perception.encoders import Encoders
from tsgm.perception.place_kinds import Glances, PlaceEncoder
from tsgm.policy.navigator import AgentConfig, Navigator
from tsgm.policy.rsvg import RsvgPolicy
from tsgm.policy.shipped import AGENT_FILE
from tsgm.sim.pool import SimulatorConfig
from tsgm.tasks.benchmark import split_scenes
from tsgm.training.contrastive import Prototypes, info_nce
from tsgm.training.encoder_files import encoders_file
from tsgm.training.optimiser import Optimiser, OptimiserConfig
from tsgm.training.run import current_commit
from tsgm.training.strolls import TWIN_EVERY, Stroll, stroll

TEMPERATURE = 0.15
CLUSTERINGS = 10
"""The first tenth of the updates goes without clusters, and each later one begins with new ones."""
TRIES = 30
"""Of k-means. A poor start leaves a type of room with no cluster, and the loss then merges it with another."""
UNCHECKED = 10
"""The place encoder does not train on every tenth scene, on which it is then scored."""


@dataclass(frozen=True)
class AtlasConfig:
    encoders: str = "rsvg"
    """A file or a run's folder with a segmenter, or a shipped agent's name. They stay as they are."""
    categories: tuple[str, ...] = GOALS
    """The goals that the agent will accept."""
    kinds: int = 20
    """Clusters of places."""
    scenes: str | None = None
    """A folder of scenes, which need no labels. Null for generated houses."""
    houses: int = 120
    """How many of those."""
    hold_out: int = 0
    """Leave every n-th scene of the folder for evaluation, as in training."""
    simulator: SimulatorConfig = field(default_factory=SimulatorConfig)
    views: int = 100
    """In each scene, 0.6 m apart."""
    updates: int = 1000
    batch: int = 256
    optimiser: OptimiserConfig = field(default_factory=lambda: OptimiserConfig("adam", 3e-3))
    device: DeviceName = "auto"
    """Where the frozen encoders run."""
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive(self, but=("seed", "hold_out"))
        require(2 <= self.kinds <= min(self.views, 255), f"kinds must be from 2 to 255 and views, not {self.kinds}")


def build_atlas(config: AtlasConfig, out: Path) -> dict[str, float]:
    """Write `out`/agent.safetensors, and return the place encoder's scores."""
    require(not (out / AGENT_FILE).exists(), f"{out} already holds an agent: choose another --out")
    torch.manual_seed(config.seed)
    source = encoders_file(config.encoders)
    encoders = Encoders.load(source).to(find_device(config.device))
    navigator = Navigator(AgentConfig("rsvg", config.categories, kinds=("",) * config.kinds), encoders)
    policy = navigator.policy
    assert isinstance(policy, RsvgPolicy)
    scenes = split_scenes(Path(config.scenes), config.hold_out)[0] if config.scenes else None
    scenes = scenes or split_houses("train", config.houses)
    save_config(config, out / "config.yaml")

    rng, strolls = np.random.default_rng(config.seed), []
    with progress_bar("Strolling", len(scenes)) as advance:
        for scene in scenes:
            strolls.append(
                stroll(config.simulator.open(scene, Body(), encoders.config.rig), encoders, rng, config.views)
            )
            advance()
    unchecked = strolls[UNCHECKED - 1 :: UNCHECKED]
    train_place_encoder(policy.encoder, [one for n, one in enumerate(strolls, 1) if n % UNCHECKED], config)
    with torch.no_grad():
        kinds = [policy.encoder.kinds(one.glances) for one in strolls]
        policy.atlas.gather([one.scene_graph(own) for one, own in zip(strolls, kinds, strict=True)])
        names = _names(strolls, torch.cat(kinds), policy.atlas.holdings)
        scores = _scores(policy.encoder, unchecked, names)

    navigator.config = AgentConfig("rsvg", config.categories, kinds=names)
    settings = asdict(config) | {"scene_names": [scene.stem for scene in scenes]}
    provenance: dict[str, Any] = {"commit": current_commit(), "seed": config.seed, "frames": len(scenes) * config.views}
    origin = read_tensors(source, "encoders", "agent")[1]["encoders_provenance"]
    navigator.save(
        out / AGENT_FILE,
        {"provenance": provenance | {"settings": settings, "scores": scores}, "encoders_provenance": origin},
    )
    write_text(out / "metrics.json", json.dumps(scores, indent=2))
    return scores


def train_place_encoder(encoder: PlaceEncoder, strolls: list[Stroll], config: AtlasConfig) -> None:
    """It ends in evaluation mode, with its clusters set."""
    glances, twins = Glances.joined([one.glances for one in strolls]), Glances.joined([one.twins for one in strolls])
    originals = torch.arange(len(glances.place)).view(len(strolls), -1)[:, ::TWIN_EVERY].flatten()
    rooms = torch.from_numpy(
        np.unique(["", *(room for one in strolls for room in one.rooms)], return_inverse=True)[1][1:]
    )
    optimiser, prototypes = Optimiser(encoder, config.optimiser), None

    @torch.no_grad()
    def cluster() -> Prototypes:
        return Prototypes.cluster(encoder.eval()(glances), config.kinds, TEMPERATURE, TRIES)

    with progress_bar("Training the place encoder", config.updates) as advance:
        for update in range(config.updates):
            if update and update % max(config.updates // CLUSTERINGS, 1) == 0:
                prototypes = cluster()
            pairs = torch.randperm(len(originals))[: max(config.batch // 4, 1)]
            rows = torch.cat([originals[pairs], torch.randint(len(rooms), (config.batch - len(pairs),))])
            queries = encoder.train()(glances.select(rows))
            losses = place_losses(queries, encoder(twins.select(pairs)), rooms[rows], prototypes)
            optimiser.descend(torch.stack(list(losses.values())).sum(), update / config.updates)
            advance()
    encoder.centres.copy_(cluster().centres)


def place_losses(queries: Tensor, twins: Tensor, rooms: Tensor, prototypes: Prototypes | None) -> dict[str, Tensor]:
    """Each of B views is drawn to those of its type of room, to its own turned twin, and to that twin's cluster.

    The first of the views have `twins`. `rooms` (B,) is 0 where the type is not known.
    """
    is_self, is_known, paired = torch.eye(len(rooms), dtype=torch.bool), rooms > 0, len(twins)
    is_alike = (rooms[:, None] == rooms) & is_known
    losses = {
        "room": info_nce(queries, queries, is_alike & ~is_self, is_self | ~is_known, TEMPERATURE),
        "rotation": info_nce(twins, queries, is_self[:paired], is_alike[:paired], TEMPERATURE),
    }
    return losses | ({"cluster": prototypes.loss(queries[:paired], twins)} if prototypes else {})


def _names(strolls: list[Stroll], kinds: Tensor, holdings: Tensor) -> tuple[str, ...]:
    """Each cluster's commonest type of room, or without those the object that it has most above its share of."""
    rooms = np.array([room for one in strolls for room in one.rooms])
    typical = (holdings / (holdings.sum(0) + 10)).argmax(1).tolist()
    counts = [Counter(rooms[(kinds.numpy() == kind) & (rooms != "")].tolist()) for kind in range(len(holdings))]
    return tuple(
        count.most_common(1)[0][0] if count else f"near {CATEGORIES[category]}"
        for count, category in zip(counts, typical, strict=True)
    )


def _scores(encoder: PlaceEncoder, strolls: list[Stroll], names: tuple[str, ...]) -> dict[str, float]:
    """The shares of views whose cluster is named for their room, and that keep their cluster when turned."""
    named: list[bool] = []
    steady: list[bool] = []
    for one in strolls:
        kinds = encoder.kinds(one.glances)
        named += [names[kind] == room for kind, room in zip(kinds.tolist(), one.rooms, strict=True) if room]
        steady += (encoder.kinds(one.twins) == kinds[::TWIN_EVERY]).tolist()
    return {name: float(np.mean(hits)) for name, hits in (("room", named), ("rotation", steady)) if hits}
