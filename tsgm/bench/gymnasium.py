"""The case for the Gymnasium environment."""

import time
from pathlib import Path

from tsgm.bench.cases import Figure, Figures
from tsgm.bench.timing import mean_seconds

STEPS, RESETS = 400, 100


def environments(town: Path) -> Figures:
    return _timed("ImageGoal", "image", town) | _timed("ObjectGoal", "object", town)


def _timed(name: str, row: str, scenes: Path) -> Figures:
    import gymnasium

    start = time.process_time()
    env = gymnasium.make(f"tsgm.integrations.gymnasium:tsgm/{name}-v0", overrides=[f"data.scenes={scenes}"])
    made = time.process_time() - start
    seeds = range(RESETS)
    for seed in seeds:  # This opens the scenes.
        env.reset(seed=seed)
    return {
        f"{row}_make": Figure(made),
        f"{row}_reset": Figure(mean_seconds(lambda seed: env.reset(seed=seed), seeds)),
        f"{row}_step": Figure(mean_seconds(env.step, [1, 1, 1, 2] * (STEPS // 4))),
    }
