"""`tsgm adapt`."""

from dataclasses import replace

from tsgm.cli.options import Agents, Frames, Out, Overrides, Workers, with_options


def adapt(agent: Agents, out: Out, overrides: Overrides = None, frames: Frames = None, workers: Workers = None) -> None:
    """Teach object-goal agents new categories with their beliefs frozen, and compare them. The same command resumes."""
    from tsgm.core.config import load_config
    from tsgm.training import adaptation
    from tsgm.training.study import split_training

    training, own = split_training(overrides or [])
    config = load_config(adaptation.AdaptConfig(), None, own)
    config = replace(config, training=(*config.training, *with_options(training, frames=frames)))
    adaptation.adapt(config, agent, out, workers)
    print(f"{(out / 'table.md').read_text(encoding='utf-8')}\nWrote {out / 'adaptation.svg'}")
