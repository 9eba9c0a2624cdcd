"""The graph, for RViz."""

import numpy as np
from geometry_msgs.msg import Point, Vector3
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from tsgm.reports import palette
from tsgm.reports.map_sketch import MapSketch
from tsgm.robot.frames import Pose

OBJECT_HEIGHT = 0.4
"""Metres. An object has no position of its own, so it floats beside the place that it was seen from."""


def markers(sketch: MapSketch, robot: Pose, frame: str) -> MarkerArray:
    """Laid so that where the agent believes it is falls on `robot`, which is its pose in `frame`."""
    if sketch.pose is None:
        return MarkerArray(markers=[Marker(header=Header(frame_id=frame), action=Marker.DELETEALL)])
    x, y, yaw = sketch.pose

    def marker(name: str, kind: int, points: np.ndarray, size: float, colour: palette.Colour, z: float = 0.0) -> Marker:
        placed = (points - complex(x, y)) * np.exp(1j * (robot.yaw - yaw)) + robot.position
        return Marker(
            header=Header(frame_id=frame),
            ns=name,
            type=kind,
            action=Marker.ADD if len(points) else Marker.DELETE,
            scale=Vector3(x=size, y=size, z=size),
            color=_colour(colour),
            points=[Point(x=point.real, y=point.imag, z=z) for point in placed.tolist()],
        )

    objects = marker("objects", Marker.SPHERE_LIST, sketch.objects, 0.08, palette.TEXT, OBJECT_HEIGHT)
    objects.colors = [_colour(colour) for colour in palette.CATEGORY_COLOURS[sketch.categories].tolist()]
    return MarkerArray(
        markers=[
            marker("places", Marker.SPHERE_LIST, sketch.places, 0.18, palette.PLACE),
            marker("edges", Marker.LINE_LIST, sketch.places[sketch.edges].ravel(), 0.03, palette.PLACE),
            marker("current", Marker.SPHERE_LIST, sketch.places[sketch.current :][:1], 0.26, palette.TRAIL),
            objects,
        ]
    )


def _colour(colour: palette.Colour) -> ColorRGBA:
    return ColorRGBA(r=colour[0] / 255, g=colour[1] / 255, b=colour[2] / 255, a=1.0)
