benchmark: objectgoal.yaml
agent: rsvg
# Each condition is a run of the same episodes, with these settings changed.
conditions:
  whole: []
  no update: [rsvg.update=false]
  no place-based stop: [rsvg.place_stop=false]
  subgoals by geometry: [rsvg.subgoals=geometry]
  random subgoals: [rsvg.subgoals=random]
  true detections (privileged): [true_detections=true]
