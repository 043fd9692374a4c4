"""The `symgd` command. It turns flags into keywords, calls the library and prints."""

import io
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import click

from . import __version__, api, flags
from .data import paths_in
from .diagnose.verdict import Cause
from .errors import InputError
from .report.output import check_output
from .report.plots import KINDS
from .run.options import CriticalKeywords, DeriveKeywords, FitKeywords, Keywords
from .symbolic import limits
from .symbolic.printing import NAME

_SHOWING = {"output", "ascii"}
_RUNNING = {"column", "start", "trace", "explain", "plot", "plot_kind", "range", *_SHOWING}
_BRITISH = {"minimise": "minimize", "maximise": "maximize"}
_EXACT = ("derive", "critical")  # the verbs that take no steps
_FORMATS = ["text", "json", "latex", "markdown", "html"]

# verb: (its keywords, formats beyond the usual, help)
_VERBS = {
    "minimize": (
        {*Keywords.__annotations__, *_RUNNING},
        ["csv"],
        "Find the lowest value of a formula.\n\n\b\n"
        'symgd minimize "x^2 + sin(x)" --start x=5 --rate 0.1 --tol 1e-3 --trace\n'
        'symgd minimize "dot(w, w)" --column r=3,9,5 --subject-to "dot(r, w) >= 7"\n\n'
        "A FILE is a table whose columns the formulas index, and S=FILE is one matrix.",
    ),
    "maximize": (
        {*Keywords.__annotations__, *_RUNNING},
        ["csv"],
        "Find the highest value of a formula.\n\n\b\n"
        'symgd maximize "x*y" --subject-to "x + y = 10" --bounds x=0..',
    ),
    "fit": (
        {*FitKeywords.__annotations__, *_RUNNING},
        ["csv"],
        "Fit a model to a file, or to standard input with -.\n\n\b\n"
        'symgd fit "y = m*x + c" --column x=10,20,30 --column y=6,11,15\n'
        'symgd fit "y = a*exp(-t/tau) + b" decay.csv --sigma dy --plot fit.png',
    ),
    "derive": (
        {*DeriveKeywords.__annotations__, *_SHOWING, "column", "explain"},
        ["python", "c"],
        "Differentiate a formula or a model's cost, rule by rule.\n\n\b\n"
        'symgd derive "x^2*sin(x*y)" --format latex',
    ),
    "critical": (
        {*CriticalKeywords.__annotations__, *_SHOWING, "explain", "plot", "range"},
        ["csv"],
        "Find every critical point, and say what kind each is.\n\n\b\n"
        'symgd critical "x^3 - 3x + y^3 - 3y" --plot points.png\n'
        'symgd critical "x^a*y^(1-a)" --subject-to "px*x + py*y = M" --wrt x,y',
    ),
}


def _run(verb: str, formula: str, format: str, files: tuple[str, ...] = (), **given: Any) -> int:
    keywords = {name: value for name, value in given.items() if value is not None}
    reports, pictures = (_unpadded(keywords.pop(name, ())) for name in ("output", "plot"))
    files = _unpadded(files)
    texts = [formula, *keywords.get("subject_to", ())]
    data = _data(verb, files, keywords.pop("column", None))
    inputs = [*paths_in(data), *filter(None, map(_file_named, texts))]
    formula, *constraints = map(_text_of, texts)
    keywords |= {"subject_to": constraints} if constraints else {}
    detail = {name: keywords.pop(name, False) for name in ("trace", "explain")}
    view = {"kind": keywords.pop("plot_kind", None), "range": keywords.pop("range", None)}
    only_ascii = keywords.pop("ascii", False)
    if any(view.values()) and not pictures:
        raise InputError("--plot-kind and --range describe a picture. Add --plot FILE.")
    if view["kind"] not in (None, *KINDS):
        raise InputError(f"There is no picture {view['kind']!r}. Choose {', '.join(KINDS)}.")
    kind = _kind(verb, keywords)
    for path in reports:
        check_output(path, kind, inputs, picture=False)
    for path in pictures:
        check_output(path, kind, inputs, picture=True)

    if verb not in _EXACT:
        keywords.setdefault("progress", sys.stderr.isatty())
    result = getattr(api, verb)(formula, **keywords, **{"data": data} if verb != "critical" else {})

    if format == "text":  # for a terminal, which may lack the signs
        only_ascii = only_ascii or "utf" not in (sys.stdout.encoding or "utf").lower()
    elif isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    _print(result.render(format, ascii=only_ascii, **detail).rstrip("\n"))
    for path in reports:
        result.save(path, **detail)
    for path in pictures:
        result.save(path, **view)
    results = result.values() if isinstance(result, Mapping) else [] if verb in _EXACT else [result]
    return 0 if all(map(_ended_well, results)) else 1


