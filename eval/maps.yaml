benchmark: imagegoal.yaml
# docs/maps.md gives the method.
conditions:
  no map: []
  toured map: [robot.tour=1]
