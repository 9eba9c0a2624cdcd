# A TurtleBot 4 Standard on ROS 2 Jazzy, with a 360° camera added on a pole above its middle.
# No physical robot has run these settings: check each against yours. docs/robot.md explains them.
body:
  radius: 0.175
  deck: 0.4
  height: 1.0
  camera_height: 0.88
laser: {x: -0.04, yaw: 90}  # Its RPLIDAR is mounted facing left.
drive: {speed: 0.2, turn_speed: 0.6}
safety: {timeout: 0.4}      # That laser is slow.
topics:
  camera: [panorama/image/compressed]
  depth: null               # The OAK-D is narrow, and does not line up with the panorama.
  scan: scan
  odometry: odom
  velocity: cmd_vel
  stamped: true
