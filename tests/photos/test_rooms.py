import numpy as np

from tsgm.houses.crowds import generate_crowded_room
from tsgm.photos import rooms
from tsgm.photos.annotations import read_album
from tsgm.photos.precision import subsets
from tsgm.photos.rooms import write_rooms


def test_the_rooms_are_crowded_and_always_the_same(tmp_path):
    first, second = (write_rooms("validation", 3, 6, tmp_path / name) for name in "ab")
    album = read_album(first)
    assert first.read_bytes() == second.read_bytes()
    assert len(album.photos) == 18 and len({photo.scene for photo in album.photos}) == 3
    assert subsets(album)["crowd3"].mean() > 0.7


def test_each_box_holds_its_objects_pixels(tmp_path, monkeypatch):
    renders, render = [], rooms.render
    monkeypatch.setattr(rooms, "render", lambda *given: renders.append(render(*given)) or renders[-1])
    room = generate_crowded_room(0)
    photos, slack = list(rooms._photograph(room, 0, 5)), []
    for (_, objects), instances in zip(photos, renders[0][2][:, -rooms.ROWS :], strict=True):
        shown = [one.id for one in room.objects if one.category in rooms.ANNOTATED and one.id in instances]
        for instance, annotation in zip(shown, objects, strict=True):
            pixels, (x, y, width, height) = np.argwhere(instances == instance) + 0.5, annotation["bbox"]
            slack.append([*(pixels.min(0) - (y, x)), *((y + height, x + width) - pixels.max(0))])
    assert np.min(slack) > -0.2 and np.median(slack) < 1.5
