import json
import os
import pty
import termios
import threading

import numpy as np
import pytest
from rich.console import Console

from tsgm import Agent, Memory
from tsgm.evaluation.play import Game
from tsgm.reports.terminal import half_blocks


def test_half_blocks_put_the_upper_pixel_in_front():
    console = Console(force_terminal=True, color_system="truecolor", no_color=False)
    with console.capture() as drawn:
        console.print(half_blocks(np.array([[[248, 0, 0]] * 2, [[0, 0, 248]] * 2], np.uint8)))
    assert drawn.get() == "\x1b[38;2;248;0;0;48;2;0;0;248m▀▀\x1b[0m\n"


def test_the_agent_can_be_left_to_drive_and_the_screen_fits_any_terminal(house):
    game = Game(house, Agent.load(), 0, None, None)
    for _ in range(150):
        game.press(" ")
    assert game.walk.distance < 1 and game.agent.memory.num_places > 1 and "says stop" in game.status
    for columns, lines in [(80, 24), (201, 61), (20, 8)]:
        console = Console(width=columns)
        assert len(console.render_lines(game.screen(columns, lines))) == lines


def test_keys_from_a_terminal_drive_and_the_walk_can_be_replayed(tsgm, house, monkeypatch, tmp_path):
    keyboard, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)

    def type_once_it_listens():
        while termios.tcgetattr(terminal) == before:
            threading.Event().wait(0.02)
        os.write(keyboard, b"wW\x1b[A\x1b[D\x1bOCx\x1b[3~gaq" + b"w")

    threading.Thread(target=type_once_it_listens, daemon=True).start()
    with os.fdopen(terminal) as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        printed = tsgm("play", "--scene", house.path, "--out", tmp_path).out
        assert termios.tcgetattr(terminal) == before
    assert "6 steps" in printed and "goal 0.0 m away" in printed
    assert Memory.load(tmp_path / "memory.safetensors").num_places >= 1
    with pytest.raises(SystemExit, match="give a new --out"):
        tsgm("play", "--scene", house.path, "--out", tmp_path)

    tsgm("deploy", "--replay", tmp_path, "--goal", tmp_path / "goal.png", "--out", tmp_path / "again")
    records = [json.loads(line) for line in (tmp_path / "again" / "actions.jsonl").read_text().splitlines()]
    assert len(records) == 7 and records[-1]["has_depth"] and records[-1]["action"] == 0
