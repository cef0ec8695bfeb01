"""ICU-Sepsis (Choudhary, Gupta and Thomas, 2024): a model fitted to intensive-care records."""

from importlib.util import find_spec
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from armor.domains.domain import Domain, Outcomes, numbered_actions, numbered_states
from armor.errors import InputError
from armor.models.counts import END

_LIVE = 713  # the states after these are death, survival, and an absorbing one


def icu_sepsis(tables: str | Path | None = None) -> Domain:
    """Survival pays 1, and the clinicians' estimated policy makes the log.

    `tables` is the model's `dynamics.npz`; by default, the one in the `icu-sepsis` package.
    """
    path = Path(tables) if tables else _packaged()
    try:
        with np.load(path, allow_pickle=False) as arrays:
            transition, start, logging = arrays["tx_mat"], arrays["d_0"], arrays["expert_policy"]
            state, action, following = np.nonzero(transition[:_LIVE])
            reward = arrays["r_mat"][state, action, following]
    except (OSError, KeyError, ValueError, TypeError, BadZipFile) as error:
        problem = f"These are not the ICU-Sepsis tables ({error})."
        raise InputError(problem, "Give the path of its dynamics.npz.", file=str(path)) from error
    actions = logging.shape[1]
    return Domain(
        name="icu-sepsis",
        outcomes=Outcomes(
            pair=state * actions + action,
            probability=transition[state, action, following],
            next_state=np.where(following < _LIVE, following, END),
            reward=reward,
        ),
        start=start[:_LIVE],
        observed=numbered_states(_LIVE),
        actions=numbered_actions(actions),
        logging=logging[:_LIVE],
        return_range=(0, 1),
    )


def _packaged() -> Path:
    # Found without importing the package, which would register Gym environments.
    package = find_spec("icu_sepsis")
    if package is None or package.origin is None:
        raise InputError(
            "The ICU-Sepsis tables are not installed.",
            "Install the 'sepsis' extra, or give the path of dynamics.npz with --tables.",
        )
    return Path(package.origin).parent / "envs" / "assets" / "dynamics.npz"
