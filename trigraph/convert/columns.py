"""Which columns of a table are the source, the target and the weight."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from trigraph.convert.cells import EDGE_TYPES, is_integer, is_number, look_like_times
from trigraph.convert.edge_table import Options
from trigraph.errors import brief

SAMPLE_ROWS = 300
_MANY_ROWS = 250  # A sample of this many, below its title and header, may not be the whole table.

# Names for the two ends, the surest first. From the third on, they could be the names of nodes.
_ENDS = (
    ("source|src", "target|tgt|dst|dest|destination"),
    ("from", "to"),
    ("origin|sender|start|u|1", "target|dst|dest|destination|recipient|receiver|end|v|2"),
    ("payer|caller", "payee|callee"),
    ("column0", "column1"),
    ("column1", "column2"),
)
_AFFIX = "(?:node|vertex|id|name|label)*"
_USER_AND_ITEM = f"(?:user|customer){_AFFIX},(?:item|product|movie){_AFFIX}"
_WEIGHT = "(?:edge)?(?:weights?|wt|wgt|w)"
_INDEX = r"(?:edge|row)?(?:id|index|key)|row(?:n[or]|number)?|unnamed\d*|(?:index)?level\d+"
_EVENT_ID = "(?:txn?|trans|transaction|transfer|payment|event|message|record|trip)(?:id|no|hash)"
_ID = rf"(?!(?:.*paid|.*valid|aid|bid|grid)s?\d*$).*ids?\d*|.*identifier|{_EVENT_ID}"
_UNIT = r"^[$€£¥] ?| ?[$€£¥%]$| [^\W\d]+$"  # Around a number, as in "$5" or "5 kg".
_TIME = r".*(?:time|timestamp|date|year)|t|ts|unixts|epoch|(?:created|updated)(?:at)?"


class Roles(NamedTuple):
    source: int
    target: int
    weight: int | None
    edge_type: int | None


def _key(name: str) -> str:
    """The letters and digits of a name, without a remark behind it as in "Weight (kg)"."""
    return re.sub(r"(?<=\w)\s*[(\[][^()\[\]]*[)\]]$|[\W_]", "", name).casefold()


def may_be_index(name: str) -> bool:
    """Whether this is a name for a column that only tells the rows apart."""
    return not name or bool(re.fullmatch(f"{_INDEX}|{_EVENT_ID}", _key(name)))


def known_ends(names: list[str], sure: bool = False) -> tuple[int, int] | None:
    """The columns whose names say source and target, such as `src`, `To` or `FromNodeId`."""
    keys = ["" if is_number(name) else _key(name) for name in names]

    def find(words: str) -> int | None:
        patterns = (words, f"{_AFFIX}(?:{words}){_AFFIX}")
        found = (i for each in patterns for i, key in enumerate(keys) if re.fullmatch(each, key))
        return next(found, None)

    for sources, targets in _ENDS[:2] if sure else _ENDS:
        source, target = find(sources), find(targets)
        if source is not None and target is not None:
            return source, target
    return (0, 1) if not sure and re.fullmatch(_USER_AND_ITEM, ",".join(keys[:2])) else None


def named(names: list[str], name: str) -> list[int]:
    """The columns of this name, or failing that of this name in any letter case."""
    exact = [i for i, each in enumerate(names) if each == name]
    return exact or [i for i, each in enumerate(names) if each.casefold() == name.casefold()]


def choose(names: list[str] | None, sample: list[list[str]], request: Options) -> Roles:
    """`sample` has the first values of each column. What is assumed goes into the notes."""
    table, notes = _Table(names or [], sample), request.notes
    source, target = table.find("source", request.source), table.find("target", request.target)
    weight = None if isinstance(request.weight, bool) else table.find("weight", request.weight)
    known = known_ends(table.names) or ()
    guessed = not known and source is None and target is None
    if guessed:
        refuse_matrix(table.names, sample)
        notes.extend(table.other_readings(request.weight is None))
    taken = {weight, *known, 0 if guessed and table.starts_with_edge_ids() else None}
    others = [i for i in table.free(taken) if not table.is_named(i, _WEIGHT)]
    ends = [i for i in (*known, *others) if i not in (source, target)]
    if len(ends) < (source is None) + (target is None):
        raise ValueError("an edge list needs two columns, for the source and the target")
    source = ends.pop(0) if source is None else source
    target = ends.pop(0) if target is None else target
    if len({source, target, weight}) < 3:
        raise ValueError("the source, the target and the weight must be different columns")
    if names and guessed:
        notes.append(
            f"took {table.title(source)} as the source and {table.title(target)} as the target; "
            "pass source= and target= to choose"
        )
    elif names and names[2:] and not names[0] and 0 in (source, target) and table.counts_rows(0):
        notes.append("column 0 holds row numbers; the columns beside it are counted from 1")

    rest = table.free({source, target})
    edge_type = next((i for i in rest if table.holds_edge_types(i)), None)
    if weight is None and request.weight is not False:
        weight = _find_weight(table, [i for i in rest if i != edge_type], request)
    by_position = [c for c in (request.source, request.target, request.weight) if type(c) is int]
    for i in (source, target, weight):
        if names and i is not None and i not in by_position and named(names, names[i])[1:]:
            same = named(names, names[i])
            raise ValueError(
                f"the columns {same[0]} and {same[1]} are both named {names[i]!r}; choose one by "
                "its position"
            )
    return Roles(source, target, weight, edge_type)


def refuse_matrix(names: list[str], sample: list[list[str]]) -> None:
    """A table whose first or last column repeats the names of the others is no edge list."""
    for i in (0, len(names) - 1) if len(names) > 2 else ():
        labels, others = sample[i], names[:i] + names[i + 1 :]
        cells = [text for column in sample[:i] + sample[i + 1 :] for text in column[:8]]
        if (
            len(labels) == len(set(labels) & set(others)) >= min(len(others), _MANY_ROWS)
            and 2 * sum(is_number(text) or not text for text in cells) > len(cells)
            and not is_number(names[i])
            and others not in (["0", "1"], ["0", "1", "2"])  # pandas heads edges so too.
        ):
            raise ValueError(
                "this is an adjacency matrix with labels, not a list of edges; load it with pandas "
                "and pass networkx.from_pandas_adjacency(frame, networkx.DiGraph) to Graph()"
            )


def _find_weight(table: _Table, rest: list[int], request: Options) -> int | None:
    said = [i for i in rest if table.is_named(i, "weight")]
    said.sort(key=lambda i: len(table.names[i]))  # "weight" before "weight (old)"
    if said := said or [i for i in rest if table.is_named(i, _WEIGHT)]:
        return said[0]
    ids = [i for i in rest if table.is_named(i, _ID) or (i == 0 and table.counts_rows(0))]
    third = next((i for i in rest if i not in ids), None)
    if request.weight is True:
        if third is None:
            raise ValueError("weights were asked for, but there is no third column, ids aside")
        return third
    unused = [i for i in rest if table.is_numeric(i) and not table.holds_times(i)]
    weight = None
    # Behind ids, the first of several numeric columns is no likelier than the others.
    if third is not None and (third == rest[0] or set(unused) - set(ids) == {third}):
        weight = _guess_weight(table, third, request.notes)
    if unused := [i for i in unused if i != weight]:
        shown = ", ".join(map(table.argument, unused[:19] + unused[19:][-1:]))
        request.notes.append(
            f"left the numbers in the column{'s' * (len(unused) > 1)} {shown} unused; pass "
            "weight= to choose the weights, or weight=False for none"
        )
    return weight


def _guess_weight(table: _Table, third: int, notes: list[str]) -> int | None:
    title, argument = table.title(third), table.argument(third)
    advice = f"pass weight={argument} to take it as the weights, or weight=False to confirm"
    if not table.sample[third]:
        return None
    if table.is_numeric(third) and table.holds_times(third):
        notes.append(f"ignored {title}, which looks like timestamps; {advice}")
    elif table.is_numeric(third):
        advice = f"pass weight=False to ignore it, or weight={argument} to confirm"
        notes.append(f"took {title} as the weights; {advice}")
        return third
    elif any(is_number(re.sub(_UNIT, "", text)) for text in table.sample[third]):
        notes.append(f"ignored {title}, which does not hold only numbers; {advice}")
    elif not table.names:
        notes.append(
            f"ignored {title}, which holds words; pass weight=False to confirm, or "
            f"target={argument} if they are the targets. A name with blanks may need quotes"
        )
    return None


@dataclass(frozen=True)
class _Table:
    names: list[str]  # Empty without a header.
    sample: list[list[str]]

    def title(self, position: int) -> str:
        if self.names:
            return f"the column {self.names[position]!r}"
        return "the third column" if position == 2 else f"column {position} (counted from 0)"

    def argument(self, position: int) -> str:
        return repr(self.names[position] if self.names else position)

    def is_named(self, position: int, pattern: str) -> bool:
        return bool(self.names and re.fullmatch(pattern, _key(self.names[position])))

    def is_numeric(self, position: int) -> bool:
        """A stray word among numbers is a fault, unless a header says that it is another column."""
        values = self.sample[position]
        return sum(map(is_number, values)) >= (len(values) if self.names else len(values) / 2) > 0

    def holds_times(self, position: int) -> bool:
        return self.is_named(position, _TIME) or look_like_times(self.sample[position])

    def holds_edge_types(self, position: int) -> bool:
        known = [value.lower() in EDGE_TYPES for value in self.sample[position]]
        return self.is_named(position, "type") and 2 * sum(known) >= len(known) > 0

    def counts_rows(self, position: int) -> bool:
        values = self.sample[position]
        return any(values == [str(i + first) for i in range(len(values))] for first in (0, 1))

    def is_index(self, position: int) -> bool:
        """Not "row" before "col", nor an "id" that repeats and recurs in the next column."""
        values, beside = self.sample[position], min(position + 1, len(self.sample) - 1)
        if self.is_named(position, "row") and self.is_named(beside, "col|column"):
            return False
        linked = len(set(values)) < len(values) and not set(values).isdisjoint(self.sample[beside])
        is_node = position < beside and self.is_named(position, "id") and linked
        return self.is_named(position, _INDEX) and not is_node

    def starts_with_edge_ids(self) -> bool:
        """As `txn_id,buyer,seller,amount` does: all differ, and the next two columns are alike."""
        if len(self.sample) < 3 or len(set(self.sample[0])) < len(self.sample[0]):
            return False
        ids, sources, targets = map(set, self.sample[:3])
        if not any(map(is_number, sources | targets)):
            shared = self.is_named(0, _ID) and bool(sources & targets) and not ids & sources
            return shared or self.is_named(0, _EVENT_ID)
        integers = len(self.sample) > 3 and all(map(is_integer, sources | targets))
        return integers and self.is_named(0, _EVENT_ID)

    def free(self, taken: set[int | None]) -> list[int]:
        """The other columns, but for an index and empty ones where enough remain."""
        columns = range(len(self.sample))
        if self.names:
            useful = [i for i in columns if _key(self.names[i]) and not self.is_index(i)]
        else:
            useful = [i for i in columns if any(self.sample[i])]
        return [i for i in (useful if len(useful) >= 2 else columns) if i not in taken]

    def find(self, role: str, column: str | int | None) -> int | None:
        if isinstance(column, str):
            asked, shown = f"{role}={brief(column)}", ", ".join(map(brief, self.names[:20]))
            if not self.names:
                raise ValueError(f"{asked} names a column, but no header has that name")
            if not (found := named(self.names, column)):
                raise ValueError(f"{asked} is no column; the columns are {shown}")
            return found[0]
        if column is not None and not 0 <= column < len(self.sample):
            last = len(self.sample) - 1
            raise ValueError(f"{role}={column} is no column; they are numbered from 0 to {last}")
        return column

    def other_readings(self, guess_weight: bool) -> Iterator[str]:
        """Notes for a table whose names do not say that it lists edges."""
        free, rows = self.free(set()), len(self.sample[0]) if self.sample else 0
        square = min(rows, _MANY_ROWS) == min(len(free), _MANY_ROWS) > (1 if self.names else 3)
        labelled = free[2:] and free[0] == 1 and self.names and not self.is_numeric(0)
        if (square or labelled) and all(map(self.is_numeric, free)):
            yield (
                "took each row as an edge, but the numbers may be an adjacency matrix; if so, load "
                "it with NumPy and pass it to Graph()"
            )
        elif free[2:] and rows > 2 and self.counts_rows(0) and not self.names and guess_weight:
            yield "column 0 may be row numbers; if so, pass source=1 and target=2"
