"""CSV and its kin, cut into blocks of whole rows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from itertools import islice
from pathlib import Path

from armor.errors import InputError
from armor.tables.files import decoded, opened, reading, rest_of
from armor.tables.layout import Layout, filled_width, rows_in

MAX_LINE_BYTES = 2**21
_LINE = rb"[^\r\n]*+(?:\r\n?|\n|\Z)"


@dataclass(frozen=True, eq=False)
class Block:
    file: Delimited
    start: int  # in the unpacked file
    content: bytes
    is_last: bool

    @cached_property
    def regular(self) -> tuple[bytes, str]:
        """The rows in UTF-8 with one kind of line end, as DuckDB needs them, and that line end."""
        content = self.content
        if not content.isascii() or b"\0" in content:
            content = decoded(content, self.file.name).encode()
        if self.start == 0:
            above = re.match(b"(?:%b){%d}" % (_LINE, self.file.layout.header_lines), content)
            content = content[above.end() if above else 0 :]
        if self.is_last:
            last = content[-(2**14) :].splitlines(keepends=True)[len(content) > 2**14 :][-50:]
            if notes := self.file.layout.footnote_lines([line.decode() for line in last]):
                content = content[: -sum(map(len, last[-notes:]))]
        returns = b"\r" in content and content.count(b"\r")
        mixed = returns and not returns == content.count(b"\r\n") == content.count(b"\n")
        if b'"' not in content:
            regular = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if mixed else content
        elif mixed or b'  "' in content:
            quoted = (
                rb'(?<![^%b\r\n]) *("(?:[^"]++|"")*+")|\r\n?' % self.file.layout.separator.encode()
            )
            return re.sub(quoted, lambda found: found[1] or b"\n", content), r"\n"
        else:
            regular = content
        return regular, r"\r\n" if returns and not mixed else r"\n"

    def refusal(self, line: int, text: str, kind: str) -> InputError:
        """For a row that DuckDB rejected."""
        row = sum(1 for _ in self.file.rows(self.start)) or self.file.layout.header_rows
        if "COLUMNS" in kind:
            cells = next(filter(filled_width, rows_in(text, self.file.layout.separator)), [])
            width = len(self.file.layout.header)
            problem = f"The header has {width} cells, but this row has {len(cells)}."
            cure = "Complete or remove the row, and quote any cell that holds the separator."
        else:
            problem = "A quote is left open or has text after it, or the row is over 2 MiB."
            cure = 'Put quotes around the whole cell, and write a quote inside it as "".'
        return InputError(problem, cure, file=self.file.name, row=row + line)


@dataclass(eq=False)
class Delimited:
    name: str
    content: Path | bytes
    separators: str = "\t;,|"

    @cached_property
    def head(self) -> Block:
        return next(self.blocks(2**20))

    @cached_property
    def layout(self) -> Layout:
        start = decoded(self.head.content, self.name)
        return Layout.of(self.name, start[: MAX_LINE_BYTES * 2], self.separators)

    def blocks(self, size: int, start: int = 0) -> Iterator[Block]:
        """At least one. Each ends at the end of a row."""
        source = self.content
        with (
            reading(self.name),
            nullcontext(BytesIO(source)) if isinstance(source, bytes) else opened(source) as stream,
        ):
            if start:
                stream.seek(start)
            ahead = b""
            while True:
                content = ahead + stream.read(size - len(ahead))
                if b"\0" in content[:4096] or b"\n" not in content:  # UTF-16, or bare returns
                    content += rest_of(stream, self.name)
                lines, left = [stream.readline(MAX_LINE_BYTES)], MAX_LINE_BYTES
                quotes = (b'"' in content and content.count(b'"')) + lines[0].count(b'"')
                while quotes % 2 and left > 0 and (line := stream.readline(MAX_LINE_BYTES)):
                    lines.append(line)
                    quotes, left = quotes + line.count(b'"'), left - len(line)
                content = b"".join([content, *lines])
                margin = min(size, 2**14)  # so that footnotes stay in one block
                if len(ahead := stream.read(margin)) < margin:
                    yield Block(self, start, content + ahead, True)
                    return
                yield Block(self, start, content, False)
                start += len(content)

    def rows(self, stop: int = 2**62) -> Iterator[Sequence[str]]:
        """Those that start in the first `stop` bytes."""
        for block in self.blocks(2**20):
            if block.start >= stop:
                return
            text = decoded(block.content[: min(stop - block.start, len(block.content))], self.name)
            yield from rows_in(text, self.layout.separator)

    def row_number(self, index: int) -> int:
        """As a spreadsheet shows it."""
        below = islice(enumerate(self.rows(), 1), self.layout.header_rows, None)
        numbers = (number for number, row in below if self.layout.is_data(row))
        return next(islice(numbers, index, None), self.layout.header_rows + index + 1)
