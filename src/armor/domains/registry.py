"""Every domain by name. A new one is a file and a line here."""

from collections.abc import Callable
from pathlib import Path

from armor.domains.confounded import CONFOUNDED
from armor.domains.domain import Domain
from armor.domains.features import HOSTILE_FEATURES, feature_domain
from armor.domains.gridworld import gridworld
from armor.domains.hostile import HOSTILE
from armor.domains.marketing import marketing
from armor.domains.model_traps import hybrid, model_fail, model_win
from armor.domains.mountain_car import mountain_car
from armor.domains.random_mdp import random_mdp
from armor.domains.replay_traps import REPLAY_TRAPS
from armor.domains.sepsis import icu_sepsis
from armor.domains.spibb_mdp import spibb_mdp
from armor.errors import InputError, suggest

DOMAINS: dict[str, Callable[[], Domain]] = {
    "marketing": marketing,
    "random-mdp": random_mdp,
    "icu-sepsis": icu_sepsis,
    "features": feature_domain,
    "gridworld": gridworld,
    "model-fail": model_fail,
    "model-win": model_win,
    "hybrid": hybrid,
    "mountain-car": mountain_car,
    "spibb-mdp": spibb_mdp,
    **HOSTILE,
    **CONFOUNDED,
    **HOSTILE_FEATURES,
    **REPLAY_TRAPS,
}


def named_domain(name: str, tables: str | Path | None = None) -> Domain:
    """`tables` is the path of ICU-Sepsis's dynamics.npz, where its package is not installed."""
    if name not in DOMAINS:
        raise InputError(f"There is no domain named {name!r}.", suggest(name, DOMAINS))
    return icu_sepsis(tables) if name == "icu-sepsis" else DOMAINS[name]()
