import struct
from dataclasses import replace

import cv2
import numpy as np
import pytest

from tsgm import TsgmError
from tsgm.robot.config import LaserMount
from tsgm.robot.frames import Pose
from tsgm.robot.messages import colour_of, depth_of, joined, laser_of, pose_of
from tsgm.robot.pictures import DamagedError

RGB = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
MILLIMETRES = np.array([[0, 1500, 65535]], np.uint16)


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(("encoding", "order"), [("rgb8", [0, 1, 2]), ("bgr8", [2, 1, 0]), ("bgra8", [2, 1, 0, 0])])
def test_colours_come_out_as_rgb(ros, encoding, order, padding):
    assert (colour_of(ros.image(RGB[..., order], encoding, padding=padding)) == RGB).all()


def test_a_compressed_image_is_what_opencv_encoded(ros):
    content = cv2.imencode(".png", RGB[..., ::-1])[1].tobytes()
    assert (colour_of(ros.compressed(content, "rgb8; png compressed bgr8")) == RGB).all()


@pytest.mark.parametrize("order", "<>")
def test_depth_keeps_its_values_in_either_byte_order(ros, order):
    metres = np.array([[np.nan, 1.5, np.inf]], f"{order}f4")
    np.testing.assert_array_equal(depth_of(ros.image(metres, "32FC1")), metres)
    assert (depth_of(ros.image(MILLIMETRES.astype(f"{order}u2"), "16UC1")) == MILLIMETRES).all()


def test_compressed_depth_is_unpacked(ros):
    content = struct.pack("<iff", 0, 3000, 500) + cv2.imencode(".png", MILLIMETRES)[1].tobytes()
    assert (depth_of(ros.compressed(content, "16UC1; compressedDepth png")) == MILLIMETRES).all()
    assert depth_of(ros.compressed(content, "32FC1; compressedDepth png"))[0, :2].tolist() == [0, 3]


def test_bad_images_are_explained(ros):
    with pytest.raises(DamagedError, match="has 10 bytes"):
        colour_of(replace(ros.image(RGB, "rgb8"), data=np.zeros(10, np.uint8)))
    with pytest.raises(DamagedError, match="CompressedImage"):
        colour_of(ros.compressed(b"not a picture"))
    with pytest.raises(TsgmError, match=r"bayer_rggb8.*rgb8"):
        colour_of(ros.image(RGB, "bayer_rggb8"))
    with pytest.raises(TsgmError, match="16UC1 or 32FC1"):
        depth_of(ros.image(RGB, "rgb8"))
    with pytest.raises(TsgmError, match="differ in size"):
        joined(colour_of, [ros.image(RGB, "rgb8"), ros.image(RGB[1:], "rgb8")])


def test_a_scan_follows_rep_117_and_its_mounting(ros):
    scan = ros.scan([1, 0, 0.01, np.nan, np.inf, -np.inf, 11, 2])
    laser = laser_of(scan, LaserMount(x=0.1, yaw=90, upside_down=True, mast=((130, 140),)))
    np.testing.assert_array_equal(laser.ranges, [1, np.nan, np.nan, np.nan, np.inf, -np.inf, np.inf, np.nan])
    assert np.degrees(laser.bearings[:3]) == pytest.approx([90, 45, 0], abs=1e-4) and laser.origin == (0.1, 0)


def test_odometry_has_x_ahead_and_y_to_the_left(ros):
    moved = pose_of(ros.odometry(1 + 1j, np.pi / 2)).motion_to(pose_of(ros.odometry(0.5 + 3j, -3.0)))
    assert moved == pytest.approx((2, 0.5, 2 * np.pi - 3 - np.pi / 2))
    assert pose_of(ros.odometry(0j, 0)) == Pose()
