"""Looks, and steps and turns with the protocol's actuation noise. Habitat slides them and counts their collisions."""

from typing import Any

import habitat_sim
import magnum
from habitat.core.embodied_task import SimulatorTaskAction

from tsgm.core.actions import Action
from tsgm.integrations.habitat_lab.task import TsgmTask
from tsgm.tasks.noise import Move, draw_move
from tsgm.tasks.protocol import Motion
from tsgm.tasks.walk import tilted

ACTION_NAMES = ("stop", "move_forward", "turn_left", "turn_right", "look_up", "look_down")
"""habitat-lab's name for each `Action`."""
FRONT_CAMERAS = ("rgb", "depth")


class MoveControl(habitat_sim.SceneNodeControl):
    def __call__(self, scene_node: habitat_sim.SceneNode, move: Move) -> None:
        # Despite its name, `translate_local` would ignore the heading.
        scene_node.translate(scene_node.rotation.transform_vector(magnum.Vector3(-move.leftward, 0.0, -move.ahead)))
        scene_node.rotate_y_local(magnum.Rad(move.turn))
        scene_node.rotation = scene_node.rotation.normalized()


class NoisyAction(SimulatorTaskAction):
    """`config.action` under `config.motion`."""

    def step(self, task: TsgmTask) -> Any:
        action = Action(self._config.action)
        move = draw_move(action, Motion(**self._config.motion), task.actuation_rng)
        self._sim.get_agent(0).agent_config.action_space[action] = habitat_sim.ActionSpec(MoveControl.__name__, move)
        return self._sim.step(int(action))


class LookAction(SimulatorTaskAction):
    """Tilt the forward camera by `config.angle`. habitat-lab's own action would tilt the panorama too."""

    def step(self, task: TsgmTask) -> Any:
        before, task.tilt = task.tilt, tilted(task.tilt, self._config.action, self._config.angle)
        for name in FRONT_CAMERAS:
            self._sim.get_agent(0)._sensors[name].node.rotate_x_local(magnum.Deg(task.tilt - before))
        return self._sim.get_observations_at()
