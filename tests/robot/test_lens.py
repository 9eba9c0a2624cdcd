import numpy as np
import pytest
from PIL import Image

from tsgm import TsgmError
from tsgm.core.poses import quaternion_from_yaw
from tsgm.core.rig import Rig
from tsgm.robot.config import Camera
from tsgm.robot.lens import Lens
from tsgm.robot.pictures import DamagedError, has_open_ends, read_colour, read_photo

RIG = Rig()


def directions(rows, columns, vfov=180):
    """A picture whose colour is the direction in which it is seen: red ahead, green left and blue up."""
    longitude = np.pi - 2 * np.pi * (np.arange(columns) + 0.5) / columns
    latitude = np.radians(vfov) * (0.5 - (np.arange(rows) + 0.5) / rows)[:, None]
    parts = np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude) + 0 * longitude
    return np.round(127.5 + 127.5 * np.stack(parts, 2)).astype(np.uint8)


def seen(camera, picture, rig=RIG):
    return Lens(camera, rig).colour(picture, "it").astype(float)


def gpano(**tags):
    return "".join(f'<rdf:Description GPano:{name}="{value}"/>' for name, value in tags.items()).encode()


@pytest.mark.parametrize("shape", [(128, 256), (167, 333), (501, 1000), (1440, 2880)])
def test_each_pixel_looks_the_way_that_the_rigs_does(shape):
    ahead, left, up = np.moveaxis(seen(Camera(), directions(*shape)) - 127.5, 2, 0)
    assert abs(np.angle((ahead + 1j * left) / np.exp(1j * RIG.column_bearings()))).max() < np.radians(0.8)
    slopes = RIG.row_slopes()[:, None] / RIG.column_stretch()
    assert abs(np.arctan2(up, np.hypot(ahead, left)) - np.arctan(slopes)).max() < np.radians(0.8)


@pytest.mark.parametrize(
    ("mount", "expected"),
    [
        ({"yaw": 90}, [[0, -1, 0], [1, 0, 0]]),  # The robot's ahead is on the camera's right.
        ({"pitch": 30}, [[0.866, 0, -0.5], [0, 1, 0]]),
        ({"roll": 30}, [[1, 0, 0], [0, 0.866, -0.5]]),
        ({"roll": 180, "yaw": 90}, [[0, 1, 0], [1, 0, 0]]),
    ],
)
def test_a_mounting_is_undone(mount, expected):
    ahead_and_left = seen(Camera(**mount), directions(256, 512))[31:33, [115, 52]].mean(0) / 127.5 - 1
    assert ahead_and_left == pytest.approx(np.array(expected), abs=0.02)


def test_a_sphere_and_a_ring_give_what_the_simulator_renders(house, spots, sphere, look):
    truth, ring = look(spots[:1], [0.3]), Rig((45, 135, 225, -45, 0), 100, 200, 260)
    views = house.render(spots[:1], quaternion_from_yaw([0.3 + np.radians(20)]), ring)
    cameras = {
        Camera(yaw=20): sphere(house, spots[0], 0.3 + np.radians(20), 1024),
        Camera(ring.yaws, ring.hfov, yaw=20): (views.rgb[0], (1000 * views.depth[0]).astype(np.uint16)),
    }
    for camera, (rgb, depth) in cameras.items():
        assert abs(seen(camera, rgb) - truth.rgb[0]).mean() < 4
        errors = abs(Lens(camera, RIG).depth(depth) / truth.depth[0].clip(0.01) - 1)
        assert np.percentile(errors, 90) < 0.015


def test_the_rigs_own_pictures_pass_unchanged(look, spots):
    view, lens = look(spots[:1], [0.0]), Lens(Camera(), RIG)
    assert (lens.colour(view.rgb[0], "it") == view.rgb[0]).all()
    assert lens.depth(view.depth[0]) == pytest.approx(view.depth[0])


def test_fine_detail_is_averaged():
    noise = np.random.default_rng(0).integers(0, 256, (1024, 2048, 3), np.uint8)
    assert seen(Camera(), noise).std() < noise.std() / 4


@pytest.mark.parametrize("by", ["bearings", "picture"])
def test_a_mast_leaves_no_trace_in_colour_and_no_depth(by, tmp_path):
    clean, mask = directions(256, 512), np.zeros((256, 512), bool)
    mask[:, :12] = mask[:, -12:] = True
    Image.fromarray(mask[::2, ::2]).save(tmp_path / "mask.png")
    camera = Camera(mast=((170, -170),)) if by == "bearings" else Camera(mask=str(tmp_path / "mask.png"))
    assert abs(seen(camera, np.where(mask[..., None], 255, clean)) - seen(Camera(), clean)).max() < 30
    depth = Lens(camera, RIG).depth(np.where(mask, 0.1, 3.0))
    assert (depth[:, 241] == 0).all() and depth[depth > 0].min() > 2 and (depth > 0).mean() > 0.9


