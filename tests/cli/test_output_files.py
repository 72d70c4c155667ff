"""Every command replaces only its own kind of output, and says so before it does any work."""

import io
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from factoriax.analysis import Recording
from factoriax.common.output_files import Kind, drafted, write_outputs
from factoriax.errors import InputError
from factoriax.game.render.faults import FAULTS_PICTURE, draw_faults
from factoriax.render import check_video_path, frame, save_video
from factoriax.tools.cli import main
from factoriax.tools.play.modes import Playing
from factoriax.tools.report import writing
from tests.analysis.made_up_runs import write_run
from tests.cli.test_report_paper import contents
from tests.episode import ACTIONS, ENV, PARAMS, SAMPLE, record, start

ROOT = Path(__file__).parents[2]
NOTE = Kind.starting("a note", b"Note")


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def users_own(name):
    """A sound file of the format that its name says."""
    path, data = Path(name), io.BytesIO()
    if path.suffix in (".pdf", ".svg", ".png"):
        Figure().savefig(data, format=path.suffix[1:])
    elif path.suffix == ".gif":
        Image.new("RGB", (8, 8)).save(data, "GIF")
    elif path.suffix == ".npz":
        np.savez(data, actions=[1], header=[2])
    else:
        data.write(b'{"format_version": 1, "mine": true}')
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data.getvalue())
    return path


def refusal(capsys, *arguments):
    before = contents(Path())
    with pytest.raises(SystemExit, match="2"):
        main(list(map(str, arguments)))
    assert contents(Path()) == before
    return capsys.readouterr().err


REPORTS = [".html", ".pdf", ".csv", "-table.tex", "-curves.csv", "-seeds.csv"]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *(("report absent --out paper.html", f"paper{ending}") for ending in REPORTS),
        ("play absent --record my_level.yaml", "my_level.yaml"),
        ("play absent --record data.npz", "data.npz"),
        ("solve level=mining --out data.npz", "data.npz"),
        ("eval absent --video cat.gif", "cat.gif"),
        ("score absent.yaml --item coal --picture plot.png", "plot.png"),
        ("task factory_smelt 0 --out answer.txt", "answer.txt"),
        ("bench --repeats 0 --out data.json", "data.json"),
    ],
)
def test_a_users_file_is_named_before_anything_else_is_read(command, name, capsys):
    users_own(name)
    assert f"Cannot write {name}: it exists, and is not" in refusal(capsys, *command.split())


@pytest.mark.parametrize("name", ["mine.npz", "mine.gif", "mine.mp4"])
def test_a_function_replaces_its_own_output_and_no_other(name):
    if name.endswith(".mp4"):
        pytest.importorskip("imageio_ffmpeg")
    save = Recording.save if name.endswith(".npz") else save_video
    mine = users_own(name).read_bytes()
    with pytest.raises(InputError, match="it exists, and is not"):
        save(record(), name)
    assert contents(Path()) == {Path(name): mine}
    Path(name).write_bytes(b"")  # as `tempfile` makes one
    save(record(ACTIONS[:1]), name)
    first = Path(name).read_bytes()
    save(record(ACTIONS[:2]), name)
    assert Path(name).read_bytes() not in (first, b"")


def test_stored_outputs_are_known(capsys):
    check_video_path(shutil.copy(ROOT / "results/replays/launch.gif", "."))
    record(ACTIONS[:1]).save(shutil.copy(SAMPLE, "me.npz"))
    assert len(Recording.load("me.npz")) == 1
    shutil.copy(ROOT / "results/bench/cpu.json", ".")
    assert "--repeats must" in refusal(capsys, "bench", "--repeats", 0, "--out", "cpu.json")


def test_a_report_knows_its_pdf_with_no_title_and_spares_a_users_figure(monkeypatch, capsys):
    command = ["report", str(write_run(Path("run"), {0: 1}, rows=0))]
    with monkeypatch.context() as patch:
        patch.setattr(writing, "PDF_METADATA", {})
        main(command)
    main(command)
    assert b"/Title (Factoriax report)" in Path("report.pdf").read_bytes()
    (figure,) = Path("report-figures").iterdir()
    assert f"Cannot write {users_own(figure)}" in refusal(capsys, *command)
    assert f"Cannot write {users_own('report.pdf')}" in refusal(capsys, *command)


def test_a_picture_of_faults_is_told_from_a_frame():
    found = SimpleNamespace(end=start(), faults=[], rate=1.5)
    draw_faults(found, PARAMS, "wire").save("faults.png")
    Image.fromarray(frame(record(), 0)).save("frame.png")
    known = [FAULTS_PICTURE.recognises(Path(name)) for name in ("faults.png", "frame.png")]
    assert known == [True, False]


def test_a_later_episode_passes_over_a_users_file():
    mine = users_own("me-2.npz").read_bytes()
    mode = Playing(ENV, PARAMS, 0, Path("me.npz"))
    for key in ("space", "n", "space"):
        mode.press(key)
    mode.close()
    assert mode.saved == [Path("me.npz"), Path("me-3.npz")]
    assert Path("me-2.npz").read_bytes() == mine


def test_a_task_is_written_again_until_it_holds_an_answer(capsys):
    command = ["task", "factory_smelt", "0", "--out", "task.txt"]
    main(command)
    main(command)
    with Path("task.txt").open("a") as file:
        file.write("belt 3 4 left\n")
    assert "is not this task" in refusal(capsys, *command)


def test_a_stop_leaves_the_earlier_output():
    Path("note").write_text("Note 1")
    with pytest.raises(KeyboardInterrupt), drafted("note", NOTE) as draft:
        draft.write_text("No")
        raise KeyboardInterrupt
    assert [path.read_text() for path in Path().iterdir()] == ["Note 1"]


def test_a_link_and_a_files_mode_stay():
    (real := Path("real")).write_text("Note 1")
    real.chmod(0o640)
    (link := Path("link")).symlink_to(real)
    write_outputs({link: (NOTE, b"Note 2")})
    assert link.is_symlink() and real.read_text() == "Note 2"
    assert real.stat().st_mode & 0o777 == 0o640
