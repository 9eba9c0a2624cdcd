"""One episode as habitat-lab spells it in JSON."""

import math
import unicodedata
from typing import Any

from tsgm.core.errors import TsgmError, require
from tsgm.core.limits import FURTHEST
from tsgm.core.poses import quaternion_from_yaw, yaw_from_quaternion
from tsgm.tasks.episodes import Episode, Position, Target, difficulty_of
from tsgm.tasks.object_records import Record, goals_key, read_target


def to_record(episode: Episode) -> Record:
    """habitat-lab refuses unknown keys outside `info`, and whole numbers in a vector."""
    require(episode.targets or not episode.categories, f"{episode} asks for objects but has no view points to write")
    info: Record = {"difficulty": episode.difficulty}
    if episode.geodesic_distance is not None:
        info["geodesic_distance"] = float(episode.geodesic_distance)
    if episode.leg_distances:  # As MemoNav has them.
        info |= {"geodesic_distance": list(episode.leg_distances), "geodesic_distance_sum": sum(episode.leg_distances)}
    if episode.goal_yaw is not None:
        info["goal_rotation"] = quaternion_from_yaw(episode.goal_yaw).tolist()
    if episode.details:
        info["details"] = episode.details
    goals = () if episode.targets else (episode.goal_position, *episode.other_goals)
    return {
        "episode_id": episode.id,
        "scene_id": episode.scene,
        "start_position": list(map(float, episode.start_position)),
        "start_rotation": quaternion_from_yaw(episode.start_yaw).tolist(),
        "goals": [{"position": list(map(float, goal)), "radius": None} for goal in goals],
        "info": info,
    } | _objects(episode)


def _objects(episode: Episode) -> Record:
    """Several are listed as MultiON lists them. Their view points are in the file's `goals_by_category`."""
    if not episode.later_targets:
        return {"object_category": episode.categories[0]} if episode.targets else {}
    pairs = zip(episode.categories, (episode.targets, *episode.later_targets), strict=True)
    goals = [{"object_category": name, "position": list(map(float, ones[0].position))} for name, ones in pairs]
    return {"object_category": list(episode.categories), "goals": goals}


def from_vgm_record(record: Record, number: int, scene: str, difficulty: str) -> Episode:
    """The VGM test set names the scene and the difficulty only in the file's name, and numbers nothing."""
    poses = record["start_poses"]
    pose = poses.get("0") if isinstance(poses, dict) else None
    if not (isinstance(pose, list) and len(pose) >= 2 and is_finite(pose[1])):
        raise TsgmError(f'start_poses must be {{"0": [[x, y, z], yaw]}} with a finite yaw in radians, not {poses!r}')
    return Episode(
        id=f"{difficulty}_{number}",
        scene=f"{scene}.glb",
        start_position=checked_position(pose[0], 'the position in start_poses["0"]'),
        start_yaw=math.remainder(pose[1], math.tau),
        goal_position=checked_position(record.get("goal_position"), "goal_position"),
        difficulty=difficulty,
    )


