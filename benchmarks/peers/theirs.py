"""The peers' side of each comparison. Each runs in its own environment, with nothing of ARMOR's."""

import json
from functools import partial

from benchmarks.peers.timing import serve

GAMMA, STEPS, GRIDWORLD_LOGS = 0.95, 20, 5


def _arrays(folder, name):
    import numpy as np

    return dict(np.load(folder / f"{name}.npz"))


def scope_rl_estimates(action, reward, propensity, policy, q):
    from scope_rl.ope import discrete

    kinds = {
        "is": discrete.TrajectoryWiseImportanceSampling,
        "pdis": discrete.PerDecisionImportanceSampling,
        "wis": discrete.SelfNormalizedTIS,
        "cwpdis": discrete.SelfNormalizedPDIS,
        "dr": discrete.DoublyRobust,
        "wdr": discrete.SelfNormalizedDR,
    }
    given = {
        "step_per_trajectory": STEPS,
        "action": action.ravel(),
        "reward": reward.ravel(),
        "pscore": propensity.ravel(),
        "evaluation_policy_action_dist": policy.reshape(action.size, -1),
        "state_action_value_prediction": q.reshape(action.size, -1),
        "gamma": GAMMA,
    }
    return {name: partial(kind().estimate_policy_value, **given) for name, kind in kinds.items()}


def sequential(folder):
    works = scope_rl_estimates(**_arrays(folder, "sequential"))
    return works | {"all six": lambda: [work() for work in works.values()]}


def process(folder):
    """The script that a user of scope-rl would write. The whole process is timed."""
    import pandas as pd

    log = pd.read_parquet(folder / "log.parquet").sort_values(["episode", "step"])
    policy, q = (
        pd.read_csv(folder / f"{name}.csv").pivot(index="state", columns="action").to_numpy()
        for name in ("policy", "q")
    )
    columns = (log[name].to_numpy() for name in ("action", "reward", "propensity"))
    works = scope_rl_estimates(*columns, policy[log["state"]], q[log["state"]])
    print(json.dumps({name: work() for name, work in works.items()}))
    raise SystemExit


def one_step(folder):
    from obp import ope

    arrays = _arrays(folder, "one-step")
    given = {
        "reward": arrays["reward"],
        "action": arrays["action"],
        "pscore": arrays["propensity"],
        "action_dist": arrays["policy"][:, :, None],
        "estimated_rewards_by_reg_model": arrays["q"][:, :, None],
    }
    kinds = {
        "is": ope.InverseProbabilityWeighting,
        "wis": ope.SelfNormalizedInverseProbabilityWeighting,
        "dr": ope.DoublyRobust,
    }
    return {name: partial(kind().estimate_policy_value, **given) for name, kind in kinds.items()}


def bca(folder):
    import numpy as np
    from scipy.stats import bootstrap

    scores = np.load(folder / "scores.npy")
    options = {"n_resamples": 2000, "batch": 100, "alternative": "greater", "rng": 0}
    return {"bca": lambda: bootstrap((scores,), np.mean, **options).confidence_interval.low}


def anytime(folder):
    from estimators.bandits import cs

    rows = json.loads((folder / "rows.json").read_text())

    def interval():
        sequence = cs.Interval()
        for propensity, reward, chance in rows:
            sequence.add_example(propensity, reward, chance)
        return sequence.get(alpha=0.05)

    return {"interval": interval}


def gridworld(folder):
    import numpy as np
    from seldonian.dataset import Episode, RLDataSet, RLMetaData
    from seldonian.RL.Agents.Policies.Softmax import DiscreteSoftmax
    from seldonian.RL.environments.gridworld import Gridworld
    from seldonian.seldonian_algorithm import SeldonianAlgorithm
    from seldonian.spec import createRLSpec

    def table(seed):
        log = _arrays(folder, f"gridworld-{seed}")
        starts = np.flatnonzero(log["step"] == 0)[1:]
        columns = (
            np.split(log[name], starts) for name in ("state", "action", "reward", "propensity")
        )
        episodes = [Episode(*parts) for parts in zip(*columns, strict=True)]
        dataset = RLDataSet(episodes, RLMetaData(["episode_index", "O", "A", "R", "pi_b"]))
        policy = DiscreteSoftmax({}, Gridworld().env_description)
        spec = createRLSpec(dataset, policy, ["J_pi_new_IS >= -0.25"], [0.05], {"gamma": 0.9})
        passed, logits = SeldonianAlgorithm(spec).run(write_cs_logfile=False)
        odds = np.exp(logits) if passed else np.ones((9, 4))
        return (odds / odds.sum(axis=1, keepdims=True)).tolist()

    return {f"log {seed}": partial(table, seed) for seed in range(GRIDWORLD_LOGS)}


if __name__ == "__main__":
    serve(
        {case.__name__: case for case in (sequential, process, one_step, bca, anytime, gridworld)}
    )
