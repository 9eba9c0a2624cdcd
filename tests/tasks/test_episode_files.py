import gzip
import hashlib
import json
import math
from dataclasses import replace

import numpy as np
import pytest

from tsgm.core.errors import TsgmError
from tsgm.tasks.episode_files import episodes_hash, read_episodes, write_episodes
from tsgm.tasks.episodes import Episode, Target, difficulty_of, summarise

RECORD = {
    "episode_id": 7,
    "scene_id": "gibson/Café.glb",
    "start_position": [1, 0, -2.5],
    "start_rotation": [0, 3, 0, 3],
    "goals": [{"position": [4, 0, 1], "radius": None}],
    "info": {"geodesic_distance": 4.5},
    "unknown": True,
}
EPISODE = Episode("7", "gibson/Café.glb", (1, 0, -2.5), math.pi / 2, (4, 0, 1), None, "medium", 4.5)


def save(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = document if isinstance(document, bytes) else json.dumps(document).encode()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def numbered(number):
    return {"episodes": [RECORD | {"episode_id": number}]}


def ids(path):
    return [episode.id for episode in read_episodes(path)]


@pytest.mark.parametrize("name", ["val.json", "val.json.gz"])
@pytest.mark.parametrize("document", [[RECORD], {"episodes": [RECORD], "version": 2}])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_spelling_reads_the_same(tmp_path, name, document, encoding):
    text = json.dumps(document, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    assert read_episodes(save(tmp_path / name, text.encode(encoding))) == [EPISODE]


def test_a_split_reads_the_same_from_its_index_its_folder_and_its_parent(tmp_path):
    index = save(tmp_path / "val/val.json.gz", numbered(0))
    save(tmp_path / "val/content/b.json.gz", numbered(2))
    part = save(tmp_path / "val/content/a.json", numbered(1))
    save(tmp_path / "val/content/._a.json", b"what macOS leaves in archives")
    assert ids(index) == ids(index.parent) == ids(tmp_path) == ["0", "1", "2"]
    assert ids(part) == ["1"]


def test_an_index_may_name_its_content_folder(tmp_path):
    save(tmp_path / "parts/a.json.gz", numbered(1))
    index = {"episodes": [], "content_scenes_path": "{data_path}/parts/{scene}.json.gz"}
    assert ids(save(tmp_path / "val.json.gz", index)) == ["1"]


def test_other_json_in_a_folder_is_skipped_aloud(tmp_path, capsys):
    save(tmp_path / "episodes.json", numbered(1))
    save(tmp_path / "home.objects.json", {"objects": []})
    assert ids(tmp_path) == ["1"]
    assert "home.objects.json" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["train/a.json", "val/a.json"], r"several sets \(train, val\)"),
        (["a.json", "a.json.gz"], "count twice"),
        (["a.txt"], "holds no .json"),
    ],
)
def test_an_ambiguous_or_empty_folder_is_refused(tmp_path, names, message):
    for name in names:
        save(tmp_path / name, numbered(0))
    with pytest.raises(TsgmError, match=message):
        read_episodes(tmp_path)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.json.gz", gzip.compress(json.dumps([RECORD]).encode())[:-20], "cut short"),
        ("a.json", json.dumps([RECORD]).encode()[:-20], "cut short"),
        ("a.json", b"", "cut short"),
        ("a.json.gz", b"[]", "drop .gz"),
        ("a.json.gz", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "git lfs pull"),
        ("a.json", b'{"episodes": []}', "content folder"),
        ("a.json", b'{"objects": []}', "not an episode file"),
        ("a.json", b"[3]", "must be an object"),
        pytest.param("a.json", b"[" * 200_000, "not JSON", id="nested"),
    ],
)
def test_a_broken_file_is_named_with_its_cause(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(TsgmError, match=f"{name}.*{message}"):
        read_episodes(tmp_path / name)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start_position": [0, math.nan, 0]}, "start_position is .*nan"),
        ({"start_position": None}, "start_position is missing"),
        ({"start_rotation": [0, 0, 0, 0]}, "start_rotation"),
        ({"start_rotation": [0.8, 0, 0.6, 0]}, "turn about the vertical"),
        ({"goals": []}, "goals must be"),
        ({"goals": [{"position": [1, 2]}]}, r"goals\[0\].position"),
        ({"scene_id": ""}, "scene_id"),
        ({"info": {"geodesic_distance": "far"}}, "geodesic_distance"),
    ],
)
def test_a_broken_episode_is_named_and_never_dropped(tmp_path, change, message):
    with pytest.raises(TsgmError, match=rf"a.json, episodes\[1\]: .*{message}"):
        read_episodes(save(tmp_path / "a.json", [RECORD, RECORD | change]))


def test_nrns_goal_rotations_and_distances_are_read(tmp_path):
    record = RECORD | {"goals": [{"position": [4, 0, 1], "rotation": [0, -1, 0, 1]}], "length_shortest": 7, "info": {}}
    (episode,) = read_episodes(save(tmp_path / "a.json", [record]))
    assert (episode.goal_yaw, episode.difficulty) == (pytest.approx(-math.pi / 2), "hard")


