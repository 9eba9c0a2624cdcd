"""`tsgm segmenter`."""

from tsgm.cli.options import CheckpointEvery, ConfigFile, Frames, Out, Overrides, Scenes, with_options
from tsgm.cli.scores import print_scores


def segmenter(
    out: Out,
    overrides: Overrides = None,
    scenes: Scenes = None,
    frames: Frames = None,
    checkpoint_every: CheckpointEvery = None,
    config: ConfigFile = None,
) -> None:
    """Add to pretrained encoders the segmenter that object-goal agents see with. The same command resumes."""
    from tsgm.core.config import load_config
    from tsgm.training.encoder_files import ENCODERS_FILE
    from tsgm.training.segmentation import SegmenterConfig, train_segmenter

    settings = with_options(overrides, frames=frames, checkpoint_every=checkpoint_every, scenes=scenes)
    scores = train_segmenter(load_config(SegmenterConfig(), config, settings), out)
    print_scores(scores, out / ENCODERS_FILE)
