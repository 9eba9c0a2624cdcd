"""`tsgm probe`."""

from statistics import fmean

from tsgm.cli.options import Agents, Frames, Out, Overrides, Scenes, with_options


def probe(agent: Agents, out: Out, overrides: Overrides = None, scenes: Scenes = None, frames: Frames = None) -> None:
    """Fit linear probes on agents' beliefs: what is visible, what has been seen, and where the floor is free."""
    from tsgm.core.config import load_config
    from tsgm.training import probes

    config = load_config(probes.ProbeConfig(), None, with_options(overrides, frames=frames, scenes=scenes))
    for name, questions in probes.probe(config, agent, out).items():
        means = (f"{question} {fmean(scores.values()):.1%}" for question, scores in questions.items() if scores)
        print(f"{name}: {', '.join(means)}")
    print(f"Wrote {out / 'probes.svg'}")
