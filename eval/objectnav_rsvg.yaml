benchmark: objectnav_rsvg.yaml
