"""The report's files for a paper: SVG figures, curves as CSV, and the LaTeX table."""

import csv
import errno
import json
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from factoriax.tools.cli import main
from factoriax.tools.report.groups import by_level
from factoriax.tools.report.latex import as_latex
from factoriax.tools.report.reading import read_members
from tests.analysis.made_up_runs import write_run

DATA = Path(__file__).parents[1] / "data"
EARLIER_PAGE = "<!doctype html><title>Factoriax report</title>"
NAME = '=a_b & 5% #1 $\\frac{$ ~^<i>|--"é",\n`\''
IN_LATEX = (
    r"=a\_b \& 5\% \#1 \$\textbackslash{}frac\{\$ \textasciitilde{}\textasciicircum{}"
    r"\textless{}i\textgreater{}\textbar{}-{}-{}\texttt{\char34}é\texttt{\char34}, "
    r"\textasciigrave{}\textquotesingle{}"
)


def report(out, *runs):
    main(["report", *map(str, runs), "--out", str(out)])
    return out.parent


def rows(path, **wanted):
    with path.open(encoding="utf-8", newline="") as file:
        return [row for row in csv.DictReader(file) if row.items() >= wanted.items()]


def drawn(path):
    return {text.text for text in ElementTree.parse(path).findall(".//{*}text")}


def body(latex):
    """The table's rows below its header, as cells, without the note under each group."""
    lines = latex.replace(r"\allowbreak{}", "").partition(r"\midrule")[2].splitlines()
    lines = [line for line in lines if line.endswith(r" \\") and r"\scriptsize" not in line]
    return [line.removesuffix(r" \\").split(" & ") for line in lines]


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    out = tmp_path_factory.mktemp("stored") / "report.html"
    return report(out, DATA / "run_v1", DATA / "runs_v2")


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    runs = tmp_path_factory.mktemp("runs")
    odd = {"reward": {"name": NAME}}
    write_run(runs / "=three", {0: 20, 1: 30, 2: None}, odd)
    write_run(runs / "again", {0: 20}, odd)
    write_run(runs / "four", {0: 1, 1: 2, 2: 4, 3: 9})
    write_run(runs / "stopped", {0: 5}, {"reward": {"name": "sparse"}}, finished=False)
    return report(tmp_path_factory.mktemp("made_up") / "report.html", runs)


def test_each_figure_is_an_svg_with_text(stored):
    names = ["learning-curves", "final-results", "achievements", "reward-against-score"]
    names += ["score-curve", "success-curve", "return-curve"]
    names += ["validation-curves", *(f"validation-{name}" for name in names[-3:])]
    folder = stored / "report-figures"
    assert {path.name for path in folder.iterdir()} == {f"mining-{name}.svg" for name in names}
    curve = folder / "mining-validation-success-curve.svg"
    label = "pqn_gru, level.max_timesteps=24"
    assert {"Validation success", "100%", "Environment steps", label} <= drawn(curve)
    assert ElementTree.parse(curve).getroot().get("width") == f"{3.25 * 72:g}pt"
    assert "mine_30_ore" in drawn(folder / "mining-achievements.svg")
    assert "Final results: mining" not in drawn(folder / "mining-final-results.svg")


def test_the_seeds_rows_are_those_that_were_logged(stored):
    for run in ("run_v1", "runs_v2/pqn_gru"):
        logged = map(json.loads, (DATA / run / "metrics.jsonl").read_bytes().splitlines())
        for row, line in zip(rows(stored / "report-seeds.csv", run=run), logged, strict=True):
            for key in ("env_steps", "episode/score", "achievements/mine_1_ore"):
                assert float(row[key]) == line[key]
            assert row["eval/score"] == str(line.get("eval/score", ""))


def test_the_validation_curve_is_exported_as_it_was_logged(stored):
    logged = map(json.loads, (DATA / "run_v1/metrics.jsonl").read_bytes().splitlines())
    expected = [(row["env_steps"], row["eval/score"]) for row in logged if "eval/score" in row]
    curve = rows(stored / "report-curves.csv", group="1", metric="eval/score")
    assert [(int(row["env_steps"]), float(row["value"])) for row in curve] == expected


