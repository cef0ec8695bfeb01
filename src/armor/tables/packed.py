"""Text as one run of bytes, so that millions of ids are sorted and hashed without Python loops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from armor.kernel.arrays import Hashes, Ints, mix, offsets_of
from armor.tables.columns import Column

_SHORTEST_ID, _LONGEST_ID = 6, 256  # shorter words may stand for true, false or missing
_ID_BYTES = bytes(set(range(33, 127)) - set(b",'"))
_NUMBER_BYTES = b"0123456789.+-eE"


@dataclass(frozen=True, eq=False)
class PackedColumn(Column):
    content: bytes  # with eight spare bytes at the end
    starts: Ints
    lengths: Ints

    @classmethod
    def of(cls, texts: Sequence[str]) -> PackedColumn:
        content = "".join(texts).encode(errors="surrogatepass")
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        if len(content) != lengths.sum():
            lengths = np.array([len(text.encode(errors="surrogatepass")) for text in texts])
        return cls(content + bytes(8), offsets_of(lengths)[:-1], lengths)

    @classmethod
    def of_ids(cls, cells: Sequence[str]) -> PackedColumn | None:
        """None unless each cell is plain ASCII text that is its own label."""
        joined = "\n".join(cells).encode(errors="replace") + b"\n"
        if joined.translate(None, _ID_BYTES) != b"\n" * len(cells):
            return None
        if b"\n\n" in b"\n" + joined.translate(None, _NUMBER_BYTES):
            return None
        ends = np.flatnonzero(np.frombuffer(joined, np.uint8) == ord("\n"))
        lengths = np.diff(ends, prepend=-1) - 1
        if lengths.min() < _SHORTEST_ID or lengths.max() > _LONGEST_ID:
            return None
        return cls(joined + bytes(8), ends - lengths, lengths)

    @cached_property
    def labels(self) -> tuple[Ints, Sequence[str]]:
        example = np.zeros(int(self.ranks.max(initial=-1)) + 1, dtype=np.int64)
        example[self.ranks] = np.arange(len(self.ranks))
        spans = zip(self.starts[example].tolist(), self.lengths[example].tolist(), strict=True)
        return self.ranks, [self.content[start : start + size].decode() for start, size in spans]

    @property
    def numbers(self) -> None:
        return None

    def take(self, rows: Ints) -> PackedColumn:
        return PackedColumn(self.content, self.starts[rows], self.lengths[rows])

    def trimmed(self) -> PackedColumn:
        starts = offsets_of(self.lengths)
        places = np.arange(starts[-1]) + np.repeat(self.starts - starts[:-1], self.lengths)
        content = np.frombuffer(self.content, np.uint8)[places].tobytes()
        return PackedColumn(content + bytes(8), starts[:-1], self.lengths)

    @classmethod
    def joined(cls, parts: Sequence[PackedColumn]) -> PackedColumn:
        shifts = offsets_of(np.array([len(part.content) for part in parts]))
        starts = [part.starts + shift for part, shift in zip(parts, shifts, strict=False)]
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(b"".join(part.content for part in parts), np.concatenate(starts), lengths)

    def _words(self, starts: Ints, order: str) -> Hashes:
        words = np.ndarray(len(self.content) - 7, f"{order}u8", self.content, strides=(1,))
        return words[starts].astype(np.uint64, copy=False)

    @cached_property
    def ranks(self) -> Ints:
        """A sort by eight bytes at a time, in which only the rows still tied go on."""
        size = len(self.starts)
        order, is_first = np.arange(size), np.arange(size) == 0
        tied, done = np.arange(size), 0
        while len(tied) > 1 and (left := self.lengths[order[tied]] - done).max() > 0:
            rows = order[tied]
            spare_bits = (8 * np.clip(8 - left, 0, 8)).view(np.uint64)
            word = (
                self._words(self.starts[rows] + done + np.minimum(left, 0), ">")
                >> spare_bits
                << spare_bits
            )
            group = np.cumsum(is_first[tied])
            # Bytes that all of these rows share would waste the first sort.
            if group[-1] == 1 and (shared := (64 - int(word.min() ^ word.max()).bit_length()) // 8):
                done += shared
                continue
            by_word = np.argsort(word) if group[-1] == 1 else np.lexsort((word, group))
            order[tied], word = rows[by_word], word[by_word]
            is_first[tied[1:]] |= word[1:] != word[:-1]
            tied, done = np.flatnonzero(~(is_first & np.append(is_first[1:], True))), done + 8
        ranks = np.empty(size, dtype=np.int64)
        ranks[order] = np.cumsum(is_first) - 1
        return ranks

    def hashes(self) -> Hashes:
        """Each row's bytes are mixed in eight at a time."""
        starts, lengths = self.starts, self.lengths
        hashes = mix(~lengths.astype(np.uint64))
        live, own = np.arange(len(starts)), hashes.copy()
        while len(live):
            if lengths.min() <= 0:
                hashes[live] = own
                on = lengths > 0
                live, own, starts, lengths = live[on], own[on], starts[on], lengths[on]
            spare_bits = (8 * np.maximum(8 - lengths, 0)).view(np.uint64)
            own = mix(own ^ (self._words(starts, "<") << spare_bits))
            starts, lengths = starts + 8, lengths - 8
        return hashes
