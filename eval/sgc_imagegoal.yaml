# Whether the SGC loss improves the shipped image-goal agent. docs/sgc.md gives the method.
task: imagegoal
training: [start=shipped, frames=50000, ppo.share=0, houses=100, validation.episodes=0, environments=32]
arms:
  none: {}
  SGC: {settings: ["auxiliary=[sgc]"]}
tests:
  one photo: {settings: [data.split=validation], limit: 240}
