"""`tsgm segmenter`."""

from tsgm.cli.options import CheckpointEvery, ConfigFile, Frames, Out, Overrides, with_options


def segmenter(
    out: Out,
    overrides: Overrides = None,
    frames: Frames = None,
    checkpoint_every: CheckpointEvery = None,
    config: ConfigFile = None,
) -> None:
    """Add to pretrained encoders the segmenter that object-goal agents see with. The same command resumes."""
    from tsgm.core.config import load_config
    from tsgm.training.segmentation import SegmenterConfig, train_segmenter

    settings = with_options(overrides, frames=frames, checkpoint_every=checkpoint_every)
    for name, score in train_segmenter(load_config(SegmenterConfig(), config, settings), out).items():
        print(f"{name:24}{score:.3f}")
    print(f"Wrote {out / 'encoders.safetensors'}")
