"""Pictures as files, as figures of the HTML report, and as pyplot figures."""

import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image, ImageSequence

import symgd
from symgd.report.plots import KINDS, figures, picture_bytes, plot

pytestmark = pytest.mark.filterwarnings("error")

LINE = {"x": [1, 2, 3, 4], "y": [2.1, 3.9, 6.2, 7.8]}


@pytest.fixture(scope="module")
def hill():
    return symgd.minimize("x^2 + sin(x)", {"x": 5}, rate=0.1, max_steps=6)


@pytest.mark.parametrize(
    ("suffix", "opening"), [(".png", b"\x89PNG"), (".PDF", b"%PDF"), (".svg", b"<?xml")]
)
def test_the_suffix_names_the_format(hill, suffix, opening):
    assert picture_bytes(hill, suffix, kind="descent").startswith(opening)


def test_another_suffix_is_refused(hill):
    with pytest.raises(symgd.InputError, match=r"\.bmp.*\.png"):
        picture_bytes(hill, ".bmp")


def test_a_gif_adds_one_step_to_the_path_in_each_frame(hill):
    gif = Image.open(io.BytesIO(picture_bytes(hill, ".gif", kind="descent")))
    frames = [np.array(frame.convert("RGB"), int) for frame in ImageSequence.Iterator(gif)]
    orange = [frame[150:, :, 0] - frame[150:, :, 2] > 100 for frame in frames]
    fronts = [pixels.any(axis=0).argmax() for pixels in orange[2:]]
    assert len(frames) == 7
    assert (np.diff(fronts) < 0).all()


def test_a_gif_of_a_long_run_has_few_frames():
    result = symgd.minimize("x^2", {"x": 1}, rate=1e-5, max_steps=50_000)
    assert 20 < Image.open(io.BytesIO(picture_bytes(result, ".gif", kind="descent"))).n_frames < 60


def test_a_gif_of_a_still_picture_is_refused():
    with pytest.raises(symgd.InputError, match="residuals picture shows none"):
        picture_bytes(symgd.fit("y = m*x", LINE), ".gif", kind="residuals")


def test_a_fit_by_gradient_descent_also_reports_its_path():
    def captions(**options):
        return " ".join(
            caption for caption, _ in figures(symgd.fit("y = m*x + c", LINE, **options))
        )

    assert "contours" in captions(rate=0.01, max_steps=50)
    assert "contours" not in captions()


def test_the_figures_of_a_million_rows_are_small():
    x = np.linspace(0, 1, 1_000_000)
    ((_, svg),) = figures(symgd.fit("y = m*x + c", {"x": x, "y": x + np.sin(1e6 * x)}))
    assert svg.startswith("<svg") and len(svg) < 400_000
    assert ElementTree.fromstring(svg).tag.endswith("svg")
    assert "10,000 of 1,000,000 rows" in svg


@pytest.mark.parametrize("name", ["a_b_c", "θ", "temp%", "<b>x</b>", "$", r"$\frac{$", "_x"])
def test_names_come_out_as_typed(name):
    ax = plot(symgd.fit(f"y = m*`{name}`", {name: LINE["x"], "y": LINE["y"]}), Figure().gca())
    ax.figure.savefig(file := io.BytesIO(), format="svg")
    assert ax.get_xlabel() == name and not ax.xaxis.label.get_parse_math()
    ElementTree.fromstring(file.getvalue())


def test_group_names_in_any_script_are_drawn_without_a_warning():
    data = {"_g": ["$^$", "$^$", "温度", "温度"], **LINE}
    fits = symgd.fit("y = m*x", data, by="_g")
    assert picture_bytes(fits, ".pdf").startswith(b"%PDF")
    assert plot(fits, Figure().gca()).get_legend().get_texts()[0].get_text() == "_g = $^$"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("x^3", {"start": {"x": 1}}),
        ("log(x)", {"start": {"x": 2}}),
        ("exp(x^2 + y^2)", {"start": {"x": 3, "y": 1}, "rate": 1}),
        ("(x/1e200 - 1)^2", {"start": {"x": 1e199}}),
        ("x^2 + y^2", {"bounds": {"x": (1, 1)}}),
        ("x^2 + y^2", {"subject_to": ["x + y >= 3", "x + y <= 1"]}),
        ("a^2 + b^2 + c^2", {"rate": [0.1, 3], "max_steps": 30}),
        ("x^2", {"rate": 0.1, "max_steps": 0}),
    ],
)
def test_awkward_runs_are_drawn_without_a_warning(formula, options):
    assert picture_bytes(symgd.minimize(formula, **options), ".svg").endswith(b"</svg>\n")


def test_every_kind_that_a_plain_fit_has_can_be_drawn():
    result = symgd.fit("y = a[1]*x + a[2]", LINE)
    heights = [plot(result, Figure().gca(), kind=kind).get_ylabel() for kind in KINDS[:6]]
    assert heights == ["a[2]", "a", "a", "size", "y", "residual"]


def test_threads_draw_the_same_picture_and_change_no_setting(hill):
    def settings():
        return dict(dict.items(matplotlib.rcParams)), np.geterr()

    before = settings()
    with ThreadPoolExecutor(3) as pool:
        pictures = set(pool.map(lambda _: picture_bytes(hill, ".png"), range(3)))
    assert len(pictures) == 1
    assert settings() == before


def test_with_no_display_files_need_no_pyplot_and_plot_makes_a_pyplot_figure(tmp_path):
    script = """
import sys, symgd
from symgd.report.plots import picture_bytes, plot
assert "matplotlib" not in sys.modules
runs = symgd.minimize("x^2", {"x": 1}, rate=[0.1, 0.2], max_steps=3)
picture_bytes(runs, ".svg", kind="descent")
assert "matplotlib.pyplot" not in sys.modules
ax = plot(runs)
import matplotlib.pyplot as plt
assert plt.gcf() is ax.figure and plt.gca() is ax
ax.figure.savefig("runs.png")
print(*(ax.get_title().partition(":")[0] for ax in ax.figure.axes[:2]), sep=", ")
"""
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "MPLBACKEND")
    env = {name: value for name, value in os.environ.items() if name not in hidden}
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "rate = 0.1, rate = 0.2\n"), done.stderr
    assert (tmp_path / "runs.png").read_bytes().startswith(b"\x89PNG")
