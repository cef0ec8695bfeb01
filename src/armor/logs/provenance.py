"""Recognising the episodes that chose a policy, on which any bound would flatter it.

A policy keeps count sketches of them: sums of signs, several episodes to a sum. The product of two
logs' sketches estimates how many episodes they share, and no one episode can be read back.
"""

import numpy as np

from armor.errors import InputError
from armor.kernel.arrays import Floats, Hashes, mix
from armor.logs.log import Log
from armor.policies.base import Policy
from armor.tables.columns import column_of
from armor.tables.ids import loose_hashes_of

_BUCKETS = (64, 4096)
_EPISODES_PER_BUCKET = 4
_PLAINLY_SHARED = 4.5  # standard errors
_SAME_EPISODES = 0.75  # of the ids that both logs have


def contents(log: Log) -> Hashes:
    """A hash of each episode's actions and rewards."""
    actions = loose_hashes_of(column_of(["+".join(key) for key in log.actions] or [""]))[log.action]
    reward = log.reward if log.gross is None else log.gross  # whatever the prices
    steps = mix(mix(actions ^ (reward + 0.0).view(np.uint64)) + log.step.astype(np.uint64))
    return mix(np.add.reduceat(steps, log.offsets[:-1]))


def fingerprint_of(log: Log) -> Hashes:
    """A digest that ignores order and ids, the commonest content, and two sketches of the rest.

    Episodes with the commonest content would agree with those of any other log.
    """
    content = _detailed(log)
    values, counts = np.unique(content[:10_000], return_counts=True)
    usual = values[counts.argmax()]
    wanted = np.clip(np.sum(content != usual) / _EPISODES_PER_BUCKET, *_BUCKETS)
    ids, whole, _ = _sketches(log, content, usual, 2 ** int(np.log2(wanted)))
    sketches = np.concatenate([ids, whole]).astype(np.int64).view(np.uint64)
    return np.concatenate([np.array([content.sum(), usual], dtype=np.uint64), sketches])


def check_unseen(log: Log, policy: Policy) -> None:
    """Refuse a log that plainly holds episodes on which `policy` was chosen."""
    if policy.chosen_by is not None and _recognises(policy.chosen_by.ravel(), log):
        raise InputError(
            "This log holds episodes that chose the policy, so any bound would flatter it.",
            "Give only later episodes, as with --where on their time. What the first log shows "
            "is in the verdict that chose the policy.",
            file=log.source.name,
        )


def _recognises(fingerprint: Hashes, log: Log) -> bool:
    (digest, usual), content = fingerprint[:2], _detailed(log)
    old_ids, old_whole = np.split(fingerprint[2:].view(np.int64).astype(np.float64), 2)
    ids, whole, shifted = _sketches(log, content, usual, len(old_ids))
    shared, excess = old_whole @ whole, old_whole @ (whole - shifted)
    error = np.sqrt((old_whole @ old_whole) * np.sum((whole - shifted) ** 2) / len(whole))
    id_error = np.sqrt((old_ids @ old_ids) * (ids @ ids) / len(ids))
    overlaps = excess > _PLAINLY_SHARED * error
    return bool(
        (content.sum() == digest and not _could_recur(content))
        or (overlaps and shared >= _SAME_EPISODES * (old_ids @ ids - 2 * id_error))
    )


def _could_recur(content: Hashes) -> bool:
    """Whether another log could well have the same counts of each content, by their multinomial."""
    counts = np.unique(content, return_counts=True)[1]
    surprise = np.log(2 * np.pi * counts).sum() - np.log(2 * np.pi * len(content))
    return bool(surprise / 2 < np.log(3000))


def _detailed(log: Log) -> Hashes:
    if log.continuous_action is None:
        return contents(log)
    amounts = (log.continuous_action[log.offsets[:-1], 0] + 0.0).view(np.uint64)
    return mix(contents(log) ^ amounts)


def _sketches(log: Log, content: Hashes, usual: np.uint64, size: int) -> list[Floats]:
    """Of the ids; of the ids with their contents; and with their neighbours', for chance."""
    ids = log.unit_id if log.episode_id is None else log.episode_id
    shifted = np.roll(content, 1)
    found = []
    for own, detail in ((content, np.uint64(0)), (content, content), (shifted, shifted)):
        hashes = mix(mix(ids) ^ detail)[own != usual]
        signs = 1.0 - 2.0 * (hashes >> np.uint64(63))
        found.append(np.bincount((hashes % np.uint64(size)).astype(np.int64), signs, size))
    return [sketch.astype(np.float64) for sketch in found]
