"""Read and write Habitat's episode files."""

import gzip
import hashlib
import json
import re
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tsgm.core.errors import TsgmError, require
from tsgm.core.files import atomic
from tsgm.core.limits import JSON_BYTES, check_file
from tsgm.core.progress import console
from tsgm.tasks.episode_records import from_record, from_vgm_record, to_record
from tsgm.tasks.episodes import Episode, Target
from tsgm.tasks.object_records import goal_tables

SUFFIXES = (".json", ".json.gz")
CONTENT = "{data_path}/content/{scene}.json.gz"
"""Where an index file's episodes are, unless its `content_scenes_path` says otherwise."""
GRADED_NAME = re.compile(r"(?P<prefix>.+)_(?P<difficulty>easy|medium|hard|random)\.json(\.gz)?", re.IGNORECASE)
"""VGM's `Pablo_easy.json`, and NRNS's `straight_easy.json.gz`, which TSGM renames to `straight/test_easy.json.gz`."""
NRNS_SETS = ("straight", "curved")
_BLOCK = 1 << 20


def read_episodes(path: Path) -> list[Episode]:
    """Every episode of a file, of an index file and its `content` folder, or of a split's folder, in file order."""
    episodes = []
    for file, document in _documents(path):
        if document is None:
            console.print(f'Skipping {file}, which has no "episodes".')  # a scene's settings, for example
        else:
            episodes += _parse(document, file)
    require(episodes, f"{path} holds no episodes: if it is a split's index, put the split's content folder beside it")
    return episodes


def task_of_episodes(path: Path) -> str | None:
    """Of the first episode there."""
    firsts = (_parse(one | {"episodes": one["episodes"][:1]}, file) for file, one in _documents(path) if one)
    return next((episodes[0].task for episodes in firsts if episodes), None)


def episodes_hash(path: Path) -> str:
    """The SHA-256 of the files that `read_episodes` takes episodes from, end to end: `cat FILES | sha256sum`."""
    digest = hashlib.sha256()
    for file, document in _documents(path):
        if document is not None:
            digest.update(file.read_bytes())
    return digest.hexdigest()


def write_episodes(episodes: Sequence[Episode], path: Path) -> None:
    """Write a file that habitat-lab's PointNav or ObjectNav data set loads, if it is named .json.gz; or plain .json."""
    check_file_name(path)
    tables = goal_tables(episodes) if any(episode.targets for episode in episodes) else {}
    data = json.dumps({"episodes": [to_record(episode) for episode in episodes]} | tables, allow_nan=False).encode()
    JSON_BYTES.check(len(data), path)
    with atomic(path) as partial:
        # With no time stamp, the same episodes give the same bytes.
        partial.write_bytes(gzip.compress(data, 6, mtime=0) if _is_compressed(path) else data)


def check_file_name(path: Path) -> None:
    require(_is_episode_file(path), f"{path} must end in .json.gz, which habitat-lab reads, or in .json")


def _documents(path: Path) -> Iterator[tuple[Path, dict[str, Any] | None]]:
    """Each file with its JSON, or with None if it merely lies in the same folder."""
    content: dict[Path, None] = {}
    for file in _named_files(path):
        document = _load(file)
        if path.is_dir() and isinstance(document, dict) and "episodes" not in document:
            yield file, None
            continue
        yield file, _header(document, file)
        if isinstance(document, dict):
            content |= dict.fromkeys(_content_files(document, file))
    for file in content:
        yield file, _header(_load(file), file)


def _named_files(path: Path) -> list[Path]:
    """NRNS's own download keeps both of its sets in one folder, so FOLDER/straight means FOLDER/straight_*."""
    if path.is_dir():
        files = _files_in(_split_folder(path))
        require(
            not all(_nrns_files(files[0].parent / name) for name in NRNS_SETS),
            f"{files[0].parent} holds both of NRNS's sets: give {files[0].parent}/straight or {files[0].parent}/curved",
        )
        return files
    files = [path] if path.exists() else _nrns_files(path)
    require(files, f"{path} does not exist: give an episode file (.json or .json.gz) or a folder of them")
    return files


