import os
import re
import subprocess
from xml.etree import ElementTree

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

import symgd
from symgd.report.notation.tex import TeX


def everything(result):
    return {"explain": True, "trace": result.kind != "derivation"}


def compiled(pdflatex, folder, documents):
    """The log of one run over the bodies of all the documents."""
    preamble = documents[0].split(r"\begin{document}")[0]
    bodies = [re.split(r"\\(?:begin|end){document}", document)[1] for document in documents]
    (folder / "all.tex").write_text(
        rf"{preamble}\begin{{document}}{''.join(bodies)}\end{{document}}", "utf-8"
    )
    command = [
        pdflatex,
        "-interaction=nonstopmode",
        "-halt-on-error",
        "-no-shell-escape",
        "all.tex",
    ]
    run = subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
    log = (folder / "all.log").read_text(errors="replace")
    assert run.returncode == 0, log[-1500:]
    return log


def test_random_derivations_compile_with_no_overfull_line(tool, tmp_path, random_formula):
    derivations = [symgd.derive(random_formula(seed, 3 + seed % 3)) for seed in range(40)]
    log = compiled(tool("pdflatex"), tmp_path, [d.to_latex(standalone=True) for d in derivations])
    assert not re.findall("Overfull.*", log)


def test_every_kind_of_report_compiles_with_names_as_typed(tool, tmp_path, results):
    documents = [r.to_latex(standalone=True, **everything(r)) for r in results.values()]
    assert not re.findall(
        "Overfull.*|Missing character.*", compiled(tool("pdflatex"), tmp_path, documents)
    )
    text = subprocess.check_output([tool("pdftotext"), tmp_path / "all.pdf", "-"]).decode()
    # The default fonts draw an underscore as a rule, which is no text.
    for name in ["θ", "temp%", "<b>x</b>", "<script>alert(1)</script>", "=1+1\\input{x}%", "abc"]:
        assert name in text.replace(" ", "").replace("_", "")


@pytest.mark.parametrize(
    ("formula", "tex"),
    [
        ("a*exp(-t/tau)", r"a\,\mathrm{e}^{-t/\tau }"),
        ("x1/(k_on + 2)", r"\frac{x_{1}}{k_{\mathrm{on}} + 2}"),
        ("x1 - x_1", r"\text{x1} - \text{x\_1}"),
        ("k*rate", r"k\,\mathrm{rate}"),
        ("2*3*x", r"2 \times 3\,x"),
        ("(1.5e-9)^x", r"(1.5 \times 10^{-9})^{x}"),
        ("(x^2)^3 - (a - b)", r"(x^{2})^{3} - (a - b)"),
        ("erf(x)", r"\operatorname{erf}(x)"),
        ("sum(x[i], i = 1..3)*y", r"\left(\sum_{i=1}^{3} x_{i}\right)\,y"),
    ],
)
def test_formulas_are_typeset_without_ambiguity(formula, tex):
    problem = symgd.derive(formula).problem
    assert TeX(problem.parameters)(problem.formula) == tex


def test_a_fragment_has_no_preamble(line):
    assert r"\documentclass" not in line.to_latex()
    assert r"-\frac{2}{n} \sum_{i=1}^{n} x_{i}\,(y_{i} - (m\,x_{i} + c))" in line.to_latex()


def test_markdown_keeps_user_text_as_text(decay):
    labels = ["<b>x</b>|*a*", "[a](b) $x$ `c` &lt;"]
    groups = symgd.fit("y = a + b*t", decay | {"a_b_c": labels * 20}, by="a_b_c")
    page = BeautifulSoup(MarkdownIt().enable("table").render(groups.to_markdown()), "html.parser")
    assert [row.find(["th", "td"]).text for row in page.find_all("tr")] == ["a_b_c", *labels]


def test_markdown_formulas_stand_where_github_leaves_them_alone(results):
    for result in results.values():
        text = result.to_markdown(**everything(result))
        formulas = re.findall(r"```math\n.*?\n```|\$`.*?`\$", text, re.S)
        assert formulas
        assert not re.findall(r"[<>|]|\\operatorname", "".join(formulas))


def test_mathml_is_well_formed_and_holds_names_as_typed(results, odd_names):
    for result in results.values():
        page = result._repr_html_()
        formulas = [ElementTree.fromstring(m) for m in re.findall("<math.*?</math>", page)]
        texts = ["".join(formula.itertext()).replace("\xa0", " ") for formula in formulas]
        assert not BeautifulSoup(page, "html.parser").find_all(["b", "script"])
        if result is results["names"]:
            assert set(odd_names) <= set(texts)
        else:
            assert "\\" not in "".join(texts)  # which a command that was not converted would leave


_MEASURE = """<script>onload = () => {
  const all = selector => [...document.querySelectorAll(selector)];
  const box = node => node.getBoundingClientRect();
  document.title = [
    all("mfrac").some(f => box(f.children[0]).bottom <= box(f.children[1]).top),
    all("img").length > 0 && all("img").every(image => image.naturalWidth > 0),
    all(".equations").every(block => block.scrollWidth <= block.clientWidth),
  ].join();
};</script>"""


def test_a_browser_sets_the_formulas_and_figures_of_the_page(tool, tmp_path, results):
    chromium = tool("chromium", "chromium-browser", "google-chrome")
    page = results["decay"].to_html(explain=True)
    assert all(url.startswith("data:") for url in re.findall(r'(?:src|href)="(.*?)"', page))
    (tmp_path / "page.html").write_text(page.replace("</body>", f"{_MEASURE}</body>"), "utf-8")
    (tmp_path / "profile").mkdir()
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --window-size=1000,800 --dump-dom"
    )
    flags = flags.split() + ["--no-sandbox"] * (os.geteuid() == 0)
    command = [
        chromium,
        *flags,
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "page.html").as_uri(),
    ]
    shown = subprocess.run(command, capture_output=True, timeout=120, check=True).stdout.decode()
    assert "<title>true,true,true</title>" in shown