@pytest.mark.parametrize(
    ("camera", "shape", "reason"),
    [
        (Camera(), (480, 640), "640x480.*narrow camera"),
        (Camera(), (1080, 1920), "camera.vfov"),
        (Camera((0,), 90), (480, 640), "covers 90° of the 360°"),
        (Camera((0, 120, 240), 90), (100, 300), "covers 270°"),
        (Camera(vfov=30), (100, 1200), "further up and down"),
    ],
)
def test_narrow_cameras_are_refused_with_the_reason(camera, shape, reason):
    with pytest.raises(TsgmError, match=reason):
        seen(camera, directions(*shape))


def test_a_narrow_camera_serves_a_narrow_rig():
    picture = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    assert (seen(Camera((0,), 79), picture, Rig((0,), 79, 64, 48)) == picture).all()


def test_a_stretched_or_cropped_sphere_needs_only_its_height_in_degrees():
    whole = seen(Camera(), directions(256, 512))
    assert abs(seen(Camera(vfov=180), directions(360, 640)) - whole).max() <= 2
    assert abs(seen(Camera(vfov=90), directions(128, 512, 90)) - whole).max() <= 2


def test_a_narrow_goal_photo_with_the_shape_of_a_sphere_is_refused():
    with pytest.raises(TsgmError, match="edges do not meet"):
        Lens(Camera(), RIG, "goal").colour(directions(256, 512)[96:160, 128:256], "it")


def test_two_fisheyes_are_refused():
    y, x = np.mgrid[-1:1:200j, -1:1:200j]
    with pytest.raises(TsgmError, match=r"fisheye.*stitch"):
        seen(Camera(), directions(200, 400) * np.tile(np.hypot(x, y) < 1, 2)[..., None])


def test_real_spheres_are_told_from_photos_cropped_to_their_shape(shared):
    photos = shared / "data" / "photos"
    spheres = [read_colour(path) for path in (photos / "panoramas").glob("*.jpg")]
    assert not any(has_open_ends(np.roll(one, shift, 1)) for one in spheres for shift in range(0, 1024, 64))
    crops = [read_colour(path)[64:320] for path in (photos / "corridor").glob("*.jpg")]
    assert np.mean([has_open_ends(crop) for crop in crops]) > 0.95


@pytest.mark.parametrize("suffix", ["JPG", "png", "tif", "webp", "bmp"])
def test_photos_are_read_in_each_format_and_turned_upright(suffix, tmp_path):
    picture, exif = directions(64, 128), Image.Exif()
    exif[0x0112] = 3  # Upside down.
    stored = picture if suffix == "bmp" else picture[::-1, ::-1]
    Image.fromarray(stored).save(path := tmp_path / f"goal.{suffix}", exif=exif, quality=95)
    assert abs(read_photo(path, Camera(), "it")[0].astype(int) - picture).mean() < 2


def test_photo_sphere_tags_give_the_crop_and_the_tilt(tmp_path):
    size = {"FullPanoWidthPixels": 512, "FullPanoHeightPixels": 256, "CroppedAreaImageWidthPixels": 512}
    tags = gpano(**size, CroppedAreaImageHeightPixels=160, CroppedAreaTopPixels=64)
    tilt = b"<GPano:PosePitchDegrees>-2.5</GPano:PosePitchDegrees>"
    Image.fromarray(directions(256, 512)[64:224]).save(path := tmp_path / "goal.jpg", xmp=tags + tilt, quality=98)
    rgb, camera = read_photo(path, Camera(), "it")
    assert abs(seen(camera, rgb) - seen(Camera(pitch=-2.5), directions(256, 512))).mean() < 1

    Image.fromarray(directions(100, 200)).save(path, xmp=gpano(**size | {"CroppedAreaImageWidthPixels": 256}))
    with pytest.raises(TsgmError, match="spans 180°"):
        read_photo(path, Camera(), "it")


def test_a_picture_that_is_cut_short_is_not_read_as_grey(tmp_path):
    Image.fromarray(directions(256, 512)).save(path := tmp_path / "goal.jpg")
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(DamagedError, match=r"goal\.jpg"):
        read_colour(path)
