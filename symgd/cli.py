"""The `symgd` command. It turns flags into keywords, calls the library and prints."""

import io
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import click

from . import __version__, api, flags
from .diagnose.verdict import Cause
from .errors import InputError
from .report.output import check_output
from .report.plots import KINDS
from .run.options import DeriveKeywords, FitKeywords, Keywords

_SHOWING = {"output", "ascii"}
_RUNNING = {"start", "trace", "explain", "plot", "plot_kind", "range", *_SHOWING}
_FORMATS = ["text", "json", "latex", "markdown", "html"]

# verb: (its keywords, formats beyond the usual, help)
_VERBS = {
    "minimize": (
        {*Keywords.__annotations__, *_RUNNING},
        ["csv"],
        "Find the lowest value of a formula.\n\n\b\n"
        'symgd minimize "x^2 + sin(x)" --start x=5 --rate 0.1 --tol 1e-3 --trace',
    ),
    "maximize": (
        {*Keywords.__annotations__, *_RUNNING},
        ["csv"],
        "Find the highest value of a formula.\n\n\b\n"
        'symgd maximize "x*y" --subject-to "x + y = 10" --bounds x=0..',
    ),
    "fit": (
        {*FitKeywords.__annotations__, *_RUNNING, "column"},
        ["csv"],
        "Fit a model to a file, or to standard input with -.\n\n\b\n"
        'symgd fit "y = m*x + c" --column x=10,20,30 --column y=6,11,15\n'
        'symgd fit "y = a*exp(-t/tau) + b" decay.csv --sigma dy --plot fit.png',
    ),
    "derive": (
        {*DeriveKeywords.__annotations__, *_SHOWING, "column"},
        ["python", "c"],
        "Differentiate a formula or a model's cost, rule by rule.\n\n\b\n"
        'symgd derive "x^2*sin(x*y)" --format latex',
    ),
}


def _run(verb: str, formula: str, format: str, files: tuple[str, ...] = (), **given: Any) -> int:
    keywords = {name: value for name, value in given.items() if value is not None}
    reports, pictures = (_unpadded(keywords.pop(name, ())) for name in ("output", "plot"))
    files = _unpadded(files)
    detail = {name: keywords.pop(name, False) for name in ("trace", "explain")}
    view = {"kind": keywords.pop("plot_kind", None), "range": keywords.pop("range", None)}
    only_ascii = keywords.pop("ascii", False) or "utf" not in (sys.stdout.encoding or "utf").lower()
    if any(view.values()) and not pictures:
        raise InputError("--plot-kind and --range describe a picture. Add --plot FILE.")
    if view["kind"] not in (None, *KINDS):
        raise InputError(f"There is no picture {view['kind']!r}. Choose {', '.join(KINDS)}.")
    kind = _kind(verb, keywords)
    for path in reports:
        check_output(path, kind, files, picture=False)
    for path in pictures:
        check_output(path, kind, files, picture=True)

    data = [_data(verb, files, keywords.pop("column", None))] if verb in ("fit", "derive") else []
    if verb != "derive":
        keywords.setdefault("progress", sys.stderr.isatty())
    result = getattr(api, verb)(formula, *data, **keywords)

    click.echo(result.render(format, ascii=only_ascii, **detail).rstrip("\n"))
    for path in reports:
        result.save(path, **detail)
    for path in pictures:
        result.save(path, **view)
    results = (
        result.values() if isinstance(result, Mapping) else [] if verb == "derive" else [result]
    )
    return 0 if all(map(_ended_well, results)) else 1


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
    return {"derive": "derivation", "fit": "fit"}.get(verb, "result")


def _data(verb: str, files: tuple[str, ...], columns: dict[str, Any] | None) -> Any:
    if files and columns:
        raise InputError("The data come from a file or from --column, not both. Drop one.")
    if verb == "fit" and not files and not columns:
        raise InputError(
            "fit needs data. Name a file, - for standard input, or give --column x=1,2,3."
        )
    return columns or (list(files) if files[1:] else files[0] if files else None)


def _command(verb: str) -> click.Command:
    keywords, formats, help = _VERBS[verb]
    arguments: list[click.Parameter] = [click.Argument(["formula"])]
    arguments += [click.Argument(["files"], nargs=-1, metavar="[FILE]")] * ("column" in keywords)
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
