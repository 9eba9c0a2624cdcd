"""`tsgm pretrain`."""

from tsgm.cli.options import CheckpointEvery, ConfigFile, Frames, Out, Overrides, Scenes, with_options
from tsgm.cli.scores import print_scores


def pretrain(
    out: Out,
    overrides: Overrides = None,
    scenes: Scenes = None,
    frames: Frames = None,
    checkpoint_every: CheckpointEvery = None,
    config: ConfigFile = None,
) -> None:
    """Pretrain the place encoder, object encoder and detector. The same command resumes."""
    from tsgm.training import pretraining
    from tsgm.training.encoder_files import ENCODERS_FILE

    settings = with_options(overrides, frames=frames, checkpoint_every=checkpoint_every, scenes=scenes)
    scores = pretraining.pretrain(pretraining.load_pretrain_config(config, settings), out)
    print_scores(scores, out / ENCODERS_FILE)