def from_record(
    record: Any,
    number: int,
    goals_by_category: Any = None,
    difficulty: str | None = None,
    known: dict[int, tuple[Target, ...]] | None = None,
) -> Episode:
    """Unknown keys are ignored.

    `number` is the record's place in its file and `difficulty` the file's: they stand in for what it does not state.
    `known` keeps the targets read so far from that file, which its episodes share.
    """
    require(isinstance(record, dict), "it must be an object with scene_id, start_position, start_rotation and goals")
    scene = record.get("scene_id")
    require(isinstance(scene, str) and scene.strip(), f"scene_id must be the path of a scene, not {scene!r}")
    info = record.get("info") or {}
    require(isinstance(info, dict), f"info must be an object, not {info!r}")
    goals, later = _goals(record, goals_by_category), []
    in_turn = [str(goal["object_category"]) for goal in goals if goal.get("object_category")]
    is_one_category = isinstance(record.get("object_category"), str) or goals[0].get("view_points")
    if goals_by_category and in_turn and not is_one_category:
        goals, *later = (_goals({"scene_id": scene, "object_category": name}, goals_by_category) for name in in_turn)
    positions = _positions(goals)
    # NRNS has names of its own for the goal's rotation and the distance.
    goal_rotation = goals[0].get("rotation") or info.get("goal_rotation")
    legs = _legs(info.get("geodesic_distance", record.get("length_shortest")))
    distance = sum(legs) if legs else None
    categories = [record["object_category"]] if isinstance(record.get("object_category"), str) else in_turn
    known = {} if known is None else known
    for own in (one for one in (goals, *later) if id(one) not in known):
        pairs = zip(own, _positions(own), strict=True)
        known[id(own)] = tuple(read_target(*pair) for pair in pairs if pair[0].get("view_points"))
    if known[id(goals)] and not later:  # Instances of one category, and not several categories in turn.
        categories = list(dict.fromkeys(categories))
    require(not later or all(known[id(own)] for own in (goals, *later)), "one of its categories has no view points")
    return Episode(
        id=str(number if record.get("episode_id") is None else record["episode_id"]),
        scene=scene,
        start_position=checked_position(record.get("start_position"), "start_position"),
        start_yaw=_yaw(record.get("start_rotation"), "start_rotation"),
        goal_position=positions[0],
        goal_yaw=None if goal_rotation is None else _yaw(goal_rotation, "the goal's rotation"),
        difficulty=_label(info.get("difficulty") or "") or difficulty or difficulty_of(distance),
        geodesic_distance=distance,
        other_goals=tuple(positions[1:]),
        categories=tuple(map(str, categories)),
        targets=known[id(goals)],
        later_targets=tuple(known[id(own)] for own in later),
        leg_distances=legs if len(legs) > 1 else (),
        details=info["details"] if isinstance(info.get("details"), dict) else {},
    )


def _goals(record: Record, goals_by_category: Any) -> list[Record]:
    goals = record.get("goals")
    if not goals and isinstance(goals_by_category, dict):
        key = goals_key(record["scene_id"], record.get("object_category"))
        require(key in goals_by_category, f"it has no goals, and goals_by_category has no entry '{key}'")
        goals = goals_by_category[key]
    if not (isinstance(goals, list) and goals and all(isinstance(goal, dict) for goal in goals)):
        raise TsgmError(f'goals must be a list such as [{{"position": [x, y, z]}}], not {goals!r}')
    return goals


def _positions(goals: list[Record]) -> list[Position]:
    return [checked_position(goal.get("position"), f"goals[{index}].position") for index, goal in enumerate(goals)]


def is_finite(value: Any) -> bool:
    """And not so large that arithmetic on it would overflow."""
    return type(value) in (int, float) and abs(value) <= FURTHEST


def _numbers(value: Any, key: str, axes: str) -> list[float]:
    if not (isinstance(value, list) and len(value) == len(axes) and all(map(is_finite, value))):
        found = "is missing" if value is None else f"is {value!r}"
        raise TsgmError(
            f"{key} {found}, but must be {len(axes)} finite numbers [{', '.join(axes)}], none over {FURTHEST:,}"
        )
    return list(map(float, value))


def checked_position(value: Any, key: str) -> Position:
    x, y, z = _numbers(value, key, "xyz")
    return x, y, z


def _yaw(value: Any, key: str) -> float:
    quaternion = _numbers(value, key, "xyzw")
    x, y, z, w = quaternion
    # This also catches a quaternion written w first, which reads as upside down.
    require(
        math.hypot(x, z) < 0.1 * math.hypot(y, w),
        f"{key} is {value!r}, but must be a turn about the vertical: [0, sin(yaw/2), 0, cos(yaw/2)]",
    )
    return float(yaw_from_quaternion(quaternion))


def _legs(value: Any) -> tuple[float, ...]:
    """A multi-goal episode lists the distance of each leg. Habitat writes Infinity where it found no path."""
    if value is None:
        return ()
    legs = value if isinstance(value, list) else [value]
    require(all(type(leg) in (int, float) for leg in legs), f"geodesic_distance must be a number, not {value!r}")
    return tuple(map(float, legs)) if all(map(is_finite, legs)) else ()


def _label(text: object) -> str:
    """So that "Easy " and "easy" are one row of the results."""
    return unicodedata.normalize("NFKC", str(text)).strip().casefold()
