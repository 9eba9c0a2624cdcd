"""Episodes, passed between our form and habitat-lab's."""

from functools import cache
from pathlib import Path
from typing import Any

from habitat import Dataset
from habitat.core.simulator import AgentState
from habitat.tasks.nav.nav import NavigationEpisode, NavigationGoal
from habitat.tasks.nav.object_nav_task import ObjectGoal, ObjectGoalNavEpisode, ObjectViewLocation
from omegaconf import DictConfig, OmegaConf

from tsgm.core.categories import CATEGORIES, known_category
from tsgm.core.config import updated
from tsgm.core.errors import require
from tsgm.core.poses import quaternion_from_yaw, yaw_from_quaternion
from tsgm.tasks.benchmark import Benchmark
from tsgm.tasks.episodes import Episode, Target

AS_WRITTEN = "start_and_goal_as_written"
"""The key of `info` that keeps them once they have been moved onto the navmesh."""


class TsgmDataset(Dataset):
    """The episodes of the `Benchmark` in `config.metadata`. It reads sets that habitat-lab's own loader refuses."""

    def __init__(self, config: DictConfig | None = None) -> None:
        self.episodes = []
        self.category_to_task_category_id = {name: number for number, name in enumerate(CATEGORIES)}
        if config is not None:
            loaded = benchmark_of(config).load()
            goals = cache(_object_goals)  # Episodes with the same goal share its thousands of view points.
            episodes = (to_lab(one, loaded.scenes[one.scene], goals(one.targets)) for one in loaded.episodes)
            self.episodes = list(filter(self.build_content_scenes_filter(config), episodes))


def benchmark_of(config: DictConfig) -> Benchmark:
    """The one that `make_config` put in a dataset's config."""
    return updated(Benchmark(), OmegaConf.to_container(config.metadata))


def to_lab(episode: Episode, scene: Path, objects: list[ObjectGoal]) -> NavigationEpisode:
    require(
        not episode.onward and (objects or not episode.categories),
        f"{episode} has several goals, or no view points: give episodes with one image goal or category each",
    )
    common: dict[str, Any] = {
        "episode_id": episode.id,
        "scene_id": str(scene),
        "start_position": list(episode.start_position),
        "start_rotation": quaternion_from_yaw(episode.start_yaw).tolist(),
        "info": {"difficulty": episode.difficulty, "goal_yaw": episode.goal_yaw},
    }
    if not objects:
        return NavigationEpisode(**common, goals=[NavigationGoal(position=list(episode.goal_position))])
    common["info"] |= {AS_WRITTEN: (episode.start_position, episode.goal_position)}
    return ObjectGoalNavEpisode(**common, goals=objects, object_category=known_category(episode.categories[0]))


def _object_goals(targets: tuple[Target, ...]) -> list[ObjectGoal]:
    goals = []
    for one in targets:
        views = map(ObjectViewLocation, map(AgentState, one.view_points.tolist()), one.shares.tolist())
        goals.append(ObjectGoal(position=list(one.position), object_id=str(one.id), view_points=list(views)))
    return goals


def from_lab(episode: NavigationEpisode) -> Episode:
    """Keeps the episode's seed, so its noise and its goal's heading are those of `tsgm evaluate`."""
    info = episode.info or {}
    start, goal = info.get(AS_WRITTEN, (episode.start_position, episode.goals[0].position))
    return Episode(
        id=str(episode.episode_id),
        scene=episode.scene_id,
        start_position=tuple(start),
        start_yaw=float(yaw_from_quaternion(episode.start_rotation)),
        goal_position=tuple(goal),
        goal_yaw=info.get("goal_yaw"),
    )
