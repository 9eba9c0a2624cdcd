"""Run a driver through a list of episodes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from itertools import islice

import numpy as np

from tsgm.core.categories import plain_name
from tsgm.evaluation.drivers import Driver
from tsgm.evaluation.failures import Witness
from tsgm.reports.records import EpisodeResult, Moment, Replay
from tsgm.sim.simulator import Simulator
from tsgm.tasks.cameras import photograph, present_view
from tsgm.tasks.episodes import Episode
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.walk import Walk


def run_episodes(
    driver: Driver,
    episodes: Sequence[Episode],
    open_scene: Callable[[str], Simulator],
    protocol: Protocol,
    filmed: Iterable[int] = (),
    on_result: Callable[[], object] = lambda: None,
) -> tuple[list[EpisodeResult], list[Replay]]:
    """Each episode's result in the order given, and replays of those whose indices are `filmed`."""
    # The noise depends on the episode alone.
    walks = (Walk(open_scene(one.scene), one, protocol, np.random.default_rng(one.seed)) for one in episodes)
    waiting = enumerate(map(Witness, walks))
    running: dict[int, Witness] = {}
    results, replays = {}, {}
    moments: dict[int, list[Moment]] = {number: [] for number in filmed}
    while running := running | dict(islice(waiting, driver.batch_size - len(running))):
        actions = driver.act([witness.walk for witness in running.values()])
        for row, ((number, witness), action) in enumerate(zip(list(running.items()), actions, strict=True)):
            walk = witness.walk
            if number in moments:
                moments[number].append(
                    Moment(present_view(walk).rgb, walk.position, walk.yaw, action, driver.sketch(row))
                )
            walk.step(action)
            witness.note()
            if walk.done:
                del running[number]
                episode = walk.episode
                results[number] = EpisodeResult(
                    episode.id,
                    episode.scene,
                    episode.difficulty,
                    **asdict(walk.measures()),
                    failure=witness.failure(),
                    category=next(map(plain_name, episode.categories), None),
                )
                on_result()
                if number in moments:
                    replays[number] = _replay(walk, results[number], moments[number])
    return [results[number] for number in sorted(results)], [replays[number] for number in sorted(replays)]


def _replay(walk: Walk, result: EpisodeResult, moments: list[Moment]) -> Replay:
    navmesh, start = walk.sim.navmesh, walk.episode.start_position
    goal = walk.nearest_goal(start)
    bearings = walk.protocol.rig.column_bearings()
    return Replay(
        result=result,
        goal_rgb=photograph(walk, goal, walk.goal_yaw).rgb[0],
        goal_position=goal,
        success_distance=walk.protocol.success_distance,
        floor=navmesh.triangles[navmesh.triangle_islands == navmesh.island_of(start)],
        shortest_path=navmesh.shortest_path(start, goal),
        moments=moments,
        ahead=float(np.cos(bearings).argmax() + 0.5) / len(bearings),
        view_points=walk.goal_points if walk.episode.targets else None,
    )
