"""habitat-lab's navigation task, with the protocol's rule for where episodes begin and end."""

from typing import Any

import numpy as np
from habitat.config import read_write
from habitat.config.default import get_agent_config
from habitat.tasks.nav.nav import NavigationEpisode, NavigationTask

from tsgm.core.errors import require
from tsgm.integrations.habitat_lab.dataset import AS_WRITTEN, from_lab


class TsgmTask(NavigationTask):
    actuation_rng: np.random.Generator
    """All actions draw from this one stream, as in `tsgm evaluate`."""
    tilt: float
    """Degrees by which the forward camera looks up."""

    def reset(self, episode: NavigationEpisode) -> Any:
        written = from_lab(episode)
        self.actuation_rng, self.tilt = np.random.default_rng(written.seed), 0.0
        views = [view.agent_state.position for goal in episode.goals for view in getattr(goal, "view_points", ())]
        if self._config.snap_to_navmesh and not views:
            ends = (written.start_position, written.goal_position)
            start, goal = (list(self._sim.pathfinder.snap_point(np.array(end, np.float32))) for end in ends)
            if np.isfinite(start + goal).all():
                episode.info = (episode.info or {}) | {AS_WRITTEN: ends}
                episode.start_position, episode.goals[0].position = start, goal
                with read_write(self._sim.habitat_config):
                    get_agent_config(self._sim.habitat_config).start_position = start
        distance = self._sim.geodesic_distance(episode.start_position, views or episode.goals[0].position)
        require(
            np.isfinite(distance),
            f"{written}: no path leads from the start to the goal. Check that it was made for this scene and body",
        )
        return super().reset(episode)
