"""The score of an episode with several goals. Each leg is a `Walk`, and the first that fails ends the episode."""

from typing import Any

from tsgm.core.categories import plain_name
from tsgm.tasks.measures import Measures, efficiency, progress
from tsgm.tasks.walk import Walk


def whole_measures(last: Walk) -> Measures:
    """Against the shortest route from the start through each goal in turn. `last` is the leg that ended it."""
    walks, own = last.legs, last.measures()
    if len(last.route) == 1:
        return own
    shortest, walked = sum(last.route), sum(walk.path_length for walk in walks)
    ahead = sum(last.route[len(walks) :])
    success, weight = own.success * (len(walks) == len(last.route)), efficiency(shortest, walked)
    return Measures(
        success=success,
        spl=success * weight,
        soft_spl=progress(shortest, own.distance_to_goal + ahead) * weight,
        distance_to_goal=own.distance_to_goal + ahead,
        distance_to_success=own.distance_to_success + ahead,
        path_length=walked,
        shortest_distance=shortest,
        steps=sum(walk.steps for walk in walks),
        collisions=sum(walk.collisions for walk in walks),
    )


def leg_scores(last: Walk) -> list[dict[str, Any]]:
    """As `EpisodeResult.legs`. A leg's own shortest path begins where the agent really stopped."""
    if len(last.route) == 1:
        return []
    begun = [walk.measures() for walk in last.legs]
    names = "success", "spl", "path_length", "shortest_distance", "steps"
    scores = [{"begun": True} | {name: getattr(one, name) for name in names} for one in begun]
    scores += [{"begun": False} | dict.fromkeys(names, 0) for _ in last.route[len(begun) :]]
    categories = map(plain_name, last.legs[0].episode.categories)
    return [
        score | {"route_length": metres, "category": next(categories, None)}
        for score, metres in zip(scores, last.route, strict=True)
    ]
