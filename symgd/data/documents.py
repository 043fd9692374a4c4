"""JSON documents and JSON lines as tables."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from symgd.data.cells import is_word
from symgd.data.choosing import Candidate, choose
from symgd.data.memory import open_memory
from symgd.data.request import Reading, Wanted
from symgd.data.table import Table, listed
from symgd.errors import InputError

DEPTH = 4  # how far down a table, or a field of a record, is looked for
MOST_PLACES = 100  # the keys of one object that are searched for tables
SPACE = re.compile(r"\s*")


def parse(text: str, origin: str) -> Any:
    """The document, or a list of those on its lines. None if JSON only heads some other text."""
    documents: list[Any] = []
    decoder, end = json.JSONDecoder(), 0
    while (start := SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        if len(documents) == 1 and text[start] not in "[{":
            return None
        try:
            document, end = decoder.raw_decode(text, start)
        except RecursionError:
            raise InputError(f"{origin} is nested too deeply to be a table.") from None
        except json.JSONDecodeError as error:
            raise InputError(f"{origin} is not valid JSON: {error}.") from None
        documents.append(document)
    return documents if len(documents) > 1 else documents[0]


def open_document(document: Any, origin: str, wanted: Wanted, reading: Reading) -> Table:
    def candidate(path: str, size: int, source: Any, names: tuple[str, ...] = ()) -> Candidate:
        place, options = f"{origin} ({path})" if path else origin, Reading(names or reading.names)
        return Candidate(path, size, partial(open_memory, source, place, wanted, options))

    if wanted.whole and isinstance(document, list):
        document = {wanted.whole: document}
    if wanted.by_place and isinstance(document, dict):
        arrays = {key: value for key, value in document.items() if not isinstance(value, dict)}
        if not arrays.keys().isdisjoint(wanted.names):
            return open_memory(arrays, origin, wanted, reading)
    candidates = (candidate(*found) for found in _sources(document, "", DEPTH))
    nothing = f"No table was found in {origin}. Give records, columns, or rows of one length."
    tables = choose(candidates, wanted, nothing)
    first, *others = tables
    note = f"Only {first or 'the top'} is read from {origin}, and not {listed(others)}."
    return tables[first]._replace(notes=(note,) if others else ())


def _sources(node: Any, path: str, depth: int) -> Iterator[tuple[Any, ...]]:
    """Each way in which a part of the document could be a table: its place, size and columns."""
    if isinstance(node, list) and node:
        if all(isinstance(item, dict) for item in node):
            yield path, len(node), Records(node)
        elif all(isinstance(item, list) and len(item) == len(node[0]) for item in node):
            rows = _column(chain.from_iterable(node)).reshape(len(node), len(node[0]))
            is_headed = all(isinstance(name, str) for name in node[0]) and any(
                map(is_word, node[0])
            )
            yield (
                (path, len(node), rows[1:], tuple(node[0]))
                if is_headed
                else (path, len(node), rows)
            )
    elif isinstance(node, dict) and node and depth:
        if isinstance(node.get("columns"), list) and isinstance(node.get("data"), list):
            yield from _sources([node["columns"], *node["data"]], path, depth)
            return
        if columns := {key: _column(v) for key, v in node.items() if isinstance(v, list)}:
            yield path, max(map(len, columns.values())) - 1, columns
        if all(isinstance(item, dict) for item in node.values()):  # pandas, by column or by row
            by_row: dict[str, dict[str, Any]] = defaultdict(dict)
            for name, column in node.items():
                for index, value in column.items():
                    by_row[index][name] = value
            for records in (by_row, node):
                yield path, len(records), Records(list(records.values()))
        for key, child in list(node.items())[:MOST_PLACES]:
            yield from _sources(child, f"{path}.{key}" if path else key, depth - 1)


def _column(values: Any) -> np.ndarray:
    return np.fromiter(values, object)


class Records(Mapping[str, np.ndarray]):
    """Records as columns, each made when it is asked for. A nested field is named a.b."""

    def __init__(self, records: list[dict[str, Any]]) -> None:
        self.records = [
            dict(_flat(record, "", DEPTH)) if dict in map(type, record.values()) else record
            for record in records
        ]
        self.names = dict.fromkeys(chain.from_iterable(self.records))

    def __getitem__(self, name: str) -> np.ndarray:
        return _column(record.get(name) for record in self.records)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


def _flat(record: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and depth:
            yield from _flat(value, f"{prefix}{key}.", depth - 1)
        else:
            yield prefix + key, value
