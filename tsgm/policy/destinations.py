"""Look a goal up in a memory."""

import torch
from torch import Tensor

from tsgm.core.batch import take
from tsgm.memory.album import Album
from tsgm.memory.graph import Graph
from tsgm.memory.sightings import Sightings
from tsgm.perception.encoders import Percept
from tsgm.perception.panorama import length
from tsgm.perception.pose import Pose
from tsgm.policy.guide import Destinations
from tsgm.policy.spotter import Spotter

AT_A_TIME, MOST_TRIED = 8, 64
"""Keyframes, the likeliest first."""
LIKELY = 1.0
"""The logit above which a photo's match is worth a walk. The policy checks it on arrival."""
LEAST_TRUST = 0.7
"""In an object that a keyframe shows."""
STAND = 0.6
"""Metres before that object."""
DOUBT = 15.0
"""Metres that it is worth walking to have full trust, and not none."""


def find_photo(goal: Percept, album: Album, spotter: Spotter) -> Destinations | None:
    """From the keyframe that matches it best, and from those that put it at the same spot."""
    ranked = (album.keyframes.embeddings @ goal.place[0].cpu()).argsort(descending=True)
    for tried in ranked[:MOST_TRIED].split(AT_A_TIME):
        if matches := spotter.match(goal, album, tried, least=LIKELY):
            points, alike = matches.poses.inverse().position, torch.ones(len(matches))
            found = Destinations(matches.keyframes, points, matches.lengths, 0 * alike, matches.logits[0] * alike)
            spots = found.spots(album)
            return found.select(length(spots - spots[0]) < 1)
    return None


def find_object(category: Tensor, graph: Graph, album: Album, spotter: Spotter) -> Destinations | None:
    """The object nodes of `category` (1,) say which keyframes to look at, and the segmenter where in them it is."""
    graph, panorama = graph.map(Tensor.cpu), spotter.navigator.encoders.panorama
    scores = graph.objects.scores[0] * (graph.objects.categories[0] == int(category))
    likeness = album.keyframes.embeddings @ graph.places.embeddings[0, graph.objects.places[0]].T
    tried = (scores * likeness.clamp(min=0) ** 4).amax(1).argsort(descending=True, stable=True)[:MOST_TRIED]

    views, count = spotter.views(album, tried), len(tried)
    seen = Sightings.none(count, category.device)
    seen = seen.after(views, category.expand(count), Pose.still(count, category.device), panorama).map(Tensor.cpu)
    trust, best = seen.trust.max(1)
    points = take(seen.positions + STAND * seen.sides, best)
    lengths = spotter.metres_to(points, spotter.room_toward(views, points))
    found = Destinations(tried, points, lengths, DOUBT * (1 - trust), trust.logit(0.1))
    return found.select(trust > LEAST_TRUST) if trust.max() > LEAST_TRUST else None
