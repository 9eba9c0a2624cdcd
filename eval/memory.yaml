# What each memory is worth. docs/memory.md gives the method, and eval/results/memory holds our run.
task: imagegoal
training: [frames=500000, ppo.share=0, validation.episodes=0, environments=32]
# Each arm is an agent, trained with these further settings. The others are compared with the first.
arms:
  no memory: {settings: [agent.memory=false]}
  VGM: {settings: [agent.reader=vgm, agent.graph.object_veto=false, agent.graph.recalled_places=100]}
  TSGM none: {settings: [agent.mixer=none]}
  TSGM visual: {settings: [agent.mixer=visual]}
  TSGM object: {settings: [agent.mixer=object]}
  TSGM cross: {settings: [agent.mixer=cross]}
# Each test is an evaluation of every arm, or of those that it lists.
tests:
  one goal: {}
  one goal, graph blanked: {settings: [blank_graph=true], arms: [TSGM cross], limit: 450}
  three goals: {settings: [data.goals=3, kept=graph], limit: 100}
  three goals, nothing kept: {settings: [data.goals=3, kept=nothing], arms: [TSGM cross], limit: 100}
  three goals, with the album: {settings: [data.goals=3], arms: [TSGM cross], limit: 100}