def test_one_seeds_curve_is_its_own_and_has_no_interval(stored):
    curve = rows(stored / "report-curves.csv", group="1", metric="episode/score")
    assert len(curve) == 13 and curve[-1]["env_steps"] == "149504"
    assert list(curve[0].values())[4:] == ["15360", "12.08", "", "", "1", ""]


def test_curves_are_estimates_over_the_finished_seeds(made_up):
    path, last = made_up / "report-curves.csv", {"metric": "episode/score", "env_steps": "8000"}
    two, four = rows(path, **last)
    reached = 0.9950547536867305  # tanh(3), of the final score
    figures = [float(two[key]) / reached for key in ("value", "low", "high")]
    assert figures == pytest.approx([25, 20, 30])
    assert float(four["value"]) / reached == pytest.approx(3)
    assert (two["seeds"], two["interval"]) == ("2", "range")
    assert (four["seeds"], four["interval"]) == ("4", "95% interval")


def test_the_seeds_have_their_states_and_no_repeats(made_up):
    found = rows(made_up / "report-seeds.csv", env_steps="2000")
    assert [(row["run"], row["seed"], row["state"]) for row in found if row["group"] != "2"] == [
        ("'=three", "0", "finished"),
        ("'=three", "1", "finished"),
        ("'=three", "2", "diverged"),
        ("stopped", "0", "unfinished"),
    ]
    assert found[0]["label"] == f"ppo, reward={NAME}"


def test_the_table_of_stored_runs(stored):
    heading, *groups = body((stored / "report-table.tex").read_text("utf-8"))
    assert r"\textit{mining}" in heading[0]
    assert groups[0][1:] == ["1", "$29.6$", "$84.4$", "$29.6$"]
    assert groups[1][0] == r"pqn\_gru, level.max\_timesteps=24"
    assert [group[2] for group in groups[1:]] == ["$1.1$", "$1.9$", "$0.2$"]  # by validation


def test_the_table_has_intervals_and_counts_what_did_not_finish(made_up):
    _, first, _, stopped = body((made_up / "report-table.tex").read_text("utf-8"))
    assert first[:2] == [f"ppo, reward={IN_LATEX}", "2 of 3"]
    assert first[2] == r"\factoriaxestimate{25.0}{20.0}{30.0}"
    assert first[3] == r"\factoriaxestimate{83.3}{66.7}{100.0}"
    assert stopped[1:] == ["0 of 1", "--", "--", "--"]


@pytest.mark.parametrize(
    ("score", "cell"), [(0, "$0$"), (-1.5, "$-1.50$"), (12345.6, "$12346$"), (-1e-9, "$0.000000$")]
)
def test_the_tables_numbers(score, cell, tmp_path):
    levels = by_level(read_members([write_run(tmp_path / "run", {0: score})]))
    assert body(as_latex(levels))[1][2] == cell


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_the_tables_compile_and_fit_the_line(columns, stored, made_up, tmp_path):
    for name, folder in (("stored", stored), ("made-up", made_up)):
        shutil.copy(folder / "report-table.tex", tmp_path / f"{name}.tex")
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass[{columns}]{{article}}"
        r"\usepackage{booktabs,tabularx}\begin{document}"
        r"\begin{table}\input{stored}\end{table}\begin{table}\input{made-up}\end{table}"
        r"\end{document}"
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert done.returncode == 0 and b"Overfull" not in done.stdout, done.stdout


