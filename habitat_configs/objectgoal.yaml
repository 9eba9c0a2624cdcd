# The object-goal houses benchmark. What is not set here is as in imagegoal.yaml, so the robot is the same.
task: objectgoal
success_distance: 0.1  # from a view point
front:
  hfov: 120.0
  width: 160
  height: 120
  tilt_angle: 30.0
