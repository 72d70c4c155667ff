"""The notebook, as a newcomer meets it: from a wheel, in an empty folder."""

import base64
import io
import json
import os
import re

import pytest
from PIL import Image

from tests.test_examples import installed  # noqa: F401 - a fixture
from tests.test_packaging import ROOT

TOUR = ROOT / "examples" / "tour.ipynb"


def test_it_is_stored_without_outputs():
    cells = [cell for cell in json.loads(TOUR.read_bytes())["cells"] if cell["cell_type"] == "code"]
    assert cells and not any(cell["outputs"] or cell["execution_count"] for cell in cells)


def execute(site, folder):
    """Each code cell's outputs, by its id. A last cell, `where`, says which code was imported."""
    nbclient = pytest.importorskip("nbclient")
    import nbformat
    from jupyter_client import AsyncKernelManager
    from jupyter_client.kernelspec import KernelSpecManager

    notebook = nbformat.read(TOUR, as_version=4)
    where = "import factoriax.agents; print(factoriax.agents.__file__)"
    notebook.cells.append(nbformat.v4.new_code_cell(where, id="where"))
    # With no folders to search, the kernel is this Python, whichever ones the user has installed.
    specs = KernelSpecManager(kernel_dirs=[])
    kernel = AsyncKernelManager(kernel_spec_manager=specs, ip="127.0.0.1")
    env = os.environ | {"PYTHONPATH": str(site), "IPYTHONDIR": str(folder / ".ipython")}
    env.pop("MPLBACKEND", None)
    nbclient.NotebookClient(notebook, km=kernel).execute(cwd=folder, env=env, cleanup_kc=True)
    return {cell.id: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}


def printed(outputs):
    return "".join(output.text for output in outputs if output.get("name") == "stdout")


def pictures(outputs, kind):
    shown = (output.get("data", {}).get(f"image/{kind}") for output in outputs)
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in shown if data]


@pytest.mark.slow
@pytest.mark.guard
def test_both_agents_learn_and_the_replay_reaches_the_goal(installed, tmp_path):  # noqa: F811
    outputs = execute(installed, tmp_path)
    assert printed(outputs["where"]).startswith(str(installed))
    for cell in ("train", "network"):
        assert int(re.search(r"Success with .*: (\d+)%", printed(outputs[cell]))[1]) >= 90
    assert len(pictures(outputs["make"], "png")) == len(pictures(outputs["curves"], "png")) == 1

    (replay,) = pictures(outputs["replay"], "gif")
    assert replay.n_frames > 64  # a step for each ore, at least
    assert re.search(r"'pallet_filled': \d+", printed(outputs["replay"]))
    (video,) = tmp_path.glob("results/runs/*/tour.gif")
    assert "__main__.MyNetwork" in video.with_name("config.yaml").read_text("utf-8")
