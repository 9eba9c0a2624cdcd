# The multi-goal houses benchmark: three photos in turn, the last of them taken near the start.
# What is not set here is as in imagegoal.yaml. max_steps is for each leg.
task: imagegoal
data:
  goals: 3
