"""Run the agent over a recording. Its answers move nothing: they say what it would have done at each frame."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tsgm.core.actions import Action
from tsgm.core.errors import TsgmError, require
from tsgm.core.files import write_text
from tsgm.core.progress import console, progress_bar
from tsgm.robot.config import Job
from tsgm.robot.folder import ACTIONS_FILE, REPORT_FILE
from tsgm.robot.pictures import DamagedError
from tsgm.robot.recordings import open_recording


def replay(path: Path, job: Job) -> list[dict[str, Any]]:
    """Writes actions.jsonl, the memory and a report to `job.out`, and returns the record of each frame."""
    assert job.out
    recording = open_recording(path, job.robot)

    from tsgm.reports.recording import write_recording_report  # Slow, so only once the input is known to be good.
    from tsgm.robot.session import Session

    session = Session(job)
    records: list[dict[str, Any]] = []
    firsts: dict[int | None, tuple[int, np.ndarray]] = {}
    thought = None
    with progress_bar("Replaying", recording.length) as advance:
        for number, frame in enumerate(recording.frames):
            label = {"frame": number, "source": frame.name}
            try:
                thought = session.step(frame)
            except TsgmError as error:
                if not (thought or isinstance(error, DamagedError)):
                    raise  # What is wrong with the first frame is wrong with the camera.
                console.print(f"Skipped frame {number}: {error}")
                records.append(label | {"action": None, "error": str(error)})
            else:
                records.append(label | thought.record)
                firsts.setdefault(thought.record["place"], (number, thought.view))
            advance()
    require(thought, f"no frame of {path} could be read: copy the recording again")
    assert thought
    write_text(job.out / ACTIONS_FILE, "".join(json.dumps(record) + "\n" for record in records))
    session.save()
    write_recording_report(
        job.out / REPORT_FILE, str(path), job.goal, session.goal_view, records, firsts, thought.sketch
    )
    return records


def summary(records: list[dict[str, Any]], job: Job) -> str:
    assert job.out
    read = [record for record in records if "error" not in record]
    lines = [f"Read {len(read)} of {len(records)} frames: {read[-1]['places']} places, {read[-1]['objects']} objects."]
    if job.goal:
        stop = next((f"at frame {one['frame']}" for one in read if one["action"] == Action.STOP), "at none of them")
        lines.append(f"The agent would have stopped {stop}.")
    return "\n".join([*lines, f"Wrote {job.out / REPORT_FILE}"])
