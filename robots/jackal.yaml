# A Clearpath Jackal on ROS 2 Jazzy, with a 2-D laser at the front and a 360° camera on a mast above its middle.
# Give its namespace last: tsgm deploy --config jackal --ros-args -r __ns:=/j100_0000
# No physical robot has run these settings: check each against yours. docs/robot.md explains them.
camera:
  mast: [[174, -174]]       # Its upright passes behind the camera.
body:
  footprint: [[0.254, 0.215], [-0.254, 0.215], [-0.254, -0.215], [0.254, -0.215]]
  deck: 0.45
  height: 1.0
  camera_height: 0.88
laser: {x: 0.12}
drive: {speed: 0.3, turn_speed: 0.6}
safety: {margin: 0.07}      # Skid steering wanders as it turns.
topics:
  camera: [sensors/panorama/image/compressed]
  depth: null
  scan: sensors/lidar2d_0/scan
  odometry: platform/odom/filtered
  emergency_stop: platform/emergency_stop
  velocity: cmd_vel
  stamped: true
