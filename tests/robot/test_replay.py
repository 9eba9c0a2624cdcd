import json
import sys
from importlib.util import find_spec

import cv2
import numpy as np
import pytest
from PIL import Image
from rosbags import rosbag1, rosbag2

from tsgm import Memory, TsgmError
from tsgm.core.config import load_config
from tsgm.core.poses import to_plane
from tsgm.robot.config import RobotConfig
from tsgm.robot.loops import LoopScores, score_loops
from tsgm.robot.recordings import open_recording
from tsgm.tasks.expert import expert_action
from tsgm.tasks.protocol import Protocol
from tsgm.tasks.sampling import sample_episode
from tsgm.tasks.walk import Walk


@pytest.fixture(scope="module")
def walked(house, sphere):
    """The expert's walk to a goal: the colours, ranges, position and yaw of each frame, in an odd size."""
    rng, frames = np.random.default_rng(1), []
    walk = Walk(house, sample_episode(house, rng, 4, 5), Protocol(), rng)
    while not walk.done:
        frames.append((*sphere(house, walk.position, walk.yaw, 333), complex(to_plane(walk.position)), walk.yaw))
        walk.step(expert_action(walk))
    return frames


@pytest.fixture
def replay(tsgm, tmp_path, walked):
    Image.fromarray(np.roll(walked[-1][0], 100, 1)).save(tmp_path / "goal.jpg", quality=95)

    def run(path, *more, goal=tmp_path / "goal.jpg", out=tmp_path / "out"):
        tsgm("deploy", "--replay", path, "--out", out, *(["--goal", goal] if goal else []), *more)
        return [json.loads(line) for line in (out / "actions.jsonl").read_text().splitlines()]

    return run


def write_frames(folder, pictures):
    folder.mkdir()
    for number, rgb in enumerate(pictures):
        Image.fromarray(rgb).save(folder / f"{number}.png")
    return folder


def write_bag(path, ros, messages, **options):
    """`messages` are (topic, message), in the order of recording."""
    writer = rosbag1.Writer(path) if ros.is_ros1 else rosbag2.Writer(path, version=9, **options)
    serialise, connections = ros.store.serialize_ros1 if ros.is_ros1 else ros.store.serialize_cdr, {}
    with writer:
        for number, (topic, message) in enumerate(messages):
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, message.__msgtype__, typestore=ros.store)
            writer.write(connections[topic], number + 1, serialise(message, message.__msgtype__))
    return path


def assert_follows(records, walked, metres):
    travelled = (walked[-1][2] - walked[0][2]) * np.exp(-1j * walked[0][3])
    assert len(records) == len(walked) and abs(complex(*records[-1]["pose"][:2]) - travelled) < metres
    assert records[0]["action"] != 0 and 0 in [record["action"] for record in records[-3:]]


def test_a_folder_with_some_depth_and_a_damaged_frame(replay, walked, tmp_path):
    folder = write_frames(tmp_path / "frames", [frame[0] for frame in walked])
    (folder / "depth").mkdir()
    for number, (_, ranges, *_) in enumerate(walked):
        if number % 2:
            np.save(folder / "depth" / f"{number:04}.npy", ranges)
        elif number != 4:
            Image.fromarray(np.nan_to_num(1000 * ranges).astype(np.uint16)).save(folder / f"{number}_depth.png")
    (folder / "6.png").write_bytes((folder / "6.png").read_bytes()[:3000])
    (folder / "._3.png").write_bytes(b"what macOS leaves")
    records = replay(folder)
    assert [record["source"] for record in records] == [str(folder / f"{n}.png") for n in range(len(walked))]
    assert [record.get("has_depth") for record in records[3:8]] == [True, False, True, None, True]
    assert records[6]["action"] is None and "6.png" in records[6]["error"]
    assert_follows(records, walked, 0.5)
    assert Memory.load(tmp_path / "out" / "memory.safetensors").num_places == records[-1]["places"] > 1
    assert "would have stopped at frame" in (tmp_path / "out" / "report.html").read_text()


