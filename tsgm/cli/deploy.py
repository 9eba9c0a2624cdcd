"""`tsgm deploy`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from tsgm.cli.options import AgentFile, MapFile, Overrides

ROS_PACKAGES = ("rclpy", "geometry_msgs", "nav_msgs", "sensor_msgs", "std_msgs", "visualization_msgs")


def deploy(
    overrides: Overrides = None,
    goal: Annotated[str | None, typer.Option(help="A 360° photo, or an object such as chair.")] = None,
    replay: Annotated[Path | None, typer.Option(help="Run on a folder of frames, a video or a ROS bag.")] = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the memory and actions.jsonl.")] = None,
    memory: MapFile = None,
    config: Annotated[Path | None, typer.Option(help="A YAML file of settings, or turtlebot4 or jackal.")] = None,
    agent: AgentFile = None,
    arm: Annotated[bool, typer.Option("--arm", help="Arm as soon as the sensors are heard. It will move.")] = False,
) -> None:
    """Drive a ROS 2 robot to a goal, or replay a recording. With no goal, record a tour. --ros-args may follow."""
    from tsgm.core.config import load_config, split_perception
    from tsgm.core.errors import require
    from tsgm.core.files import packaged
    from tsgm.robot.config import Job, RobotConfig
    from tsgm.robot.folder import require_room_for_a_map
    from tsgm.robot.goals import task_of

    words = overrides or []
    cut = words.index("--ros-args") if "--ros-args" in words else len(words)
    for word in words[:cut]:
        require(not word.startswith("-"), f"there is no option {word}: see `tsgm deploy --help`")
    if config and not config.is_file():
        examples = {path.stem: path for path in sorted(packaged("robots").glob("*.yaml"))}
        require(str(config) in examples, f"there is no file {config}: give a YAML file, or {' or '.join(examples)}")
        config = examples[str(config)]
    require(not (out and out.is_file()), f"--out {out} is a file: give a folder")
    require(not memory or memory.is_file(), f"there is no file {memory}: give --map a run's memory.safetensors")
    task_of(goal)  # To refuse a wrong one before the agent loads.
    settings, perception = split_perception(words[:cut])
    job = Job(load_config(RobotConfig(), config, settings), goal, agent, memory, out, perception)
    require_room_for_a_map(out, memory, replaces_replays=bool(replay))

    if replay:
        from tsgm.robot import replay as replaying

        require(out, "--replay writes its results to a folder: give --out")
        print(replaying.summary(replaying.replay(replay, job), job))
        return
    missing = [name for name in ROS_PACKAGES if not find_spec(name)]
    require(
        not missing,
        f"driving a robot needs ROS 2, and this Python cannot import {', '.join(missing)}. Source ROS 2's setup.bash, "
        "with tsgm installed for the same Python (see docs/robot.md). To run on a recording without ROS, give --replay",
    )
    from tsgm.robot.node import drive

    drive(job, arm, words[cut:])
