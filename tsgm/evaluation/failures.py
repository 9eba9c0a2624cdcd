"""Why an episode failed, judged from where the agent really went. It needs nothing of the agent, so it suits any."""

import numpy as np

from tsgm.core.poses import quaternion_from_yaw, seen_from
from tsgm.core.rig import Rig
from tsgm.tasks.walk import Walk

SIGHT_RANGE, SAME_FLOOR = 4.0, 0.8
"""Metres along the floor and in height, beyond which a goal does not count as seen."""
NEAR_MISS = 1.0
"""Metres beyond the success distance."""
LAST_STEPS = 50
"""Enough to turn round and walk the whole of SIGHT_RANGE."""
STUCK_WITHIN = 0.75
"""Metres from the middle of the last steps."""


class Witness:
    """Follows one walk."""

    def __init__(self, walk: Walk) -> None:
        self.walk, self.trail, self.closest = walk, [walk.position], walk.distance

    def note(self) -> None:
        """Call after each step."""
        self.trail.append(self.walk.position)
        self.closest = min(self.closest, self.walk.distance)

    def failure(self) -> str | None:
        """Of a walk that is over; None for a success."""
        walk, radius = self.walk, self.walk.protocol.success_distance
        if walk.stopped and walk.at_goal:
            return None
        if walk.stopped and walk.distance >= NEAR_MISS + radius:
            return "stopped at a look-alike"
        if self.closest < radius:
            return "walked past"
        if walk.stopped:
            return "stopped short"
        last = np.array(self.trail[-LAST_STEPS:])
        if len(last) == LAST_STEPS and np.linalg.norm(last - last.mean(0), axis=1).max() < STUCK_WITHIN:
            return "stuck"
        in_sight = self._in_sight()
        if in_sight[:-LAST_STEPS].any():
            return "walked past"
        return "saw the goal too late" if in_sight.any() else "never saw the goal"

    def _in_sight(self) -> np.ndarray:
        """For each point of the trail. Sight goes both ways, so one panorama from the goal answers for all."""
        targets = self.walk.episode.targets
        goals = [one.view_points[one.shares.argmax()] for one in targets] or self.walk.goal_points
        return np.any([self._in_sight_of(goal) for goal in goals], axis=0)

    def _in_sight_of(self, goal: np.ndarray) -> np.ndarray:
        """An object is taken to be at its best view point."""
        walk, trail, rig = self.walk, np.array(self.trail), Rig(elevation=self.walk.protocol.rig.elevation)
        horizon = walk.sim.render([goal], quaternion_from_yaw([0]), rig).depth[0, rig.height // 2 - 1]
        reach = np.where(horizon > 0, horizon * rig.column_stretch(), np.inf).clip(max=SIGHT_RANGE)
        offsets = seen_from(goal, 0, trail)
        columns = np.cos(np.angle(offsets)[:, None] - rig.column_bearings()).argmax(1)
        return (abs(offsets) < reach[columns]) & (abs(trail[:, 1] - goal[1]) < SAME_FLOOR)
