"""A habitat-lab configuration from one of our benchmark files."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import habitat
import habitat_sim
from habitat.config import default_structured_configs as defaults
from habitat.config.default import patch_config
from omegaconf import DictConfig, OmegaConf

from tsgm.core.actions import Action
from tsgm.core.errors import require
from tsgm.core.rig import Rig
from tsgm.integrations.habitat_lab.actions import ACTION_NAMES, FRONT_CAMERAS, LookAction, MoveControl, NoisyAction
from tsgm.integrations.habitat_lab.dataset import TsgmDataset
from tsgm.integrations.habitat_lab.sensors import PanoramaGoalSensor, PanoramaSensor
from tsgm.integrations.habitat_lab.task import TsgmTask
from tsgm.integrations.settings import refuse_unsupported
from tsgm.sim.habitat.host import ANY_DEVICE
from tsgm.tasks.benchmark import Benchmark, load_benchmark

_FAR_PLANE = 1000.0
"""Metres: habitat-sim draws nothing further, so no depth is clipped."""


def register() -> None:
    """Make our types known to Habitat. `make_config` does; another process that is given the config must too."""
    habitat.registry.register_sensor(PanoramaSensor)
    habitat.registry.register_sensor(PanoramaGoalSensor)
    habitat.registry.register_task_action(NoisyAction)
    habitat.registry.register_task_action(LookAction)
    habitat.registry.register_task(TsgmTask)
    habitat.registry.register_dataset(TsgmDataset)
    habitat_sim.registry.register_move_fn(MoveControl, name=MoveControl.__name__, body_action=True)


def make_config(path: Path | str | None = None, overrides: Sequence[str] = ()) -> DictConfig:
    """What `habitat.Env` takes, for a file such as those in habitat_configs/ and `key=value` changes to it.

    Saved with `OmegaConf.save`, it is also what `habitat.Benchmark` and `habitat.get_config` take.
    """
    benchmark = load_benchmark(None if path is None else Path(path), overrides)
    require(
        benchmark.simulator.up == "z" and benchmark.simulator.scale == 1,
        "habitat-lab takes Z-up scenes in metres: convert them, and leave simulator.up and simulator.scale unset",
    )
    refuse_unsupported(benchmark, "habitat.Env", "stall_limit", "height_limit", "depth")
    register()
    # As plain values, since habitat-lab's schema has no room for a sensor's uuid or a fractional field of view.
    config = asdict(defaults.HabitatConfig()) | {
        "simulator": _simulator(benchmark),
        "task": _task(benchmark),
        "dataset": asdict(defaults.DatasetConfig(type=TsgmDataset.__name__, metadata=asdict(benchmark))),
    }
    config["environment"]["max_episode_steps"] = benchmark.max_steps
    config["environment"]["iterator_options"] |= {"shuffle": False, "max_scene_repeat_steps": -1}
    return patch_config(OmegaConf.create({"habitat": config}))


def _simulator(benchmark: Benchmark) -> dict[str, Any]:
    rig, body, motion = benchmark.rig, benchmark.body, benchmark.motion
    kinds = {
        "rgb": defaults.HabitatSimRGBSensorConfig(),
        "depth": defaults.HabitatSimDepthSensorConfig(max_depth=_FAR_PLANE, normalize_depth=False),
    }
    lens = {"width": rig.width, "height": rig.height, "hfov": rig.hfov, "position": [0.0, rig.elevation, 0.0]}
    sensors = {
        name: asdict(sensor) | lens | {"uuid": name, "orientation": [0.0, math.radians(yaw), 0.0]}
        for kind, sensor in kinds.items()
        for name, yaw in zip(_cameras(kind, rig), rig.yaws, strict=True)
    }
    if benchmark.task == "objectgoal":
        lens |= {name: getattr(benchmark.front, name) for name in ("width", "height", "hfov")}
        sensors |= {name: asdict(kinds[name]) | lens | {"uuid": name} for name in FRONT_CAMERAS}
    simulator = defaults.SimulatorConfig(
        forward_step_size=motion.forward_step,
        turn_angle=motion.turn_angle,
        habitat_sim_v0=defaults.HabitatSimV0Config(gpu_device_id=ANY_DEVICE, allow_sliding=motion.sliding),
        agents={"main_agent": defaults.AgentConfig(height=body.height, radius=body.radius, sim_sensors=sensors)},
    )
    return asdict(simulator)


def _task(benchmark: Benchmark) -> dict[str, Any]:
    is_for_objects, views = benchmark.task == "objectgoal", {"panoramic": {"type": PanoramaSensor.__name__}}
    if not is_for_objects:
        views["goal"] = {"type": PanoramaGoalSensor.__name__, "heading": benchmark.goal_heading}
    sensors: dict[str, Any] = {
        f"{view}_{kind}": settings | {"uuid": f"{view}_{kind}", "cameras": _cameras(kind, benchmark.rig)}
        for view, settings in views.items()
        for kind in ("rgb", "depth")
    }
    moves = {
        ACTION_NAMES[action]: {"type": NoisyAction.__name__, "action": int(action), "motion": asdict(benchmark.motion)}
        for action in (Action.FORWARD, Action.LEFT, Action.RIGHT)
    }
    if is_for_objects:
        sensors["objectgoal"] = defaults.ObjectGoalSensorConfig()
        sensors["gps"], sensors["compass"] = defaults.GPSSensorConfig(), defaults.CompassSensorConfig()
        for action in (Action.LOOK_UP, Action.LOOK_DOWN):
            moves[ACTION_NAMES[action]] = {
                "type": LookAction.__name__,
                "action": int(action),
                "angle": benchmark.front.tilt_angle,
            }
    task = defaults.TaskConfig(
        type=TsgmTask.__name__,
        lab_sensors=sensors,
        actions={ACTION_NAMES[Action.STOP]: defaults.StopActionConfig(), **moves},
        measurements={
            "distance_to_goal": defaults.DistanceToGoalMeasurementConfig(
                distance_to="VIEW_POINTS" if is_for_objects else "POINT"
            ),
            "success": defaults.SuccessMeasurementConfig(success_distance=benchmark.success_distance),
            "spl": defaults.SPLMeasurementConfig(),
            "soft_spl": defaults.SoftSPLMeasurementConfig(),
            "distance_to_goal_reward": defaults.DistanceToGoalRewardMeasurementConfig(),
            "collisions": defaults.CollisionsMeasurementConfig(),
        },
        reward_measure="distance_to_goal_reward",
        success_measure="success",
        goal_sensor_uuid="objectgoal" if is_for_objects else "goal_rgb",
    )
    return asdict(task) | {"snap_to_navmesh": benchmark.snap_to_navmesh}


def _cameras(kind: str, rig: Rig) -> list[str]:
    return [f"{kind}_{number}" for number in range(len(rig.yaws))]
