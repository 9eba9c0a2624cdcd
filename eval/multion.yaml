benchmark: multion.yaml
conditions:
  two categories: [data.goals=2]
  three categories: []
