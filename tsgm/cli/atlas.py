"""`tsgm atlas`."""

from tsgm.cli.options import ConfigFile, Out, Overrides, Scenes, with_options
from tsgm.cli.scores import print_scores


def atlas(out: Out, overrides: Overrides = None, scenes: Scenes = None, config: ConfigFile = None) -> None:
    """Make an RSVG agent: train its place encoder and gather its atlas, by default in generated houses."""
    from tsgm.core.config import load_config
    from tsgm.policy.shipped import AGENT_FILE
    from tsgm.training.atlas import AtlasConfig, build_atlas

    scores = build_atlas(load_config(AtlasConfig(), config, with_options(overrides, scenes=scenes)), out)
    print_scores(scores, out / AGENT_FILE)