def test_a_video(replay, walked, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "walk.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 5, (640, 320))
    for rgb, *_ in walked:
        video.write(cv2.resize(rgb[..., ::-1], (640, 320)))
    video.release()
    records = replay(tmp_path / "walk.avi")
    assert_follows(records, walked, 1.5)
    assert records[5]["time"] == pytest.approx(1)


@pytest.mark.parametrize("kind", ["ros1", "sqlite", "mcap"])
def test_a_bag_is_a_tour_that_a_later_run_finds_itself_in(kind, ros, ros1, replay, walked, tmp_path):
    ros, messages = ros1 if kind == "ros1" else ros, []
    for time, (rgb, ranges, point, yaw) in enumerate(walked, 1):
        messages += [("/r2/odom", ros.odometry(point, yaw, time)), ("/theta/image", ros.image(rgb, "rgb8", time))]
        messages += [("/theta/depth", ros.image(ranges, "32FC1", time))]
    options = {"storage_plugin": rosbag2.StoragePlugin.MCAP} if kind == "mcap" else {}
    bag = write_bag(tmp_path / ("walk.bag" if kind == "ros1" else "walk"), ros, messages, **options)
    if kind == "ros1":
        assert_follows(replay(bag), walked, 0.15)
        return
    replay(next(bag.glob("*.mcap"), bag), goal=None, out=tmp_path / "tour")
    later = write_frames(tmp_path / "later", [frame[0] for frame in walked[5:12]])
    last = replay(later, "--map", tmp_path / "tour" / "memory.safetensors")[-1]
    truth = (walked[11][2] - walked[0][2]) * np.exp(-1j * walked[0][3])
    assert last["following_map"] and abs(complex(*last["pose"][:2]) - truth) < 0.7


def test_a_bags_ring_is_joined_and_depth_of_another_time_is_left_out(ros, tmp_path):
    def image(value, time):
        return ros.image(np.full((4, 4, 3), value, np.uint8), "rgb8", time)

    messages = [("/b", image(2, 1)), ("/a", image(1, 1)), ("/depth", ros.image(np.ones((2, 4), "f4"), "32FC1", 1))]
    bag = write_bag(tmp_path / "ring", ros, [*messages, ("/a", image(3, 2)), ("/b", image(4, 2))])
    with pytest.raises(TsgmError, match=r"set topics.camera.*/a, /b"):
        open_recording(bag, RobotConfig())
    robot = load_config(RobotConfig(), None, ["topics.camera=[a,b]", "camera.yaws=[0,180]", "camera.hfov=170"])
    first, second = (frame.read() for frame in open_recording(bag, robot).frames)
    assert [first[0][0, ::4, 0].tolist(), second[0][0, ::4, 0].tolist()] == [[1, 2], [3, 4]]
    assert first[1].shape == (2, 4) and second[1] is None


def test_standing_still_under_noise_and_flicker_adds_no_places(replay, walked, tmp_path):
    rng, rgb = np.random.default_rng(0), walked[3][0]
    noisy = [rgb * rng.uniform(0.7, 1.3) + rng.normal(0, 10, rgb.shape) for _ in range(25)]
    records = replay(write_frames(tmp_path / "frames", [one.clip(0, 255).astype(np.uint8) for one in noisy]))
    assert records[-1]["places"] == 1


def test_mistakes_are_explained_and_write_nothing(replay, walked, tmp_path):
    good, narrow = (write_frames(tmp_path / name, [walked[0][0][:, :end]]) for name, end in (("a", None), ("b", 220)))
    np.save(write_frames(tmp_path / "mixed", [walked[0][0]]) / "0.npy", np.ones((480, 640)))
    for name in ("empty", "broken"):
        (tmp_path / name).mkdir()
    for name in ("broken/1.jpg", "torn.mp4", "torn.bag", "torn.mcap", "raw.insp"):
        (tmp_path / name).write_bytes(b"#ROSBAG V2.0\n" + bytes(99))
    for path, goal, reason in [
        (narrow, good / "0.png", "0.png is 220x166.*narrow camera"),
        (good, narrow / "0.png", "the goal photo.*narrow.*goal.vfov"),
        (good, tmp_path / "lost.jpg", "neither a file nor an object"),
        (good, "~" + "x" * 300, "neither a file nor an object"),
        (tmp_path / "mixed", None, "cannot line up"),
        (good, tmp_path / "raw.insp", "stitch"),
        (tmp_path / "lost", None, "there is no recording"),
        (tmp_path / "empty", None, "no frames"),
        (tmp_path / "broken", None, "no frame of"),
        (tmp_path / "torn.mp4", None, "as a video"),
        (tmp_path / "torn.bag", None, "as a ROS bag"),
        (tmp_path / "torn.mcap", None, "as a ROS bag"),
    ]:
        with pytest.raises(SystemExit, match=reason):
            replay(path, goal=goal)
    with pytest.raises(SystemExit, match="no option --gaol"):
        replay(good, "--gaol", "chair")
    assert not (tmp_path / "out").exists()


@pytest.mark.skipif(bool(find_spec("rclpy")), reason="rclpy is installed")
def test_without_ros_it_says_what_is_missing(tsgm):
    with pytest.raises(SystemExit, match=r"cannot import rclpy.*--replay"):
        tsgm("deploy", "--config", "jackal", "--ros-args", "-r", "__ns:=/robot")
    assert "rclpy" not in sys.modules


def test_an_object_goal(replay, walked, tmp_path):
    records = replay(write_frames(tmp_path / "frames", [frame[0] for frame in walked[:4]]), goal="Toilet")
    assert all(record["action"] in (1, 2, 3) for record in records)


def test_real_photographs(replay, shared):
    photos = shared / "data" / "photos"
    goal = photos / "panoramas" / "lythwood_room.jpg"
    assert [record["source"] for record in replay(goal.parent, goal=goal) if record["action"] == 0] == [str(goal)]
    for narrow in ("corridor", "aruco_marker.bag"):
        with pytest.raises(SystemExit, match="narrow camera"):
            replay(photos / narrow, goal=goal)


def test_loop_scores_on_a_worked_case():
    embeddings, same = np.eye(16), np.zeros((16, 16), bool)
    same[[13, 14, 15], [0, 1, 2]] = True
    for frame, like, cosine in [(13, 0, 0.9), (14, 3, 0.8), (15, 2, 0.7)]:  # Right, wrong and right.
        embeddings[frame, [like, frame]] = cosine, np.sqrt(1 - cosine**2)
    assert vars(score_loops(embeddings, same)) == pytest.approx(vars(LoopScores(3, 2 / 3, 1 / 3, (1 + 2 / 3) / 3)))


def test_the_corridors_loops_are_scored(tsgm, shared):
    photos = shared / "data" / "photos"
    printed = tsgm("loops", "--frames", photos / "corridor", "--truth", photos / "corridor_loops.bmp").out
    assert "place encoder: of 44 revisits" in printed
