# The RSVG paper's protocol on MP3D. It does not say whether its agent slides, so that is as in stock ObjectNav.
task: objectgoal
body:
  height: 0.88
motion:
  forward_step: 0.4
  turn_angle: 30.0
  noise: 0.0
  sliding: false
success_distance: 1.0
front:
  hfov: 120.0
  width: 640
  height: 480
data:
  episodes: data/datasets/objectnav/mp3d/v1/val
  scenes: data/scene_datasets/mp3d