def test_every_table_and_curve_counts_the_steps_before_training(tmp_path):
    def logged(seed, row):
        before = {"search/steps": [4_000_000, 6_000_000][seed], "init/steps": 100_000}
        return {"eval/score": 7, "eval/success_rate": 0} | (before if row == 1 else {})

    write_run(tmp_path / "runs/taught", {0: 1, 1: 3}, {"init_from": "x"}, logged=logged)
    write_run(tmp_path / "runs/unknown", {0: 1}, {"init_from": "y"})
    folder = report(tmp_path / "report.html", tmp_path / "runs")
    taught, unknown = rows(folder / "report.csv")
    steps = [taught[f"{part}_steps"] for part in ("env", "training", "search", "init")]
    assert steps == ["5108000", "8000", "5000000", "100000"] and unknown["init_steps"] == ""
    assert (taught["validation_score"], taught["score"]) == ("7.0", "2.0")
    curve = rows(folder / "report-curves.csv", group="1", metric="eval/score")
    assert (curve[0]["env_steps"], curve[-1]["env_steps"]) == ("5101000", "5108000")
    assert {row["seeds"] for row in curve} == {"2"}
    (last,) = rows(folder / "report-seeds.csv", group="1", seed="1", training_steps="8000")
    assert last["env_steps"] == "6108000"
    page, latex = ((folder / name).read_text() for name in ("report.html", "report-table.tex"))
    for text in ("5,108,000", "5,000,000 of search", "from not counted"):
        assert text in page and text in latex.replace(r"\allowbreak{}", "")
    assert "Validation score" in page and "validation score 7" in latex
    for name in ("validation-score-curve", "achievements"):
        assert any(
            t.endswith("M") for t in drawn(folder / f"report-figures/mining-{name}.svg") if t
        )


def test_a_label_is_not_mathtext(made_up):
    texts = " ".join(drawn(made_up / "report-figures/mining-score-curve.svg"))
    assert r"ppo, reward==a_b & 5% #1 $\frac{$" in texts and "one seed, diverged" in texts


def test_levels_names_stay_text_and_make_distinct_safe_files(tmp_path):
    for index, name in enumerate(["../A b", "=a/b", "日本"]):
        level = {"level": {"name": "gymnax", "id": name}}
        write_run(tmp_path / f"runs/{index}", {0: 1}, level, rows=0)
    folder = report(tmp_path / "out/v1.2.html", tmp_path / "runs")
    assert {path.name for path in (folder / "v1.2-figures").glob("*final*")} == {
        f"{stem}-final-results.svg" for stem in ("a-b", "a-b-2", "level")
    }
    assert r"\textit{=a/b}" in body((folder / "v1.2-table.tex").read_text("utf-8"))[2][0]
    assert rows(folder / "v1.2-curves.csv") == []


@pytest.fixture
def run(tmp_path):
    """With no curves, so that its report is quick."""
    return write_run(tmp_path / "run", {0: 1}, rows=0)


def test_a_report_repeats_and_spares_the_files_around_it(run):
    (run / "paper.tex").write_text("My paper")
    before = contents(run)
    first = contents(report(run / "paper.html", run))
    second = contents(report(run / "paper.html", run))
    assert before.items() <= second.items() and not list(run.rglob(".draft-*"))
    assert {path.suffix for path in first if first[path] != second[path]} <= {".pdf"}  # its date


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("report-seeds.csv", lambda path: path.symlink_to("run/config.yaml"), "is not a report's"),
        ("report-table.tex", Path.mkdir, "is not a file"),
        ("report-figures", Path.touch, "report-figures is not a folder"),
    ],
)
def test_something_in_the_way_is_named_and_nothing_changes(name, make, cause, run, capsys):
    make(run.parent / name)
    (run.parent / "report.html").write_text(EARLIER_PAGE)
    before = contents(run.parent)
    with pytest.raises(SystemExit, match="2"):
        report(run.parent / "report.html", run)
    error = capsys.readouterr().err
    assert name in error and cause in error and contents(run.parent) == before


def test_a_full_disk_leaves_the_earlier_report(run, monkeypatch, capsys):
    def write_bytes(path, data, write=Path.write_bytes):
        if path.suffix == ".svg":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    (run / "report.html").write_text(EARLIER_PAGE)
    before = contents(run)
    monkeypatch.setattr(Path, "write_bytes", write_bytes)
    with pytest.raises(SystemExit, match="1"):
        report(run / "report.html", run)
    assert ".svg: No space left on device" in capsys.readouterr().err
    assert contents(run) == before
