import pytest

from factoriax.tools.editor.document import Document
from factoriax.tools.editor.editor import Editor
from factoriax.tools.play import window


@pytest.fixture
def unseen(monkeypatch):
    """Lets a window open on SDL's dummy display."""
    pytest.importorskip("pygame")
    monkeypatch.setattr(window, "_UNSEEN_DRIVERS", ())


@pytest.fixture
def edit(unseen, tmp_path):
    """Opens a file of the test's folder in the editor, after writing any text to it."""
    from tests.editor.user import User

    def opened(text=None, name="level.yaml", size=None):
        if text is not None:
            (tmp_path / name).write_bytes(text.encode())
        return User(Editor(Document(tmp_path / name, size)))

    with window.display():
        yield opened
