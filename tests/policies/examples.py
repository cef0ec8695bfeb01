"""One policy of each kind, and rows that reach every branch of them."""

from dataclasses import replace
from itertools import product

import numpy as np

from armor.policies.amendment import amendment
from armor.policies.base import DEFER
from armor.policies.boosted import BoostedPolicy
from armor.policies.coding import Coding
from armor.policies.ensemble import Ensemble, Term, Tree
from armor.policies.layered import laid_over
from armor.policies.linear import Feature, LinearPolicy
from armor.policies.scope import Condition, scoped
from armor.policies.table import TablePolicy, everywhere, running_system
from armor.policies.tree import Split, TreePolicy

OFFER = ("offer",)
KEYS = (("none",), ("o'clock",), ("10",))
BASELINE = everywhere(OFFER, dict(zip(KEYS, (0.5, 0.3, 0.2), strict=True)))
TABLE = TablePolicy(
    action_columns=OFFER,
    own_keys=KEYS,
    own_columns=("region", "age"),
    states=(("north", "30"), ("007", "30"), ("7", "41.5"), ("", "30"), ("東京'--", "")),
    table=np.array([[1, 0, 0], [0, 1, 0], [0.1, 0.2, 0.7], [0.25, 0, 0], [0, 0, 1]]),
    fallback=BASELINE,
)
TREE = TreePolicy(
    action_columns=OFFER,
    own_keys=(KEYS[1], DEFER),
    own_columns=("age", "region"),
    splits=(
        Split("age", yes=1, no=~0, threshold=35.0, missing_is_yes=True),
        Split("region", yes=~1, no=~2, labels=("north", "7", "")),
    ),
    table=np.array([[1, 0], [0.4, 0.6], [0.1, 0.2]]),
    fallback=running_system(OFFER),
)
LINEAR = LinearPolicy(
    action_columns=OFFER,
    own_keys=KEYS,
    own_columns=("age", "region"),
    features=(
        Feature("age", centre=35, scale=10),
        Feature("age", label=""),
        Feature("region", label="north"),
        Feature("region", label="7"),
    ),
    weights=np.random.default_rng(0).normal(size=(5, 3)),
)
LIMITED = replace(TABLE, available="stock")
EXPLORING = everywhere(
    OFFER, {KEYS[0]: 0.05, KEYS[2]: 0.05}, fallback=replace(TREE, fallback=TABLE)
)
AMENDMENT = amendment(
    action_columns=OFFER,
    actions=KEYS,
    state_columns=["region"],
    states=[("north",), ("7",), ("",)],
    keep=np.array([[0.25, 1, 1], [0, 0.5, 1], [1, 0.9, 0.3]]),
    instead=np.array([[0, 1, 0], [0, 0.2, 0.8], [1, 0, 0]]),
).tested_against(running_system(OFFER))
SCOPE = (
    Condition(text="age>30", column="age", relation=">", limit=30),
    Condition(text="region!=007", column="region", relation="!=", labels=("007",)),
)
_KNOWN = (Coding("age", edges=(30, 40.5), missing=True), Coding("region", ("north", "7", "")))
_NOISE = np.random.default_rng(1).normal
BOOSTED = BoostedPolicy(
    action_columns=OFFER,
    own_keys=KEYS,
    own_columns=("age", "region"),
    model=Ensemble(
        _NOISE(size=2),
        _KNOWN,
        (Term((0,), (_NOISE(size=(4, 2)),)), Term((0, 1), (_NOISE(size=(4, 2)), np.eye(3, 2)))),
        (Tree(TREE.splits, (0.5, -1.0, 2.0), 0), Tree((), (0.1,), 1)),
    ),
    weights=_NOISE(size=(2, 3)),
    shares=BASELINE.table[0],
    available="stock",
    fallback=BASELINE,
)
POLICIES = {
    "table": TABLE,
    "tree": TREE,
    "linear": LINEAR,
    "limited": LIMITED,
    "layered": laid_over(TREE, TABLE).tested_against(TABLE),
    "exploring": EXPLORING,
    "wary tree": replace(TREE, known=(replace(_KNOWN[0], missing=False), _KNOWN[1])),
    "wary linear": replace(LINEAR, known=(_KNOWN[1],), fallback=BASELINE),
    "boosted": BOOSTED,
    "tilted": replace(BOOSTED, shares=None, weights=BOOSTED.weights * [1, 1, 1e3], fallback=TABLE),
    "scoped": scoped(LINEAR, TABLE, SCOPE),
    "amended": laid_over(replace(AMENDMENT, available="stock"), LINEAR),
}

_CELLS = product(
    ["north", " north ", "007", "7", "7.0", None, "東京'--", "unseen"],
    [30, 35, 41.5, None],
    ["", "none|10", "o'clock | none"],
)
EACH_ROW = [dict(zip(("region", "age", "stock"), cells, strict=True)) for cells in _CELLS]
ROWS = {name: [row[name] for row in EACH_ROW] for name in EACH_ROW[0]}
