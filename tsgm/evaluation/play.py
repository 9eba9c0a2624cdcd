"""A person drives, and the agent watches, remembers and advises."""

import sys
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from tsgm.agent import Agent
from tsgm.core.actions import Action
from tsgm.core.errors import require
from tsgm.core.observations import ImageGoal, Observation
from tsgm.reports.graph_map import draw_map
from tsgm.reports.map_sketch import MapSketch
from tsgm.reports.terminal import half_blocks, keys
from tsgm.sim.simulator import Simulator
from tsgm.tasks.cameras import photograph, present_view
from tsgm.tasks.episodes import Episode
from tsgm.tasks.protocol import Motion, Protocol
from tsgm.tasks.sampling import sample_episode
from tsgm.tasks.walk import Walk

MOVES = {"w": Action.FORWARD, "a": Action.LEFT, "d": Action.RIGHT}
MOVES |= {"up": Action.FORWARD, "left": Action.LEFT, "right": Action.RIGHT}
HELP = "arrows or w a d: move · space: the agent moves · g: goal here · q: quit"


class Game:
    def __init__(self, sim: Simulator, agent: Agent, seed: int, memory: Path | None, out: Path | None) -> None:
        """`out` gets each frame as it is seen."""
        require(not (out and (out / "frames").exists()), f"{out} already holds a walk: give a new --out")
        self.sim, self.agent, self.out, self.steps = sim, agent, out, 0
        self._rng = np.random.default_rng(seed)
        self._protocol = Protocol(
            rig=agent.navigator.encoders.config.rig, motion=Motion(noise=0), max_steps=sys.maxsize
        )
        agent.reset(None, memory=memory)
        self._begin(sample_episode(sim, self._rng, 1.5, 10))
        self._record()

    def press(self, key: str) -> None:
        if key == "g":
            here = tuple(self.walk.position.tolist())
            self._begin(Episode("play", self.sim.path.name, here, self.walk.yaw, here))
        elif action := self.advice if key == " " else MOVES.get(key):
            self.walk.step(action)
            self.steps += 1
            self._look(action)
            self._record()

    @property
    def status(self) -> str:
        memory = self.agent.memory
        return (
            f"{self.steps} steps · {memory.num_places} places · {memory.num_objects} objects · "
            f"goal {self.walk.distance:.1f} m away · the agent says {self.advice.name.lower()}"
        )

    def screen(self, columns: int, lines: int) -> Group:
        """The view across the top, and below it the graph beside the goal."""
        rows, (high, wide) = 2 * max(lines - 3, 4), self.view.rgb.shape[:2]
        canvas, half = np.zeros((rows, max(columns, 8), 3), np.uint8), max(columns // 2, 4)
        top = min(rows // 2, 2 * half * high // wide)
        ahead = int(np.cos(self._protocol.rig.column_bearings()).argmax())

        def fitted(rgb: np.ndarray, width: int, height: int) -> np.ndarray:
            return cv2.resize(np.roll(rgb, wide // 2 - ahead, 1), (width, height), interpolation=cv2.INTER_AREA)

        canvas[:top] = fitted(self.view.rgb, canvas.shape[1], top)
        canvas[top + 1 :, :half] = draw_map(MapSketch.of(self.agent.memory, self.agent.pose), rows - top - 1, half)
        goal = canvas[top + 1 : top + 1 + max(top // 2, 1), half + 1 :]
        goal[:] = fitted(self.goal.rgb, goal.shape[1], len(goal))
        words = (self.status, "above: the view · left: the graph · right: the goal", HELP)
        return Group(half_blocks(canvas), *(Text(line, no_wrap=True) for line in words))

    def save(self) -> None:
        if self.out:
            self.agent.memory.save(self.out / "memory.safetensors")
            Image.fromarray(self.goal.rgb).save(self.out / "goal.png")

    def _begin(self, episode: Episode) -> None:
        self.walk = Walk(self.sim, episode, self._protocol, self._rng)
        photo = photograph(self.walk, episode.goal_position, self.walk.goal_yaw)
        self.goal = ImageGoal(photo.rgb[0], photo.depth[0])
        self.agent.reset(self.goal, keep=True)
        self._look(Action.STOP)

    def _look(self, done: Action) -> None:
        self.view = present_view(self.walk)
        self.advice = self.agent.step(self.view, done)

    def _record(self) -> None:
        if self.out:
            write_frame(self.out / "frames", str(self.steps), self.view)


def write_frame(folder: Path, name: str, view: Observation) -> None:
    """In the form that `tsgm deploy --replay` reads."""
    folder.mkdir(parents=True, exist_ok=True)
    Image.fromarray(view.rgb).save(folder / f"{name}.png")
    millimetres = (1000 * view.depth).clip(0, 65535).round().astype(np.uint16)
    Image.fromarray(millimetres).save(folder / f"{name}_depth.png")


def play_in_terminal(game: Game) -> None:
    """Until q, or the end of the input. Keys may also be piped in."""
    console = Console()
    with keys() as batches, Live(console=console, screen=True, auto_refresh=False) as live:
        live.update(game.screen(*console.size), refresh=True)
        for batch in batches:  # Keys that were pressed during one drawing share the next.
            for key in batch:
                if key == "q":
                    return
                game.press(key)
            live.update(game.screen(*console.size), refresh=True)
