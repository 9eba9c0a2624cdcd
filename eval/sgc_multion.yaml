# The SGC loss with several categories in turn. docs/sgc.md gives the method.
task: multion
training: [frames=300000, validation.episodes=0, environments=32]
arms:
  none: {}
  SGC: {settings: ["auxiliary=[sgc]"]}
tests:
  two categories: {settings: [data.goals=2, kept=graph], limit: 120}
  three categories: {settings: [kept=graph], limit: 120}
