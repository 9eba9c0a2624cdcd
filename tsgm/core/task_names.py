"""The names of the navigation tasks."""

from typing import Literal, get_args

Task = Literal["imagegoal", "objectgoal"]
TASKS: tuple[Task, ...] = get_args(Task)
TaskName = Literal["imagegoal", "multigoal", "objectgoal", "multion"]
"""Those, and each with several goals in a row. Each names a file of habitat_configs/."""
TASK_NAMES: tuple[TaskName, ...] = get_args(TaskName)
