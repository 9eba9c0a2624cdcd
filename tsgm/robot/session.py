"""The agent's side of a run, live or recorded: frames and goals in, and thoughts and files out."""

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np

from tsgm.agent import Agent
from tsgm.core.actions import Action, Gait
from tsgm.core.errors import require
from tsgm.core.observations import ImageGoal, Observation
from tsgm.reports.map_sketch import MapSketch
from tsgm.robot.config import Job
from tsgm.robot.folder import ACTIONS_FILE, MEMORY_FILE
from tsgm.robot.frames import Frame, Outcome, Pose, Thought
from tsgm.robot.goals import read_goal, task_of
from tsgm.robot.lens import Lens
from tsgm.robot.moves import STEP, TURN

SLIGHT = 0.3
"""The share of a step or a turn below which odometry's motion is left to add up."""


class Session:
    def __init__(self, job: Job) -> None:
        self.job, self.steps = job, 0
        self.agent = self._load(task_of(job.goal))
        self.agent.reset(None, memory=job.memory)
        self.lens = Lens(job.robot.camera, self.agent.navigator.encoders.config.rig)
        self.goal_view: np.ndarray | None = None
        self._odometry: Pose | None = None
        """When the agent was last told of a motion."""
        if job.goal is not None:
            self.aim(job.goal)

    def aim(self, goal: Any) -> None:
        """The memory is kept, and a refused goal changes nothing."""
        wanted, task = read_goal(goal, self.job.robot.goal, self.lens.rig), task_of(goal)
        if self.job.agent or task == self.agent.navigator.config.task:
            self.agent.reset(wanted, keep=True)
        else:
            other = self._load(task)
            other.reset(wanted, memory=self.agent.memory)
            self.agent = other
        self.goal_view = wanted.rgb if isinstance(wanted, ImageGoal) else None

    def step(self, frame: Frame, outcome: Outcome | None = None) -> Thought:
        """Without an `outcome`, someone else was driving, and the motion is read from odometry or from the view."""
        rgb, depth = frame.read()
        view, known = self.lens.colour(rgb, frame.name), self._measured(frame.pose, outcome)
        require(
            depth is None or math.isclose(len(depth) / depth.shape[1], len(rgb) / rgb.shape[1], rel_tol=0.05),
            f"the depth of {frame.name} has another shape than its colour, so they cannot line up: "
            "give depth from the same camera, or none (topics.depth=null)",
        )
        done, blocked, moved = known or Outcome(Action.STOP)
        observation = Observation(
            view, None if depth is None else self.lens.depth(depth), laser=frame.laser, odometry=moved
        )
        action = self.agent.step(observation, done, blocked, guess_motion=not known)
        if moved or not (frame.pose and self._odometry):
            self._odometry = frame.pose
        self.steps += 1
        sketch = MapSketch.of(self.agent.memory, self.agent.pose)
        record = {
            "time": frame.time,
            "action": int(action),
            "action_name": action.name.lower(),
            "was_blocked": blocked,
            "has_depth": depth is not None,
            "place": sketch.current if sketch.pose else None,
            "places": len(sketch.places),
            "objects": len(sketch.objects),
            "pose": sketch.pose and [round(value, 3) for value in sketch.pose],
            "following_map": self.agent.is_following_map,
        }
        return Thought(action, record, view, sketch, frame.pose)

    def save(self) -> None:
        if self.job.out and self.steps:
            self.agent.memory.save(self.job.out / MEMORY_FILE)

    def _load(self, task: str) -> Agent:
        job, robot = self.job, self.job.robot
        agent = Agent.load(job.agent, None if job.agent else task, robot.device, perception=job.perception)
        navigator = agent.navigator
        require(not navigator.uses_sensors, f"{job.agent} needs a tilting camera and GPS: deploy a panoramic agent")
        rig = replace(navigator.encoders.config.rig, elevation=robot.body.camera_height)
        navigator.fit_robot(rig, Gait(), robot.clearance)
        return agent

    def _measured(self, pose: Pose | None, told: Outcome | None) -> Outcome | None:
        if not self.steps:
            return Outcome(Action.STOP)
        if not (pose and self._odometry):
            return told
        moved = self._odometry.motion_to(pose)
        if told:
            return told._replace(moved=moved)
        if max(math.hypot(moved.ahead, moved.left) / STEP, abs(moved.turn) / TURN) < SLIGHT:
            return Outcome(Action.STOP)
        is_step = moved.ahead / STEP > max(abs(moved.turn) / TURN, SLIGHT)
        return Outcome(Action.FORWARD if is_step else Action.LEFT if moved.turn > 0 else Action.RIGHT, moved=moved)


class LiveSession(Session):
    """Writes as it goes, since a robot's run may end with its battery."""

    SAVE_EVERY = 20

    def step(self, frame: Frame, outcome: Outcome | None = None) -> Thought:
        thought = super().step(frame, outcome)
        if self.job.out:
            self.job.out.mkdir(parents=True, exist_ok=True)
            with (self.job.out / ACTIONS_FILE).open("a" if self.steps > 1 else "w", encoding="utf-8") as file:
                print(json.dumps({"frame": self.steps - 1} | thought.record), file=file)
        if self.steps % self.SAVE_EVERY == 0:
            self.save()
        return thought
