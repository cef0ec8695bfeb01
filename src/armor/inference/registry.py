"""Which test answers which request. A new one is a file and a line here."""

from armor.errors import InputError, suggest
from armor.inference.density import DensityTest
from armor.inference.doubly_robust import DoublyRobustTest
from armor.inference.evidence import Test
from armor.inference.held_out_model import HeldOutModelTest
from armor.inference.paired import PairedTest
from armor.inference.published import BcaTest, CutTest, StudentTest
from armor.logs.log import Log
from armor.models.forecast import is_measurement

TESTS: dict[str, type[Test]] = {
    "paired": PairedTest,
    "doubly-robust": DoublyRobustTest,
    "held-out-model": HeldOutModelTest,
    "cut": CutTest,
    "student-t": StudentTest,
    "bca": BcaTest,
}


def chosen_test(log: Log, name: str | None, *, markov: bool, approximate: bool) -> type[Test]:
    """The test named, or the one for these assumptions. It is never weaker than was accepted."""
    for column in log.state.names if markov else ():
        if is_measurement(log, column):
            raise InputError(
                "--markov needs states that repeat, and this column's values seldom do.",
                "Group its values into bands, or use --approximate alone.",
                file=log.source.name,
                column=column,
            )
    if log.continuous_action is not None:
        return DensityTest
    if name is None:
        return HeldOutModelTest if markov else DoublyRobustTest if approximate else PairedTest
    if name not in TESTS:
        raise InputError(f"There is no test named {name!r}.", suggest(name, TESTS))
    if TESTS[name] is HeldOutModelTest:
        raise InputError("This test assumes a Markov state.", "Say --markov --approximate.")
    if TESTS[name].guarantee == "approximate" and not approximate:
        raise InputError(f"The {name} test holds only for large samples.", "Add --approximate.")
    return TESTS[name]
