"""The choices that `improve` offers. None needs setting."""

from dataclasses import dataclass

from armor.errors import InputError
from armor.inference.confounding import check_confounding
from armor.logs.log import Log


@dataclass(frozen=True, kw_only=True)
class Method:
    """How to find a candidate, and how to test it.

    Parameters
    ----------
    baseline
        The policy to beat: a file, always:ACTION, logged, estimated, uniform, column:NAME or
        columns:PREFIX. By default, the one that made the log.
    markov
        Assume that the state columns are a Markov state, with no hidden confounder. Needs no
        propensities.
    approximate
        Accept a bound that holds only for large samples. Needs no range.
    confounding
        Adopt only if the gain survives an unlogged factor that multiplies or divides the odds of
        each action by up to this much. Needs --approximate.
    search
        armor, tilt, boosted, tree, linear, neural, or a published one. By default, training picks.
    candidate
        A policy of your own, to test in place of a search.
    test
        A bound such as cut, student-t or bca, on plain importance sampling, in place of our test.
    explore
        The candidate takes a uniformly random action this often, and is tested as such.
    train_share
        The share of the log that the search may see.
    """

    baseline: str | None = None
    markov: bool = False
    approximate: bool = False
    confounding: float | None = None
    search: str | None = None
    candidate: str | None = None
    test: str | None = None
    explore: float = 0.0
    train_share: float | None = None

    @property
    def certifies(self) -> bool:
        return self.markov and not self.approximate

    @property
    def averages_logger(self) -> bool:
        return isinstance(self.baseline, str) and self.baseline == "logged"

    @property
    def fits_baseline(self) -> bool:
        """Whether the baseline is made from the log itself."""
        named = self.baseline if isinstance(self.baseline, str) else ""
        return named == "estimated" or named.startswith("clone") or isinstance(self.baseline, Log)

    @property
    def can_shard(self) -> bool:
        whole = self.markov and (self.fits_baseline or self.approximate)
        return not (whole or self.test or self.search == "neural")

    def check(self, log: Log) -> None:
        """Refuse a reading of the log that the method cannot honour."""
        if self.markov and log.adjust is not None:
            raise InputError(
                "--markov needs states that hold all that matters, and --adjust keeps some out.",
                "Move those columns to --state, or use --approximate without --markov.",
            )
        if self.confounding is not None and log.one_step and log.next_state and self.markov:
            raise InputError(
                "--confounding needs whole episodes, and these rows are separate steps.",
                "Name the episodes with --episode; or leave it out, and read the breaking point.",
            )

    def assumes_no_confounder(self, log: Log) -> bool:
        return self.markov or self.confounding is not None or log.propensity is None

    def __post_init__(self) -> None:
        check_confounding(self.confounding, approximate=self.approximate)
        if not 0 <= self.explore < 1:
            raise InputError(f"--explore is {self.explore}.", "Give a share below 1, like 0.05.")
        if self.train_share is not None and not 0 < self.train_share < 1:
            raise InputError(f"--train-share is {self.train_share}.", "Give a share, like 0.4.")
        if self.search is not None and self.candidate is not None:
            raise InputError("--search and --candidate each name the candidate.", "Give only one.")
        if self.test is not None and self.markov:
            raise InputError("--test and --markov each name the test.", "Give only one.")
