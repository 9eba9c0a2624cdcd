# The multi-object houses benchmark: three categories in turn. A stop is FOUND, and max_steps is for each leg.
# What is not set here is as in imagegoal.yaml.
task: objectgoal
success_distance: 0.1  # from a view point
front:
  hfov: 120.0
  width: 160
  height: 120
  tilt_angle: 30.0
data:
  goals: 3
