"""Which test answers which request. A new one is a file and a line here."""

from functools import partial

from armor.bounds import BOUNDS, Method
from armor.errors import InputError, suggest
from armor.inference.doubly_robust import DoublyRobustTest
from armor.inference.evidence import MakeTest
from armor.inference.feature_model import FeatureModelTest
from armor.inference.held_out_model import HeldOutModelTest
from armor.inference.paired import PairedTest
from armor.inference.published import ImportanceTest
from armor.logs.log import Log
from armor.models.encoding import states_repeat

_OURS = ("paired", "doubly-robust", "held-out-model")


def chosen_test(
    log: Log, name: str | Method | None, *, markov: bool, approximate: bool
) -> MakeTest:
    """The test named, or the one for these assumptions. It is never weaker than was accepted."""
    if log.continuous_action is not None and (markov or approximate):
        problem = "Continuous actions have only finite-sample tests."
        raise InputError(problem, "Leave out --markov and --approximate.")
    if markov:
        return HeldOutModelTest if states_repeat(log) else FeatureModelTest
    name = name or ("doubly-robust" if approximate else "paired")
    if not (isinstance(name, Method) or name in (*_OURS, *BOUNDS)):
        raise InputError(f"There is no test named {name!r}.", suggest(str(name), [*_OURS, *BOUNDS]))
    if name == "held-out-model":
        raise InputError("This test assumes a Markov state.", "Say --markov --approximate.")
    if name == "paired":
        return PairedTest
    bound = name if isinstance(name, Method) else BOUNDS.get(name)
    if not (approximate or (bound and bound.guaranteed)):
        problem = f"The {bound.name if bound else name} test holds only for large samples."
        raise InputError(problem, "Add --approximate.")
    return partial(ImportanceTest, bound) if bound else DoublyRobustTest
