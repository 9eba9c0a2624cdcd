"""Arm Point navigation: fetch an item with an arm, and carry it to a given point. docs/armpointnav.md has the rules.

It stands on the rest of tsgm, the trainer and the reports too, and none of that imports it.
"""

TASK = "armpointnav"
