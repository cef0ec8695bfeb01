"""A log whose episodes span Parquet files, small enough to read whole too."""

import uuid

import numpy as np
import pandas as pd

import armor
from armor.policies.table import everywhere

READING = {"state": "segment,interest"}
SMALL_SHARDS = {"shard_rows": 3500}
UNIT = {"return_range": (0, 1)}


def visits(episodes=8000):
    log = armor.domains.named_domain("marketing").simulate(episodes, seed=3)
    rng, episode = np.random.default_rng(0), log.episode
    codes = {name: column.labels for name, column in log.state.columns.items()}
    actions = np.array([key[0] for key in log.actions])
    region = np.where(np.arange(episodes) == 5, "rare", rng.choice(["north", "south"], episodes))
    frame = pd.DataFrame(
        {
            "episode": episode,
            "step": log.step,
            **{name: np.array(labels)[own] for name, (own, labels) in codes.items()},
            "action": actions[log.action],
            "code": log.action,
            "reward": log.reward,
            "propensity": log.propensity,
            "complaint": rng.random(log.steps) < 0.05,
            "household": episode * 2 // 5,
            "name": [f"v{number}" for number in episode],
            "uuid": np.array([str(uuid.UUID(bytes=rng.bytes(16))) for _ in region])[episode],
            "region": region[episode],
            "rule": actions[log.step % 2],
        }
    )
    return frame.sample(frac=1, random_state=0).reset_index(drop=True)


def written(frame, folder):
    folder.mkdir(exist_ok=True)
    for place, rows in enumerate(np.array_split(np.arange(len(frame)), 3)):
        frame.iloc[rows].to_parquet(folder / f"part-{place}.parquet", index=False)
    return folder


def mild_policy():
    logger = armor.domains.named_domain("marketing").simulate(10).logging_policy
    return everywhere(["action"], {("article",): 0.15}, fallback=logger)
