"""The SGC paper's visibility loss: say from the belief which categories are in sight."""

from torch import Tensor, nn
from torch.nn import functional

from tsgm.core.batch import Batch
from tsgm.core.categories import CATEGORIES
from tsgm.policy.interface import PolicyInput
from tsgm.tasks.labels import Labels
from tsgm.tasks.surroundings import Surroundings
from tsgm.training.auxiliary.interface import Auxiliary, Sizes


class Visibility(Auxiliary):
    needs_surroundings = True

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.head = nn.Linear(sizes.belief, len(CATEGORIES))

    def note(self, inputs: PolicyInput, labels: Labels) -> Batch:
        return labels.surroundings

    def forward(self, beliefs: Tensor, notes: Surroundings) -> Tensor:
        logits = self.head(beliefs.flatten(0, 1))
        return functional.binary_cross_entropy_with_logits(logits, notes.by_category(notes.seen)[: len(logits)].float())
