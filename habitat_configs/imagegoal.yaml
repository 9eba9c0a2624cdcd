# The houses benchmark, under the TSGM paper's protocol. Lengths are in metres and angles in degrees.
task: imagegoal
rig:
  yaws: [150, 120, 90, 60, 30, 0, -30, -60, -90, -120, -150, -180]  # one per camera, positive to the left
  hfov: 30.0
  width: 21
  height: 64
  elevation: 0.88
front:  # the forward camera, which only object goals have
  hfov: 79.0
  width: 640
  height: 480
  tilt_angle: 30.0
body:
  radius: 0.18
  height: 1.25
motion:
  forward_step: 0.25
  turn_angle: 10.0
  noise: 1.0  # 0 gives exact motion
  sliding: true
success_distance: 1.0
max_steps: 500
goal_heading: random  # or start, as in the authors' test code; or episode, as stored in the file
stall_limit: null  # the authors' test code ends an episode after 50 steps without progress
height_limit: null  # and after a change of 0.5 m in height
snap_to_navmesh: false
depth: all  # or views, for none in the goal; or none
true_detections: false  # privileged, for an ablation of object goals
blank_graph: false  # for an ablation: the policy reads only the place that it is at
kept: all  # from one goal to the next; or graph, or nothing
rsvg:  # that agent's ablations
  subgoals: atlas
  update: true
  place_stop: true
robot:  # see docs/maps.md
  tour: 0.0
  laser: 0.0
  bumper: false
device: auto  # or cpu, or cuda
simulator:
  backend: embedded  # or habitat
  up: z
  scale: 1.0
  memory_budget: 6.0  # gigabytes of open scenes
data:
  episodes: null
  scenes: null
  hold_out: 0
  split: test
  categories: []
  goals: 1
