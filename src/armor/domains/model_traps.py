"""ModelFail, ModelWin and their Hybrid (Thomas and Brunskill, 2016).

The policy to evaluate in each is the logger with its two actions swapped: `swapped(domain)`.
"""

import numpy as np
from scipy.special import expit

from armor.domains.domain import Domain, Outcomes, numbered_actions
from armor.models.counts import END
from armor.policies.table import TablePolicy
from armor.tables.columns import NumberColumn, Rows

_Outcome = tuple[int, float, int, float]


def model_fail() -> Domain:
    """The first action decides the second step's reward, but all three states look alike."""
    return _domain("model-fail", _hidden_branch(then=END), [0, 0, 0], [2, 2, 2], 2, 1)


def model_win() -> Domain:
    """Ten noisy gambles in a row, which a model learns far sooner than weights do."""
    return _domain("model-win", _gambles(home=0), [0, 1, 2], [1, 0, 0], 20, 10)


def hybrid() -> Domain:
    """ModelFail and then ModelWin: weights suit the first two steps, and a model the rest."""
    outcomes = _hidden_branch(then=3) + _gambles(home=3)
    return _domain("hybrid", outcomes, [0, 0, 0, 1, 2, 3], [2, 2, 2, 1, 0, 0], 22, 11)


def swapped(domain: Domain) -> TablePolicy:
    return domain.policy(domain.logging[:, ::-1])


def _hidden_branch(then: int) -> list[_Outcome]:
    paid = [(pair, 1.0, then, 1.0 if pair < 4 else -1.0) for pair in range(2, 6)]
    return [(0, 1.0, 1, 0.0), (1, 1.0, 2, 0.0), *paid]


def _gambles(home: int) -> list[_Outcome]:
    outcomes = [(2 * home + pair, 1.0, home, 0.0) for pair in range(2, 6)]
    for action, chance in enumerate((0.4, 0.6)):
        pair = 2 * home + action
        outcomes += [(pair, chance, home + 1, 1.0), (pair, 1 - chance, home + 2, -1.0)]
    return outcomes


def _domain(
    name: str, outcomes: list[_Outcome], looks: list[int], odds: list[int], steps: int, most: int
) -> Domain:
    """`looks` is what each state is logged as, and `odds` its log odds of action 0."""
    first = expit(np.array(odds, dtype=np.float64))
    return Domain(
        name=name,
        outcomes=Outcomes.listed(outcomes),
        start=np.eye(1, len(looks))[0],
        observed=Rows({"state": NumberColumn(np.array(looks))}, len(looks)),
        actions=numbered_actions(2),
        logging=np.column_stack([first, 1 - first]),
        horizon=steps,
        return_range=(-most, most),
        reward_range=(-1, 1),
    )
