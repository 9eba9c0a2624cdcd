"""The goals of object-goal episodes, as habitat-lab's ObjectNav data set spells them in JSON."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from tsgm.core.categories import CATEGORIES
from tsgm.core.errors import TsgmError, require
from tsgm.core.limits import FURTHEST
from tsgm.core.poses import quaternion_from_yaw, to_plane
from tsgm.tasks.episodes import Episode, Position, Target

Record = dict[str, Any]


def goals_key(scene: str, category: object) -> str:
    return f"{PurePosixPath(scene).name}_{category}"


def goal_tables(episodes: Sequence[Episode]) -> Record:
    """What a file holds beside its episodes."""
    goals: Record = {}
    scenes: dict[str, str] = {}
    for episode in episodes:
        require(episode.targets, f"{episode} has no view points, so it cannot share a file with object-goal episodes")
        for name, targets in zip(episode.categories, (episode.targets, *episode.later_targets), strict=False):
            key = goals_key(episode.scene, name)
            require(
                scenes.setdefault(key, episode.scene) == episode.scene,
                f"{scenes[key]} and {episode.scene} have one file name, by which Habitat looks goals up: rename one",
            )
            if key not in goals:
                goals[key] = [_goal(target, name) for target in targets]
    names = dict.fromkeys([*CATEGORIES, *(name for episode in episodes for name in episode.categories)])
    numbers = {name: number for number, name in enumerate(names)}
    return {
        "category_to_task_category_id": numbers,
        "category_to_scene_annotation_category_id": numbers,
        "goals_by_category": goals,
    }


def _goal(target: Target, category: str) -> Record:
    """Each view point faces the object."""
    rotations = quaternion_from_yaw(np.angle(to_plane(target.position) - to_plane(target.view_points))).round(5)
    views = zip(target.view_points.tolist(), rotations.tolist(), target.shares.round(5).tolist(), strict=True)
    return {
        "position": list(map(float, target.position)),
        "object_id": target.id,
        "object_name": f"{category}_{target.id}",
        "object_category": category,
        "view_points": [{"agent_state": {"position": at, "rotation": turn}, "iou": iou} for at, turn, iou in views],
    }


def read_target(goal: Record, position: Position) -> Target:
    try:
        views = goal["view_points"] or []
        points = np.array([view["agent_state"]["position"] for view in views], float).reshape(len(views), 3)
        shares = np.array([view.get("iou") or 0 for view in views], float).reshape(len(views))
        require((abs(points) <= FURTHEST).all() and np.isfinite(shares).all(), "one is not finite")
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise TsgmError(
            f'view_points must be a list such as [{{"agent_state": {{"position": [x, y, z]}}}}] ({error})'
        ) from error
    return Target(goal.get("object_id"), position, points, shares)
