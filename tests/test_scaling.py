"""Ten times the work may cost about ten times as much, and no more: TSGM_LARGE=1 pytest -s tests/test_scaling.py"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from tsgm import Action, Agent, ImageGoal, Memory, Observation, Odometry, Simulator
from tsgm.core.files import cache_folder
from tsgm.core.poses import from_plane, quaternion_from_yaw
from tsgm.evaluation.evaluate import EvaluateConfig, evaluate
from tsgm.houses import split_houses
from tsgm.tasks.benchmark import load_benchmark
from tsgm.tasks.episode_files import write_episodes
from tsgm.tasks.sampling import generate_episodes

pytestmark = pytest.mark.skipif(not os.environ.get("TSGM_LARGE"), reason="slow: set TSGM_LARGE=1")
USERS_CACHE = str(cache_folder())
"""Read before the tests get one of their own, so that the houses need not be built again."""


def score(out, episodes, houses):
    paths = split_houses("train", houses)
    write_episodes(generate_episodes(paths, episodes, 0), out / "set.json.gz")
    settings = [f"data.episodes={out / 'set.json.gz'}", f"data.scenes={paths[0].parent}", "max_steps=3"]
    summaries = evaluate(EvaluateConfig(out, load_benchmark(None, settings), videos=0), "random")
    assert summaries["random"]["episodes"] == episodes


def set_out():
    sim, rng = Simulator.open(split_houses("train", 1)[0]), np.random.default_rng(0)

    def look(position, yaw):
        views = sim.render([position], quaternion_from_yaw([yaw]))
        return views.rgb[0], views.depth[0]

    return sim, rng, look, sim.navmesh.sample(rng, 200, int(sim.navmesh.island_areas.argmax()))


def roam(out, steps):
    """Goal after goal in one house, with the memory kept."""
    agent, (sim, rng, look, spots) = Agent.load(device="cpu"), set_out()
    position, yaw, action = spots[0], 0.0, Action.STOP
    for step in range(steps):
        if action == Action.STOP or step % 100 == 0:
            agent.reset(ImageGoal(*look(rng.choice(spots), 0)), keep=step > 0)
        action = agent.act(*look(position, yaw))
        yaw += np.radians(10) * ((action == Action.LEFT) - (action == Action.RIGHT))
        position = sim.try_step(position, position + from_plane(0.25 * np.exp(1j * yaw)) * (action == Action.FORWARD))
    return kept(agent, out)


def tour(out, keyframes):
    """The memory grows as fast as it can: odometry puts each view 5 m beyond the last."""
    agent, (_, rng, look, spots) = Agent.load(device="cpu"), set_out()
    agent.reset(None)
    for _ in range(keyframes):
        agent.step(Observation(*look(rng.choice(spots), 0), odometry=Odometry(5, 0, 0)))
    return kept(agent, out)


def kept(agent, out):
    agent.memory.save(out / "home.safetensors")
    memory = Memory.load(out / "home.safetensors")
    return {"places": memory.num_places, "objects": memory.num_objects, "album": len(memory.album)}


JOBS = {
    "episodes": (900, lambda out, count: score(out, count, 20)),
    "scenes": (20, lambda out, count: score(out, 900, count)),
    "steps": (500, roam),
    "keyframes": (100, tour),
}


def measure(name, out):
    """A short job first loads the kernels and networks."""
    (usual, job), rows = JOBS[name], []
    for count in (usual // 10, usual, 10 * usual):
        start = time.process_time()
        made = job(out, count) or {}
        peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
        rows.append({name: count, "seconds": round(time.process_time() - start, 2), "peak MB": round(peak)} | made)
    return rows


@pytest.mark.parametrize("name", JOBS)
def test_cost_grows_in_proportion(name, tmp_path):
    environment = os.environ | {"TSGM_CACHE": USERS_CACHE, "OMP_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
    result = subprocess.run(
        [sys.executable, __file__, name, tmp_path], env=environment, stdout=subprocess.PIPE, check=True
    )
    first, usual, large = json.loads(result.stdout)
    print("", first, usual, large, sep="\n")
    assert large["seconds"] < 13 * usual["seconds"]
    assert large["peak MB"] - first["peak MB"] < 13 * (usual["peak MB"] - first["peak MB"]) + 100


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], Path(sys.argv[2]))))