def test_object_goals_come_from_their_category(tmp_path):
    beds = [{"position": [x, 0, 0], "object_category": "bed"} for x in (1, 2)]
    document = {"episodes": [RECORD | {"goals": [], "object_category": "bed"}], "goals_by_category": {}}
    with pytest.raises(TsgmError, match=r"no entry 'Café\.glb_bed'"):
        read_episodes(save(tmp_path / "a.json", document))
    (episode,) = read_episodes(save(tmp_path / "a.json", document | {"goals_by_category": {"Café.glb_bed": beds}}))
    assert (episode.goal_position, episode.other_goals, episode.categories) == ((1, 0, 0), ((2, 0, 0),), ("bed",))


def test_written_episodes_have_only_habitats_keys_and_floats(tmp_path):
    episode = replace(EPISODE, goal_yaw=-2.0, other_goals=((0, 0, 0),))
    write_episodes([episode], path := tmp_path / "new/val.json.gz")
    (record,) = json.loads(gzip.decompress(path.read_bytes()))["episodes"]
    assert set(record) == {"episode_id", "scene_id", "start_position", "start_rotation", "goals", "info"}
    assert set(record["goals"][0]) == {"position", "radius"}
    assert {type(number) for number in record["start_position"] + record["goals"][0]["position"]} == {float}
    (read,) = read_episodes(path)
    assert (read.start_yaw, read.goal_yaw) == pytest.approx((math.pi / 2, -2.0))
    assert replace(read, start_yaw=episode.start_yaw, goal_yaw=-2.0) == episode
    assert read.seed == episode.seed


def random_episodes(rng, kind, count):
    def point():
        return tuple((rng.normal(size=3) * 10.0 ** rng.integers(-9, 4)).tolist())

    def text():
        return "".join(rng.choice(list('aZ7 _."\\é家😀\n'), rng.integers(1, 6)))

    def yaw():
        return float(rng.choice([0, math.pi, -math.pi, 7, rng.uniform(-4, 4)]))

    def instances():
        views = (np.array([point() for _ in range(rng.integers(1, 3))]) for _ in range(rng.integers(1, 3)))
        return tuple(Target(number, point(), one, rng.random(len(one)).round(5)) for number, one in enumerate(views))

    scenes, names = [f"set/{number}{text()}.glb" for number in range(2)], ["bed", "chair", "gym équipment"]
    targets = {(scene, name): instances() for scene in scenes for name in names}
    for _ in range(count):
        scene, goals = scenes[rng.integers(2)], int(rng.integers(1, 4))
        legs = tuple(rng.uniform(0, 12, goals).tolist())
        fields = (
            {"geodesic_distance": sum(legs), "leg_distances": legs if goals > 1 else ()} if rng.random() < 0.8 else {}
        )
        fields |= {"difficulty": str(rng.choice(["easy", "hard", "unknown"]))}
        if kind == "photos":
            goal, *others = (point() for _ in range(goals))
            fields |= {"goal_yaw": yaw() if rng.random() < 0.5 else None, "details": {text(): [text(), yaw()]}}
        else:
            categories = tuple(rng.choice(names, goals).tolist())
            first, *later = (targets[scene, name] for name in categories)
            goal, *others = (one.position for one in first)
            fields |= {"categories": categories, "targets": first, "later_targets": tuple(later)}
        yield Episode(text(), scene, point(), yaw(), goal, other_goals=tuple(others), **fields)


@pytest.mark.parametrize("name", ["set.json", "set.json.gz"])
@pytest.mark.parametrize("kind", ["photos", "objects"])
def test_random_episodes_come_back_as_they_were_written(tmp_path, kind, name):
    def views(episode):
        goals = (episode.targets, *episode.later_targets)
        return [[(one.id, one.position, one.view_points.tolist(), one.shares.tolist()) for one in own] for own in goals]

    episodes = list(random_episodes(np.random.default_rng(len(name)), kind, 200))
    write_episodes(episodes, tmp_path / name)
    for before, after in zip(episodes, read_episodes(tmp_path / name), strict=True):
        assert replace(after, start_yaw=before.start_yaw, goal_yaw=before.goal_yaw) == before
        assert (after.seed, views(after), after.goal_yaw is None) == (
            before.seed,
            views(before),
            before.goal_yaw is None,
        )
        turns = after.start_yaw - before.start_yaw, (after.goal_yaw or 0) - (before.goal_yaw or 0)
        assert [math.remainder(turn, math.tau) for turn in turns] == pytest.approx([0, 0], abs=1e-12)


