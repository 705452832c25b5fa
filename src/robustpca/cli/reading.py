"""The options with which `table` and `matrix` settle how a file is read."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

_DECIMALS = {"point": ".", "comma": ",", ".": ".", ",": ","}
_SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}


def _decimal(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and text.lower() not in _DECIMALS:
        raise click.BadParameter(f"{text!r} is neither point nor comma")
    return text and _DECIMALS[text.lower()]


def _separator(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    mark = text and _SEPARATORS.get(text.lower(), text)
    if mark is not None and (len(mark) != 1 or mark in '"\r\n'):
        raise click.BadParameter(f"{text!r} is not comma, semicolon, tab, space or one character")
    return mark


def _lines(
    context: click.Context, option: click.Parameter, texts: tuple[str, ...]
) -> tuple[tuple[int, int], ...]:
    spans = []
    for part in (part for text in texts for part in text.split(",")):
        span = re.fullmatch(r"([0-9]{1,12})(?:-([0-9]{1,12}))?", part.strip())
        if not span or not 1 <= int(span[1]) <= int(span[2] or span[1]):
            raise click.BadParameter(f"{part!r} is not a line or a range from 1, such as 7 or 1-3")
        spans.append((int(span[1]), int(span[2] or span[1])))
    return tuple(spans)


_OPTIONS = (
    click.option(
        "--columns",
        metavar="LIST",
        multiple=True,
        help="The columns to analyse, by name or position: height,len or 2-5.  "
        "[default: those of numbers]",
    ),
    click.option(
        "--labels", metavar="LIST", multiple=True, help="Columns of numbers to carry as labels."
    ),
    click.option(
        "--transpose",
        is_flag=True,
        help="Each sample is a column of the file, and each variable a row, as in gene tables.",
    ),
    click.option(
        "--missing",
        metavar="TEXT",
        multiple=True,
        help="One more spelling of a missing cell, such as -999. May be repeated.",
    ),
    click.option(
        "--sheet", metavar="NAME", help="A workbook's sheet.  [default: the first with data]"
    ),
    click.option(
        "--header/--no-header",
        default=None,
        help="Whether the first row names the columns.  [default: found from the file]",
    ),
    click.option(
        "--skip-lines",
        metavar="LIST",
        multiple=True,
        callback=_lines,
        help="Lines of the file to leave out, such as 1-3,90.",
    ),
    click.option(
        "--separator",
        metavar="MARK",
        callback=_separator,
        help="comma, semicolon, tab, space or a character.  [default: found from the file]",
    ),
    click.option(
        "--decimal",
        metavar="[point|comma]",
        callback=_decimal,
        help="The decimal mark.  [default: found from the file]",
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        default="utf-8",
        show_default=True,
        help="A text file's encoding, such as cp1252 or utf-16.",
    ),
)


def read_options(command: Command) -> Command:
    """Add an option for each field of `ReadOptions`."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
