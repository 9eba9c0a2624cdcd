"""Losses that shape a policy's belief in training. Their networks stay out of the agent's file."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from tsgm.training.auxiliary.cpca import ActionConditionedPrediction
from tsgm.training.auxiliary.interface import Auxiliaries, Auxiliary, Sizes
from tsgm.training.auxiliary.sgc import SceneGraphContrast
from tsgm.training.auxiliary.visibility import Visibility

__all__ = ["AUXILIARIES", "Auxiliaries", "Auxiliary", "AuxiliaryName", "Sizes"]

AuxiliaryName = Literal["sgc", "sgc_no_history", "sgc_no_positions", "cpca", "visibility"]
AUXILIARIES: dict[str, Callable[[Sizes], Auxiliary]] = {
    "sgc": SceneGraphContrast,
    "sgc_no_history": partial(SceneGraphContrast, history=False),
    "sgc_no_positions": partial(SceneGraphContrast, positions=False),
    "cpca": ActionConditionedPrediction,
    "visibility": Visibility,
}
