import sys

import numpy as np
import pytest
from PIL import Image, ImageSequence

from factoriax.engine import Action
from factoriax.errors import InputError
from factoriax.render import check_video_path, frame, save_video
from tests.episode import ACTIONS, record


def decoded(path):
    with Image.open(path) as gif:
        return [np.asarray(image.convert("RGB"), int) for image in ImageSequence.Iterator(gif)]


def test_each_gif_frame_is_its_step_with_nothing_left_over(tmp_path):
    recording = record()
    save_video(recording, tmp_path / "a.gif")
    frames = decoded(tmp_path / "a.gif")
    assert len(frames) == len(ACTIONS) + 1
    for step, shown in enumerate(frames):
        error = np.abs(shown - frame(recording, step))
        assert error.mean() < 2 and error.max() < 80


def test_a_long_episode_skips_steps_and_keeps_its_last(tmp_path):
    recording = record([Action.RIGHT] * 148 + [Action.DOWN])
    save_video(recording, tmp_path / "a.gif", max_frames=11)
    frames = decoded(tmp_path / "a.gif")
    assert len(frames) == 11
    assert np.abs(frames[-1] - frame(recording, 149)).max() < 80


def test_mp4(tmp_path):
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    recording = record()
    save_video(recording, tmp_path / "a.mp4", fps=5)
    meta, *frames = ffmpeg.read_frames(str(tmp_path / "a.mp4"))
    last = np.frombuffer(frames[-1], np.uint8).reshape(*meta["size"][::-1], 3)
    assert len(frames) == len(ACTIONS) + 2 * 5
    assert np.abs(last.astype(int) - frame(recording, len(ACTIONS))).mean() < 4


@pytest.mark.parametrize(
    ("name", "message"),
    [("a.avi", r"\.gif or \.mp4"), ("no/a.gif", "no folder"), ("a.mp4", r"\[video\]")],
)
def test_a_bad_path_is_refused(tmp_path, monkeypatch, name, message):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    with pytest.raises(InputError, match=message):
        check_video_path(tmp_path / name)
