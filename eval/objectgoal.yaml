benchmark: objectgoal.yaml