def _nrns_files(path: Path) -> list[Path]:
    named = path.name in NRNS_SETS
    return [file for file in _files_in(path.parent) if file.name.startswith(f"{path.name}_")] if named else []


def _is_episode_file(path: Path) -> bool:
    return path.name.lower().endswith(SUFFIXES) and not path.name.startswith(".")


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _files_in(folder: Path) -> list[Path]:
    files = sorted(filter(_is_episode_file, folder.glob("*")))
    for file in filter(_is_compressed, files):
        require(
            file.with_suffix("") not in files,
            f"{folder} holds both {file.name} and {file.stem}, whose episodes would count twice: remove one",
        )
    return files


def _split_folder(folder: Path) -> Path:
    """`folder`, or the only split below it. Reading several at once would mix training and test episodes."""
    if _files_in(folder):
        return folder
    splits = sorted(child for child in folder.iterdir() if child.is_dir() and any(child.rglob("*.json*")))
    require(splits, f"{folder} holds no .json or .json.gz file: give an episode file or a folder of them")
    require(len(splits) == 1, f"{folder} holds several sets ({', '.join(split.name for split in splits)}): give one")
    return _split_folder(splits[0])


def _content_files(index: dict[str, Any], file: Path) -> list[Path]:
    pattern = str(index.get("content_scenes_path") or CONTENT)
    return _files_in(Path(pattern.replace("{data_path}", str(file.parent))).parent)


def _load(file: Path) -> Any:
    check_file(file, JSON_BYTES)
    try:
        return json.loads(_unpacked(file) if _is_compressed(file) else file.read_bytes())
    except TsgmError:
        raise
    except gzip.BadGzipFile as error:
        raise TsgmError(f"cannot unpack {file} ({error}): download it again, or drop .gz if it is plain") from error
    except (EOFError, zlib.error) as error:
        raise TsgmError(f"{file} is cut short or damaged ({error}): download or copy it again") from error
    except (ValueError, RecursionError) as error:
        raise TsgmError(
            f"{file} is cut short or is not JSON ({error}): give a whole .json or .json.gz episode file"
        ) from error


def _unpacked(file: Path) -> bytearray:
    """A block at a time, since a megabyte can unpack to a gigabyte."""
    data = bytearray()
    with gzip.open(file) as stream:
        while block := stream.read(_BLOCK):
            data += block
            JSON_BYTES.check(len(data), file)
    return data


def _header(document: Any, file: Path) -> dict[str, Any]:
    header = document if isinstance(document, dict) else {"episodes": document}
    require(
        isinstance(header.get("episodes"), list),
        f'{file} is not an episode file: it must hold {{"episodes": [...]}} or a list of episodes',
    )
    return header


def _parse(header: dict[str, Any], file: Path) -> list[Episode]:
    episodes = []
    known: dict[int, tuple[Target, ...]] = {}
    for number, record in enumerate(header["episodes"]):
        try:
            episodes.append(_episode(record, number, header, file, known))
        except TsgmError as error:
            raise TsgmError(f"{file}, episodes[{number}]: {error}. Correct or remove that episode") from error
    return episodes


def _episode(record: Any, number: int, header: dict[str, Any], file: Path, known: dict) -> Episode:
    name = GRADED_NAME.fullmatch(file.name)
    difficulty = name["difficulty"].lower() if name else None
    if not (isinstance(record, dict) and "start_poses" in record):
        return from_record(record, number, header.get("goals_by_category"), difficulty, known)
    if not (name and difficulty):
        raise TsgmError("it is in VGM's layout, which names no scene, so the file must be named like Pablo_easy.json")
    return from_vgm_record(record, number, name["prefix"], difficulty)
