"""The agent's side of a run, live or recorded: frames and goals in, and thoughts and files out."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from tsgm.agent import Agent
from tsgm.core.actions import Action
from tsgm.core.errors import require
from tsgm.core.observations import ImageGoal, Observation
from tsgm.reports.graph_map import MapSketch
from tsgm.robot.config import Job
from tsgm.robot.frames import Frame, Outcome, Pose, Thought
from tsgm.robot.glimpse import guess_outcome
from tsgm.robot.goals import read_goal, task_of
from tsgm.robot.lens import Lens
from tsgm.robot.moves import STEP, TURN

ACTIONS_FILE, MEMORY_FILE = "actions.jsonl", "memory.safetensors"
SLIGHT = 0.3
"""The share of a step or a turn below which odometry's motion is left to add up."""


class Session:
    agent: Agent
    lens: Lens

    def __init__(self, job: Job) -> None:
        self.job, self.steps = job, 0
        self.goal_view: np.ndarray | None = None
        self._view: np.ndarray | None = None
        self._odometry: Pose | None = None
        """This and the view are from the last frame at which the robot had moved."""

    def open(self) -> None:
        self._load(task_of(self.job.goal))
        if self.job.goal is not None:
            self.aim(self.job.goal)

    def aim(self, goal: Any) -> None:
        """The memory is kept, and a refused goal changes nothing."""
        job, task = self.job, task_of(goal)
        wanted = read_goal(goal, job.robot.goal, self.lens.rig)
        if task != self._task and not job.agent:
            require(
                not (job.memory or (job.out and self.agent.memory.num_places > 1)),
                "photos and objects have an agent each, whose maps do not mix: start again with this goal as --goal",
            )
            self._load(task)
        self.agent.reset(wanted, keep=True)
        self.goal_view = wanted.rgb if isinstance(wanted, ImageGoal) else None

    def step(self, frame: Frame, outcome: Outcome | None = None) -> Thought:
        """Without an `outcome`, someone else was driving, and the motion is read from odometry or from the view."""
        rgb, depth = frame.read()
        view = self.lens.colour(rgb, frame.name)
        done, blocked, moved = self._outcome(view, frame.pose, outcome)
        observation = Observation(view, None if depth is None else self.lens.depth(depth), frame.laser, moved)
        action = self.agent.step(observation, done, blocked)
        if done != Action.STOP or self._view is None:
            self._view, self._odometry = view, frame.pose
        self._odometry = self._odometry or frame.pose
        self.steps += 1
        sketch = MapSketch.of(self.agent.memory, self.agent.pose)
        record = {
            "time": frame.time,
            "action": int(action),
            "action_name": action.name.lower(),
            "previous_action": done.name.lower(),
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

    def _load(self, task: str) -> None:
        job, body = self.job, self.job.robot.body
        agent = Agent.load(job.agent, task, job.robot.device, perception=job.perception, radius=body.reach)
        rig = agent.navigator.encoders.config.rig
        agent.navigator.require_robot(replace(rig, elevation=body.camera_height), STEP, np.degrees(TURN))
        agent.reset(None, memory=job.memory)
        self.agent, self.lens, self._task, self._view = agent, Lens(job.robot.camera, rig), task, None

    def _outcome(self, view: np.ndarray, pose: Pose | None, told: Outcome | None) -> Outcome:
        if self._view is None:
            return Outcome(Action.STOP)
        if not (pose and self._odometry):
            return told or guess_outcome(self._view, view)
        moved = self._odometry.motion_to(pose)
        if told:
            return told._replace(moved=moved)
        steps, turns = np.hypot(moved.ahead, moved.left) / STEP, abs(moved.turn) / TURN
        if max(steps, turns) < SLIGHT:
            return Outcome(Action.STOP)
        return Outcome(
            Action.FORWARD if steps > turns else Action.LEFT if moved.turn > 0 else Action.RIGHT, moved=moved
        )


class LiveSession(Session):
    """Writes as it goes, since a robot's run may end with its battery."""

    SAVE_EVERY = 20

    def open(self) -> None:
        super().open()
        if self.job.out:
            self.job.out.mkdir(parents=True, exist_ok=True)

    def step(self, frame: Frame, outcome: Outcome | None = None) -> Thought:
        thought = super().step(frame, outcome)
        if self.job.out:
            with (self.job.out / ACTIONS_FILE).open("a" if self.steps > 1 else "w", encoding="utf-8") as file:
                print(json.dumps({"frame": self.steps - 1} | thought.record), file=file)
        if self.steps % self.SAVE_EVERY == 0:
            self.save()
        return thought
