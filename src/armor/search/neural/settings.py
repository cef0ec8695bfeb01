"""The neural search's settings, and the doors to the code that needs JAX."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

from armor.errors import InputError, suggest
from armor.logs.log import Log
from armor.models.neural import with_jax
from armor.policies.base import Policy
from armor.search.neural.learned import Learned
from armor.search.task import Proposal, Task


@dataclass(frozen=True, kw_only=True)
class Sizes:
    hidden: tuple[int, ...]  # the widths of the actor's and critics' layers
    model_hidden: tuple[int, ...]
    batch: int  # half logged steps, half the model's
    steps: int
    warm_share: float  # steps before the game, for each step in it
    fast_rate: float  # the adversary's
    slow_rate: float  # the actor's
    target_rate: float


PRESETS = {
    "small": Sizes(
        hidden=(64, 64),
        model_hidden=(128, 128),
        batch=128,
        steps=25_000,
        warm_share=0.3,
        fast_rate=1e-3,
        slow_rate=1e-4,
        target_rate=0.02,
    ),
    "paper": Sizes(
        hidden=(256, 256, 256),
        model_hidden=(512, 512, 512),
        batch=256,
        steps=1_000_000,
        warm_share=0.1,
        fast_rate=5e-4,
        slow_rate=5e-7,
        target_rate=0.005,
    ),
}


@dataclass(frozen=True, kw_only=True)
class Neural:
    """How --search neural trains.

    Parameters
    ----------
    pessimism
        More keeps the policy nearer the baseline; less trusts the fitted model more.
    preset
        The networks' sizes: small, which suits a CPU, or paper, which needs a GPU.
    training_steps
        Gradient steps, in place of the preset's number.
    checkpoints
        A folder in which training saves its progress, and from which the same run resumes. By
        default, one within --out.
    absolute
        For comparison only: maximise the worst-case value, not the worst-case gain.
    """

    pessimism: float = 1.0
    preset: str = "small"
    training_steps: int | None = None
    checkpoints: Path | None = None
    absolute: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.pessimism < inf:
            raise InputError(f"--pessimism is {self.pessimism}.", "Give a number above 0, like 1.")
        if self.preset not in PRESETS:
            problem = f"There is no preset named {self.preset!r}."
            raise InputError(problem, suggest(str(self.preset), PRESETS))
        if self.training_steps is not None and self.training_steps < 1:
            raise InputError(f"--training-steps is {self.training_steps}.", "Give 1 or more.")

    @property
    def sizes(self) -> Sizes:
        preset = PRESETS[self.preset]
        return replace(preset, steps=self.training_steps or preset.steps)

    def __call__(self, task: Task) -> Sequence[Proposal]:
        return self.train(task).proposals

    def train(self, task: Task, demonstrations: Log | None = None) -> Learned:
        """Roll-outs start from the log's states, and from those of `demonstrations` too."""
        return with_jax("armor.search.neural.training").train(self, task, demonstrations)

    def clone(self, log: Log, *, seed: int = 0, beside: Log | None = None) -> Policy:
        """A network that acts as `log` did, and is scaled to learn on from the log `beside`."""
        return with_jax("armor.search.neural.cloning").clone(self, log, seed, beside)
