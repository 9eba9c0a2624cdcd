# The multi-object houses benchmark: three categories in turn. A stop is FOUND.
# What is not set here is as in objectgoal.yaml. max_steps is for each leg.
task: objectgoal
data:
  goals: 3
