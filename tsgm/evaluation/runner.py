"""Run a driver through a list of episodes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from itertools import accumulate, islice

import numpy as np

from tsgm.core.categories import plain_name
from tsgm.evaluation.drivers import Driver
from tsgm.evaluation.failures import Witness
from tsgm.reports.records import EpisodeResult, LaterGoal, Moment, Replay
from tsgm.sim.simulator import Simulator
from tsgm.tasks.cameras import photograph, present_view
from tsgm.tasks.episodes import Episode
from tsgm.tasks.legs import leg_scores, whole_measures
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
            if onward := walk.next_leg():
                running[number] = Witness(onward)
            elif walk.done:
                del running[number]
                results[number] = _result(witness)
                on_result()
                if number in moments:
                    replays[number] = _replay(walk, results[number], moments[number])
    return [results[number] for number in sorted(results)], [replays[number] for number in sorted(replays)]


def _result(witness: Witness) -> EpisodeResult:
    walk, episode = witness.walk, witness.walk.episode
    return EpisodeResult(
        episode.id,
        episode.scene,
        episode.difficulty,
        **asdict(whole_measures(walk)),
        failure=witness.failure(),
        category=plain_name(episode.categories[0]) if episode.categories and len(walk.route) == 1 else None,
        legs=leg_scores(walk),
    )


def _replay(last: Walk, result: EpisodeResult, moments: list[Moment]) -> Replay:
    first_steps = accumulate((walk.steps for walk in last.legs), initial=0)
    first, *later = (_goal(walk, step, moments) for walk, step in zip(last.legs, first_steps, strict=False))
    navmesh, bearings = last.sim.navmesh, last.protocol.rig.column_bearings()
    return Replay(
        result=result,
        goal_rgb=first.goal_rgb,
        goal_position=first.goal_position,
        success_distance=last.protocol.success_distance,
        floor=navmesh.triangles[navmesh.triangle_islands == navmesh.island_of(moments[0].position)],
        shortest_path=first.shortest_path,
        moments=moments,
        ahead=float(np.cos(bearings).argmax() + 0.5) / len(bearings),
        view_points=first.view_points,
        later_goals=tuple(later),
    )


def _goal(walk: Walk, first_step: int, moments: list[Moment]) -> LaterGoal:
    start = moments[first_step].position
    goal, view_points = walk.nearest_goal(start), walk.goal_points if walk.episode.targets else None
    rgb = photograph(walk, goal, walk.goal_yaw).rgb[0]
    return LaterGoal(first_step, rgb, goal, walk.sim.navmesh.shortest_path(start, goal), view_points)