@pytest.mark.parametrize("kind", ["photos", "objects"])
def test_a_damaged_set_is_refused_or_safe_to_use(fuzz, tmp_path, kind):
    write_episodes(list(random_episodes(fuzz.rng, kind, 3)), path := tmp_path / "set.json.gz")
    intact = path.read_bytes()
    document = json.loads(gzip.decompress(intact))

    def spoil():
        return fuzz.choose([fuzz.bytes(intact), *[gzip.compress(json.dumps(fuzz.document(document)).encode())] * 4])

    def use(episodes):
        assert summarise(episodes)["episodes"] == len(episodes) and all(episode.seed for episode in episodes)

    fuzz.run(path, 200, spoil, read_episodes, use)


def test_difficulty_follows_distance():
    names = [difficulty_of(distance) for distance in (None, 1.4, 1.5, 3.1, 5.1, 10, 10.1)]
    assert names == ["unknown", "trivial", "easy", "medium", "hard", "hard", "extra"]


@pytest.mark.parametrize(
    ("name", "episodes", "scenes"),
    [
        ("imagenav_gibson/val", 4901, 14),
        ("memonav_2goal", 100, 2),
        ("multion_3on/val/val.json.gz", 25, 11),
        ("objectnav_hm3d_v1/val_mini/val_mini.json.gz", 30, 2),
        ("objectnav_mp3d", 30, 1),
        ("pointnav_gibson_v2/val_mini", 213, 3),
    ],
)
def test_published_sets_load_whole(shared, name, episodes, scenes):
    summary = summarise(read_episodes(shared / "data/episodes" / name))
    assert (summary["episodes"], summary["scenes"]) == (episodes, scenes)


VGM_RECORD = {"goal_position": [4, 0, 1], "start_poses": {"0": [[1, 0, -2.5], 1.5 * math.pi], "1": [[0, 0, 0], 0]}}


def test_a_vgm_folder_takes_scene_and_difficulty_from_its_file_names(tmp_path):
    for name in ("Pablo_easy", "Pablo_hard", "two_rooms_medium"):
        save(tmp_path / f"VGM/gibson/{name}.json", [VGM_RECORD] * 2)
    episodes = read_episodes(tmp_path)
    assert episodes[1] == Episode("easy_1", "Pablo.glb", (1, 0, -2.5), -math.pi / 2, (4, 0, 1), None, "easy")
    named = [(episode.scene, episode.difficulty) for episode in episodes[::2]]
    assert named == [("Pablo.glb", "easy"), ("Pablo.glb", "hard"), ("two_rooms.glb", "medium")]
    assert len({episode.seed for episode in episodes}) == 6


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("Pablo.json", {}, "named like Pablo_easy.json"),
        ("Pablo_easy.json", {"start_poses": {"0": [[0, 0, 0], math.nan]}}, "finite yaw"),
        ("Pablo_easy.json", {"start_poses": {"0": [[0, math.nan, 0], 0]}}, "position in start_poses"),
        ("Pablo_easy.json", {"start_poses": []}, "start_poses must be"),
        ("Pablo_easy.json", {"goal_position": None}, "goal_position is missing"),
    ],
)
def test_a_broken_vgm_episode_is_named(tmp_path, name, change, message):
    with pytest.raises(TsgmError, match=rf"{name}, episodes\[0\]: .*{message}"):
        read_episodes(save(tmp_path / name, [VGM_RECORD | change]))


@pytest.mark.parametrize("layout", ["{}/test_{}.json.gz", "{}_{}.json.gz"], ids=["TSGM's", "NRNS's"])
def test_an_nrns_set_is_graded_by_its_file_names_and_kept_apart_from_the_other(tmp_path, layout):
    for kind in ("straight", "curved"):
        for difficulty in ("easy", "medium", "hard"):
            record = RECORD | {"episode_id": kind, "length_shortest": 3.01, "info": None}
            save(tmp_path / layout.format(kind, difficulty), {"episodes": [record]})
    found = [(episode.id, episode.difficulty) for episode in read_episodes(tmp_path / "curved")]
    assert found == [("curved", "easy"), ("curved", "hard"), ("curved", "medium")]
    with pytest.raises(TsgmError, match=r"(both of NRNS's|several) sets"):
        read_episodes(tmp_path)


def test_the_hash_covers_what_is_read_and_nothing_else(tmp_path):
    index, part = save(tmp_path / "val.json.gz", numbered(0)), save(tmp_path / "content/a.json", numbered(1))
    save(tmp_path / "home.objects.json", {"objects": []})
    expected = hashlib.sha256(index.read_bytes() + part.read_bytes()).hexdigest()
    assert episodes_hash(index) == episodes_hash(tmp_path) == expected


@pytest.mark.parametrize("spelling", ["EASY", " easy ", "\uff45asy"])
def test_a_difficulty_is_one_label_however_it_is_typed(tmp_path, spelling):
    write_episodes([Episode("0", "a.glb", (0, 0, 0), 0, (2, 0, 0), difficulty=spelling)], tmp_path / "set.json")
    assert read_episodes(tmp_path / "set.json")[0].difficulty == "easy"
