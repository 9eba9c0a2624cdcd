benchmark: multigoal.yaml
