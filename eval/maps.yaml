benchmark: imagegoal.yaml
# docs/maps.md gives the method.
conditions:
  toured map: [robot.tour=1]
  no map: []