def _file_named(text: str) -> str | None:
    """The FILE of @FILE. In MATLAB, @(x) begins a formula."""
    return text[1:] if text.startswith("@") and not text[1:].lstrip().startswith("(") else None


def _text_of(given: str) -> str:
    if (path := _file_named(given)) is None:
        return given
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read(limits.LENGTH + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {str(error.strerror).lower()}. Check the name after @."
        ) from None
    except ValueError:
        raise InputError(f"Cannot read {path}: it is not UTF-8 text. Save it as that.") from None


def _print(text: str) -> None:
    try:
        click.echo(text)
    except BrokenPipeError:
        raise  # Click ends quietly, as `| head` expects
    except OSError as error:
        with suppress(OSError):
            sys.stdout.close()  # or Python would try again as it exits
        raise InputError(
            f"Cannot write the output: {str(error.strerror).lower()}. Send it to another place."
        ) from None


def _unpadded(paths: Sequence[str]) -> tuple[str, ...]:
    return tuple(path[1:] if path.startswith(" -") else path for path in paths)


def _ended_well(result: Any) -> bool:
    ran_out = result.diagnosis.cause is Cause.OUT_OF_STEPS
    return result.success or (ran_out and result.options.max_steps is not None)


def _kind(verb: str, keywords: dict[str, Any]) -> str:
    if "by" in keywords:
        return "groups"
    if any(len(set(keywords.get(name, ()))) > 1 for name in ("rate", "method")):
        return "comparison"
    return {"derive": "derivation", "fit": "fit", "critical": "critical"}.get(verb, "result")


def _data(verb: str, files: tuple[str, ...], columns: dict[str, Any] | None) -> Any:
    named = {} if verb == "fit" else _named_files(files)
    files = tuple(file for file in files if file not in named)
    arrays = dict(named.values())
    if len(arrays) < len(named) or not arrays.keys().isdisjoint(columns or ()):
        raise InputError("One name is given two arrays. Keep one.")
    if named or (files and columns and verb in ("minimize", "maximize")):
        return [*files, arrays | (columns or {})]
    if files and columns:
        raise InputError("The data come from a file or from --column, not both. Drop one.")
    if verb == "fit" and not files and not columns:
        raise InputError(
            "fit needs data. Name a file, - for standard input, or give --column x=1,2,3."
        )
    return columns or (list(files) if files[1:] else files[0] if files else None)


def _named_files(files: tuple[str, ...]) -> dict[str, tuple[str, str]]:
    """S=cov.csv gives a whole file a name, unless a file or folder is itself called that."""
    matches = (re.fullmatch(rf"({NAME})=(.+)", file) for file in files if not os.path.exists(file))
    return {match[0]: (match[1], match[2]) for match in matches if match}


def _command(verb: str) -> click.Command:
    keywords, formats, help = _VERBS[verb]
    arguments: list[click.Parameter] = [click.Argument(["formula"])]
    if "column" in keywords:
        shown = "[FILE]" + " [NAME=FILE]..." * (verb != "fit")
        arguments.append(click.Argument(["files"], nargs=-1, metavar=shown))
    format = click.Option(
        ["--format"], type=click.Choice(_FORMATS + formats), default="text", help="What to print."
    )
    return click.Command(
        verb,
        params=[*arguments, *flags.options(keywords), format],
        callback=partial(_run, verb),
        help=help,
    )


def command_line() -> click.Group:
    group = click.Group(
        "symgd",
        [_command(verb) for verb in _VERBS],
        help="An optimiser that shows its work: a formula in, its derivatives and its optimum out.",
        epilog="symgd VERB --help has an example and the flags of each verb.",
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    return click.version_option(__version__, prog_name="symgd", message="%(prog)s %(version)s")(
        group
    )


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # A space in front keeps a formula such as -x^2 from being taken for a flag.
    words = [
        f" {word}" if word[:1] == "-" and word[1:2] not in ("", "-") and word != "-h" else word
        for word in (sys.argv[1:] if arguments is None else arguments)
    ]
    words[:1] = [_BRITISH.get(word, word) for word in words[:1]]
    try:
        status = command_line().main(words, "symgd", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        status = 0
    except (InputError, click.ClickException) as error:
        text = error.format_message() if isinstance(error, click.ClickException) else str(error)
        click.echo(f"symgd: {text}", err=True)
        status = 2
    except click.Abort:
        status = 130
    sys.exit(status)
