"""What a step earns."""

from dataclasses import dataclass
from typing import Any

from tsgm.tasks.measures import Measures


@dataclass(frozen=True, kw_only=True)
class Rewards:
    slack: float = 0.001
    """What each step costs."""
    per_metre: float = 0.2
    """The reward for approaching the goal. Retreat costs as much, so a closed loop cannot gain."""
    for_success: float = 2.5
    """The reward for stopping at the goal."""
    for_spl: float = 0.0
    """A further one, times the episode's SPL. The paper has 10 here and 0 for success."""

    def prize(self, ended: Measures) -> float:
        """For the last step toward a goal."""
        return self.for_success * ended.success + self.for_spl * ended.spl

    def of_step(self, approach: Any, prize: Any) -> Any:
        """From the metres gained on the goal and any prize, as numbers or as tensors."""
        return self.per_metre * approach - self.slack + prize
