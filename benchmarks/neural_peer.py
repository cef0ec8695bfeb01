"""d3rlpy's side of the neural benchmark, which runs in that peer's own environment."""

import json
import sys
import time
from pathlib import Path

import d3rlpy
import numpy as np
import torch
from d3rlpy import algos, preprocessing

from benchmarks.neural_tasks import SEEDS, TASKS, load, returns

BUDGET = 120  # CPU seconds of gradient steps for each run


def config(method, task):
    """d3rlpy's defaults, with the scalers that its own reproductions use."""
    scalers = {"observation_scaler": preprocessing.StandardObservationScaler()}
    if method == "DiscreteCQL":
        return algos.DiscreteCQLConfig(**scalers)
    if task == "Pendulum":
        scalers["action_scaler"] = preprocessing.MinMaxActionScaler()
    if method == "IQL":
        rewards = preprocessing.ReturnBasedRewardScaler(multiplier=1000.0)
        return algos.IQLConfig(reward_scaler=rewards, **scalers)
    return {"TD3+BC": algos.TD3PlusBCConfig, "CQL": algos.CQLConfig}[method](**scalers)


def run(method, task, seed, budget, cache):
    d3rlpy.seed(seed)
    log = {name: np.asarray(values, np.float32) for name, values in load(task, cache).items()}
    dataset = d3rlpy.dataset.MDPDataset(**log)
    learner = config(method, task).create(device="cpu:0")
    silent = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    learner.fit(dataset, n_steps=1, n_steps_per_epoch=1, **silent)  # fits the scalers
    started, steps = time.process_time(), 0
    while (seconds := time.process_time() - started) < budget:
        learner.update(dataset.sample_transition_batch(learner.batch_size))
        steps += 1
    score = returns(task, lambda seen: learner.predict(seen.astype(np.float32))).mean()
    return {"return": score, "steps": steps, "seconds": seconds}


def main(cache):
    torch.set_num_threads(1)
    runs = [
        (method, task, seed, BUDGET)
        for seed in SEEDS
        for task in TASKS
        for method in (["DiscreteCQL"] if task == "CartPole" else ["TD3+BC", "IQL"])
    ]
    for method, task, seed, budget in [("CQL", "HalfCheetah", 0, 15), *runs]:
        path = Path(cache) / f"{method}-{task}-{seed}.json"
        if not path.exists():
            path.write_text(json.dumps(run(method, task, seed, budget, cache)))


if __name__ == "__main__":
    main(sys.argv[1])
