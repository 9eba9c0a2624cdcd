"""Cases for evaluation and its reports."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from tsgm.agent import Agent
from tsgm.bench.cases import Figure, Figures
from tsgm.bench.timing import seconds_of
from tsgm.evaluation.drivers import NavigatorDriver
from tsgm.evaluation.evaluate import EvaluateConfig, evaluate
from tsgm.evaluation.robots import RobotDriver
from tsgm.evaluation.runner import run_episodes
from tsgm.reports.comparison import compare
from tsgm.reports.page import write_report
from tsgm.reports.results import write_results
from tsgm.reports.summary import summarise
from tsgm.sim.simulator import Simulator
from tsgm.tasks.benchmark import Benchmark, Data
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.round_trips import sample_round_trip
from tsgm.tasks.sampling import sample_episode


def episodes_and_report(mansion: Path) -> Figures:
    sim, rng = Simulator.open(mansion), np.random.default_rng(0)
    episodes = [sample_episode(sim, rng, 5, 10) for _ in range(16)]
    run = partial(run_episodes, NavigatorDriver(Agent.load(device="cpu").navigator), open_scene=lambda _: sim)
    run(episodes[:1], protocol=Protocol(max_steps=3))
    start = time.process_time()
    results, replays = run(episodes, protocol=Protocol(), filmed=range(len(episodes)))
    seconds, steps = time.process_time() - start, sum(result.steps for result in results)

    longest, listed = max(replays, key=lambda replay: replay.result.steps), results * (900 // len(results) + 1)
    write = partial(write_report, Path(mkdtemp()) / "report.html", "", {"tsgm": summarise(listed)}, listed, settings={})
    page, with_video = (seconds_of(partial(write, replays=shown), time.perf_counter) for shown in ([], [longest]))
    folders, summaries = [Path(mkdtemp()), Path(mkdtemp())], {"random": summarise(listed)}
    for folder in folders:
        write_results(folder, "", summaries, listed, [], {"episodes_sha256": ""})
    return {
        "step": Figure(seconds / steps, f"{steps:,} steps"),
        "page": Figure(page),
        "video": Figure(len(longest.moments) / with_video, f"{len(longest.moments)} frames"),
        "compare": Figure(seconds_of(partial(compare, folders, folders[0] / "both.html"), time.perf_counter)),
    }


def on_two_cores(houses: Path, episodes: Path) -> Figures:
    benchmark = Benchmark(max_steps=12, data=Data(str(episodes), str(houses)))
    config = EvaluateConfig(Path(mkdtemp()), benchmark, videos=0)
    for workers in (2, 1):
        evaluate(replace(config, benchmark=replace(benchmark, max_steps=1), limit=260, workers=workers))
    one, two = (seconds_of(partial(evaluate, replace(config, workers=count)), time.perf_counter) for count in (1, 2))
    return {"gain": Figure(one / two, f"{one:.0f} s against {two:.0f} s")}


def several_goals(mansion: Path) -> Figures:
    sim, rng, agent = Simulator.open(mansion), np.random.default_rng(0), Agent.load(device="cpu")
    episodes = [sample_round_trip(sim, rng, 3) for _ in range(6)]
    run = partial(run_episodes, RobotDriver(agent, Benchmark()), open_scene=lambda _: sim)
    run(episodes[:1], protocol=Protocol(max_steps=12))
    start, (results, _) = time.process_time(), run(episodes, protocol=Protocol())
    steps = sum(result.steps for result in results)
    return {"step": Figure((time.process_time() - start) / steps, f"{steps:,} steps")}
