benchmark: objectnav_mp3d.yaml
