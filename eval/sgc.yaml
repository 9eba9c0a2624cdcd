# The SGC loss and its rivals, on the learned object-goal agent. docs/sgc.md gives the method.
task: objectgoal
training: [frames=300000, validation.episodes=0, environments=32]
arms:
  none: {seeds: 3}
  SGC: {settings: ["auxiliary=[sgc]"], seeds: 3}
  SGC without history: {settings: ["auxiliary=[sgc_no_history]"]}
  SGC without positions: {settings: ["auxiliary=[sgc_no_positions]"]}
  CPCA-16: {settings: ["auxiliary=[cpca]"]}
  visibility: {settings: ["auxiliary=[visibility]"]}
tests:
  one object: {limit: 300}
