benchmark: multigoal.yaml
# What the agent takes from one goal to the next. docs/memory.md gives the method.
conditions:
  all kept: []
  only the graph kept: [kept=graph]
  nothing kept: [kept=nothing]
