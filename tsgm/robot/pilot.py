"""Decide, fifty times a second, how fast the robot may go. It stands still to look and think, and then makes one move.

Nothing here waits for the agent or needs ROS. Times are seconds on a steady clock.
"""

import cmath
import math
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

from tsgm.core.actions import Action
from tsgm.core.errors import TsgmError
from tsgm.robot.config import Job
from tsgm.robot.frames import Outcome, Pose, Thought
from tsgm.robot.guard import Guard
from tsgm.robot.mind import Mind
from tsgm.robot.moves import STEP, TURN, Move, Velocity
from tsgm.robot.pictures import DamagedError
from tsgm.robot.senses import Senses

LINGER = 0.5
"""Seconds for which zeros are sent after a stop. Silence follows, which leaves the wheels to a joystick."""
GLANCE = 0.3
"""Seconds between the frames of a tour that has no odometry."""


class Pilot:
    def __init__(self, job: Job, mind: Mind, arm: bool = False) -> None:
        """With `arm` it arms itself, once, as soon as it is allowed to."""
        self.job, self.robot, self._mind = job, job.robot, mind
        self.guard = Guard(job.robot)
        self.senses = Senses(job.robot, self.guard)
        self.is_armed = self.is_emergency = False
        self.task = "loading"
        """loading, idle, navigating, arrived or gave up."""
        self.thought: Thought | None = None
        self.notice = ""
        """The latest refusal or mishap."""
        self.moves = self.blocked_moves = 0
        self._arms_itself, self._hazard = arm, ""
        self._waiting: deque[tuple[Future[Any], Callable[[Future[Any]], None]]] = deque()
        self._orders = 0
        """Counts changes of mind, so that an answer to an earlier question is not acted on."""
        self._disarmings = 0
        """Likewise, since the robot may have been moved meanwhile. A goal that is being read still stands."""
        self._move: Move | None = None
        self._outcome: Outcome | None = None
        """Of the move that the agent has yet to hear about."""
        self._velocity, self._commanded = Velocity(), Pose()
        self._is_timed = True
        self._now = self._rested_at = self._looked_at = self._speaks_until = -math.inf
        self._waiting.append((mind.opened, partial(self._opened, self._orders)))

    def arm(self, wanted: bool) -> None:
        self._arms_itself = False
        refusal = self._refusal() if wanted else None
        self.is_armed, self.notice = wanted and not refusal, f"will not arm: {refusal}" if refusal else ""
        if not self.is_armed:
            self._halt()
            self._disarmings += 1

    def emergency(self, pressed: bool) -> None:
        """Releasing it arms nothing."""
        if pressed and not self.is_emergency:
            self.arm(False)
            self._speaks_until = self._now + LINGER
        elif self.is_emergency and not pressed:
            self.notice = ""
        self.is_emergency = pressed

    def aim(self, goal: Any) -> None:
        """A new goal: a photo's path, an object's name, or an image message."""
        self.cancel()
        self._request(partial(self._aimed, self._orders), "aim", goal)

    def cancel(self) -> None:
        self._halt()
        self._orders += 1
        self.task = "loading" if self.task == "loading" else "idle"

    def tick(self, now: float) -> Velocity | None:
        """What to send, if anything."""
        if any(self._velocity):
            (ahead, turn), (position, yaw), elapsed = self._velocity, self._commanded, now - self._now
            self._commanded = Pose(position + cmath.rect(ahead * elapsed, yaw), yaw + turn * elapsed)
        self._now, self._hazard = now, self.senses.stale(now) or self._contact()
        self._velocity = self._drive(self._move) if self._move else Velocity()
        # After driving, so that a new move begins on the next tick, once its graph has been published.
        while self._waiting and self._waiting[0][0].done():
            future, handle = self._waiting.popleft()
            handle(future)
        if self._arms_itself and self.task != "loading":
            self.arm(True)
            self._arms_itself = not self.is_armed
        if not (self._move or self._waiting):
            self._look()
        if self._is_driving:
            self._speaks_until = now + LINGER
        return self._velocity if now <= self._speaks_until else None

    def status(self) -> dict[str, Any]:
        state = {"state": self.task, "armed": self.is_armed, "emergency_stop": self.is_emergency}
        state |= {"held_by": self._hazard, "notice": self.notice, "sensors": self.senses.in_use}
        return (
            state | {"moves": self.moves, "blocked": self.blocked_moves} | (self.thought.record if self.thought else {})
        )

    @property
    def _is_driving(self) -> bool:
        return self.is_armed and self.task == "navigating"

    @property
    def _pose(self) -> Pose:
        return self._commanded if self._is_timed or self.senses.pose is None else self.senses.pose

    def _refusal(self) -> str | None:
        if self.is_emergency:
            return "the emergency stop is pressed"
        if self.robot.safety.require_range and not self.senses.has_range:
            return "no range sensor is heard. Publish a laser scan or depth, or set safety.require_range=false"
        return self.senses.stale(self._now)

    def _contact(self) -> str:
        point = self.guard.touching(self.senses.obstacles)
        if point is None:
            return ""
        bearing = 10 * round(math.degrees(cmath.phase(point)) / 10)
        return (
            f"an obstacle inside the footprint, at about {bearing}° (if it is the robot's own, set the sensor's mast)"
        )

    def _drive(self, move: Move) -> Velocity:
        pose = self._pose
        if self._hazard:
            move.progressed_at = self._now
            return Velocity()
        if move.is_done(pose) or move.remaining(pose) > 2 * move.size:  # The odometry jumped, or it was carried.
            self._halt()
            return Velocity()
        velocity = move.velocity(pose)
        speed = velocity.ahead if move.is_step else abs(velocity.turn)
        # What lies beyond the end of the move is no danger, but the robot has come on since it was seen.
        age = self.senses.range_age(self._now)
        reach = move.remaining(pose) + any(self._velocity) * speed * age
        overdue = speed * max(0, age - self.robot.safety.timeout)
        reach = min(reach, self.guard.stopping_distance(speed, move.braking) + overdue)
        sweep = (reach, 0.0) if move.is_step else (0.0, move.side * reach)
        if self.guard.blocks(self.senses.obstacles, *sweep) or move.has_stalled(pose, self._now):
            self._halt(blocked=True)
            return Velocity()
        return velocity

    def _halt(self, blocked: bool = False) -> None:
        if move := self._move:
            # A whole timed move is left to the agent to measure, as only the view can tell if it came off.
            is_partial = self._is_timed and not move.is_done(self._pose)
            self._outcome = Outcome(move.action, blocked, move.start.motion_to(self._pose) if is_partial else None)
            self._move, self._velocity, self._rested_at = None, Velocity(), self._now
            self.blocked_moves += blocked

    def _look(self) -> None:
        """Show the agent a frame: to choose a move, or to keep its map while someone else drives."""
        if self._hazard or not (self._is_driving or self._outcome or self._is_due()):
            return
        if frame := self.senses.frame(max(self._rested_at + self.robot.drive.settle, self._looked_at)):
            outcome = self._outcome or (None if frame.pose or self._is_blind_tour else Outcome(Action.STOP))
            self._looked_at = self._now
            asked = (self._orders, self._disarmings) if self._is_driving else None
            self._request(partial(self._decided, asked), "step", frame, outcome)

    @property
    def _is_blind_tour(self) -> bool:
        return self.job.out is not None and self.task != "loading" and not self._is_driving

    def _is_due(self) -> bool:
        if self.thought is None:
            return True
        if self.senses.pose is None or self.thought.odometry is None:
            return self.senses.pose is not None or (self._is_blind_tour and self._now - self._looked_at > GLANCE)
        moved = self.thought.odometry.motion_to(self.senses.pose)
        return math.hypot(moved.ahead, moved.left) > 0.8 * STEP or abs(moved.turn) > TURN

    def _request(self, handle: Callable[[Future[Any]], None], method: str, *arguments: Any) -> None:
        self._waiting.append((self._mind.ask(method, *arguments), handle))

    def _opened(self, orders: int, answer: Future[None]) -> None:
        answer.result()
        self.task = "navigating" if self.job.goal and orders == self._orders else "idle"

    def _aimed(self, orders: int, answer: Future[None]) -> None:
        try:
            answer.result()
        except TsgmError as error:
            self.notice = f"goal refused: {error}"
            return
        if orders == self._orders:
            self.task, self.notice, self.moves, self.blocked_moves = "navigating", "", 0, 0

    def _decided(self, asked: tuple[int, int] | None, answer: Future[Thought]) -> None:
        try:
            self.thought = answer.result()
        except DamagedError as error:
            self.notice = f"frame skipped: {error}"
            return
        self._outcome, action = None, self.thought.action
        if asked != (self._orders, self._disarmings) or not self._is_driving:
            return
        if action == Action.STOP or self.moves == self.robot.drive.max_steps:
            self.task = "arrived" if action == Action.STOP else "gave up"
            self._request(Future.result, "save")
            return
        self._is_timed, self.moves = self.senses.pose is None, self.moves + 1
        self._move = Move(action, self._pose, self.robot.drive, self._now)
