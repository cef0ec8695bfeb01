"""The record of repeated improvement: a folder for each round, which appears whole or not at all.

Round j risks δ/(j(j + 1)), and these shares sum to δ. It tests on episodes that no earlier round
saw, so they are independent of the policy that it must beat.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from armor.atomic import replacing
from armor.errors import InputError
from armor.kernel.arrays import Bools, Hashes, mix
from armor.logs.arrival import arrival_order
from armor.logs.log import Log
from armor.logs.provenance import contents
from armor.policies.base import Policy
from armor.policies.file import load_policy
from armor.report.verdict import Verdict
from armor.tables.ids import loose_hashes_of

VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What round.json holds."""

    version: int = VERSION
    number: int
    adopted: bool
    delta: float  # this round's share
    gain: float
    lower_bound: float
    episodes: int  # those that were new
    terms: Mapping[str, Any]  # the settings that every round must share
    digest: int  # of the whole log's actions and rewards, whatever its order and ids
    ids_checksum: str  # of ids.bin: the new episodes' hashed ids, 8 bytes each


@dataclass(frozen=True, eq=False)
class Ledger:
    folder: Path
    entries: tuple[Entry, ...]
    seen: Hashes

    @classmethod
    def open(cls, folder: Path) -> Ledger:
        count = len(list(folder.glob("round-[0-9]*")))
        if folder.is_file() or (count == 0 and (folder / "policy.npz").exists()):
            cure = "Give --out a new folder, or the one from the earlier rounds."
            raise InputError("This is not a record of rounds.", cure, file=str(folder))
        rounds = [_read(folder / f"round-{number}", number) for number in range(1, count + 1)]
        seen = np.frombuffer(b"".join(ids for _, ids in rounds), dtype="<u8")
        ledger = cls(folder, tuple(entry for entry, _ in rounds), seen)
        ledger._publish()
        return ledger

    @property
    def number(self) -> int:
        """The coming round's."""
        return len(self.entries) + 1

    @property
    def latest(self) -> Path:
        return self.folder / f"round-{len(self.entries)}"

    def policy(self) -> Policy | None:
        return load_policy(self.latest / "policy.npz") if self.entries else None

    def share(self, delta: float) -> float:
        return delta / (self.number * (self.number + 1))

    def check(self, terms: Mapping[str, Any]) -> None:
        for name in terms if self.entries else ():
            if terms[name] != (agreed := self.entries[0].terms.get(name)):
                raise InputError(
                    f"The first round had --{name} {agreed or 'unset'}, and this one has "
                    f"{terms[name] or 'none'}.",
                    "Keep it the same in every round, or start a new record.",
                    file=str(self.folder),
                )

    def fresh(self, log: Log, *, all_new: bool) -> Bools:
        """Which episodes no round has seen: by id, and by what the log starts with."""
        order = arrival_order(log)
        digests = np.array([entry.digest for entry in self.entries], dtype=np.uint64)
        repeats = np.flatnonzero(np.isin(np.cumsum(contents(log)[order]), digests))
        repeated = int(repeats[-1]) + 1 if len(repeats) else 0
        fresh = np.ones(log.episodes, dtype=bool)
        fresh[order[:repeated]] = False
        if all_new and repeated:
            problem = f"The first {repeated:,} episodes repeat an earlier round's log."
            raise InputError(problem, "Leave out --all-new.", file=log.source.name)
        if all_new:
            return fresh
        if not _numbered_by_row(log):
            known = fresh & self._knows(log)
            if not log.max_cluster_size or contents(log)[known].sum() in digests:
                fresh &= ~known
            elif known.any() and repeated < sum(entry.episodes for entry in self.entries):
                # Leaving out all of a returning cluster's episodes would test on newcomers alone.
                raise InputError(
                    f"{known.sum():,} episodes belong to clusters that an earlier round saw, and "
                    "nothing shows which of them are new.",
                    "Give only new episodes, returning clusters' included, and add --all-new; or "
                    "append them to the earlier log.",
                    file=log.source.name,
                )
        elif repeated < sum(entry.episodes for entry in self.entries):
            raise InputError(
                "Without ids, nothing shows that these episodes are new.",
                "Append them to the earlier log; or, if no round has seen any, add --all-new.",
                file=log.source.name,
            )
        if not fresh.any():
            raise InputError(
                f"Earlier rounds have used every one of these episodes; see {self.latest}.",
                "Log new ones. If these are new and only their ids start afresh, add --all-new.",
                file=log.source.name,
            )
        return fresh

    def _knows(self, log: Log) -> Bools:
        """Which episodes have the id of a unit that was seen, however its number was spelled."""
        known = np.isin(log.unit_id, self.seen)
        if column := log.settings.get("cluster") or log.settings.get("episode"):
            ids = log.source.column(column).take(log.origin[log.offsets[:-1]])
            known |= np.isin(loose_hashes_of(ids), self.seen)
        return known

    def add(self, verdict: Verdict, log: Log, fresh: Bools, terms: Mapping[str, Any]) -> Ledger:
        """One rename spends the round. Until then nobody has seen its verdict."""
        ids = np.unique(log.unit_id[fresh]).astype("<u8").tobytes()
        entry = Entry(
            number=self.number,
            adopted=verdict.adopted,
            delta=verdict.delta,
            gain=verdict.gain,
            lower_bound=verdict.lower_bound,
            episodes=int(fresh.sum()),
            terms=terms,
            digest=int(contents(log).sum()),
            ids_checksum=sha256(ids).hexdigest(),
        )
        target = self.folder / f"round-{self.number}"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(prefix=".draft-", dir=self.folder) as holder:
                draft = Path(holder, "round")
                verdict.save(draft)
                _write(draft / "ids.bin", ids)
                _write(draft / "round.json", json.dumps(asdict(entry), indent=2).encode())
                draft.rename(target)
        except OSError as error:
            raced = "Another run finished this round first." if target.exists() else None
            problem = raced or f"Cannot write here: {error.strerror}."
            raise InputError(problem, "Nothing was spent; run again.", file=str(target)) from error
        return Ledger.open(self.folder)

    def _publish(self) -> None:
        """Keep the policy to run at one path. A kill may leave the previous one there."""
        if self.policy():
            path, content = self.folder / "policy.npz", (self.latest / "policy.npz").read_bytes()
            if not path.exists() or path.read_bytes() != content:
                _write(path, content)


def _read(folder: Path, number: int) -> tuple[Entry, bytes]:
    try:
        parts = json.loads((folder / "round.json").read_bytes())
        if parts["version"] > VERSION:
            raise ValueError("a newer ARMOR wrote it")
        entry, ids = Entry(**parts), (folder / "ids.bin").read_bytes()
        if (entry.number, entry.ids_checksum) != (number, sha256(ids).hexdigest()):
            raise ValueError("its files do not belong together")
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InputError(
            f"This round's record cannot be read ({error}).",
            "Restore it; without it, the risk already spent and the episodes used are unknown.",
            file=str(folder),
        ) from error
    return entry, ids


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def _numbered_by_row(log: Log) -> bool:
    return log.one_step and np.array_equal(log.unit_id, mix(log.origin.astype(np.uint64)))
