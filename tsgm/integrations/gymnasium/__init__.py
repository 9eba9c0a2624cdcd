"""Our benchmarks as Gymnasium environments. Importing this registers them, as `gymnasium.make("MODULE:ID")` expects."""

from importlib.util import find_spec

from tsgm.core.errors import require

require(find_spec("gymnasium"), f"{__name__} needs Gymnasium: pip install gymnasium, which is tsgm's extra `gymnasium`")

from gymnasium import register  # noqa: E402

from tsgm.integrations.gymnasium.env import NavigationEnv  # noqa: E402

register("tsgm/ImageGoal-v0", f"{__name__}:NavigationEnv", kwargs={"task": "imagegoal"})
register("tsgm/ObjectGoal-v0", f"{__name__}:NavigationEnv", kwargs={"task": "objectgoal"})

__all__ = ["NavigationEnv"]
