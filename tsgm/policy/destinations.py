"""Look a goal up in a memory."""

from tsgm.memory.album import Album
from tsgm.perception.encoders import Percept
from tsgm.perception.panorama import length
from tsgm.policy.guide import Destinations
from tsgm.policy.spotter import Spotter

AT_A_TIME, MOST_TRIED = 8, 48
"""Keyframes, the most similar first."""


def find_photo(goal: Percept, album: Album, spotter: Spotter) -> Destinations | None:
    """From the keyframe that matches it best, and from those that put it at the same spot."""
    ranked = (album.keyframes.embeddings @ goal.place[0].cpu()).argsort(descending=True)
    for tried in ranked[:MOST_TRIED].split(AT_A_TIME):
        if matches := spotter.match(goal, album, tried):
            points = matches.poses.inverse().position
            spots = album.layout.select(matches.keyframes).apply(points[:, None])[:, 0]
            found = Destinations(matches.keyframes, points, matches.lengths, matches.logits[:1].expand(len(matches)))
            return found.select(length(spots - spots[0]) < 1)
    return None
