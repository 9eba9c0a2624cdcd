benchmark: objectnav_hm3d.yaml
