"""RSVG: object goals without reinforcement learning. An atlas picks subgoals, and a planner walks to them."""

from tsgm.policy.rsvg.policy import RsvgPolicy

__all__ = ["RsvgPolicy"]
