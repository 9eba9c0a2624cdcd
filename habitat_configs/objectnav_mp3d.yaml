# Habitat's stock ObjectNav protocol on MP3D. Our agents also get the panorama, which the stock agent lacks.
task: objectgoal
body:
  height: 0.88
motion:
  turn_angle: 30.0
  noise: 0.0
  sliding: false
success_distance: 0.1
front:
  hfov: 79.0
  width: 640
  height: 480
data:
  episodes: data/datasets/objectnav/mp3d/v1/val
  scenes: data/scene_datasets/mp3d
