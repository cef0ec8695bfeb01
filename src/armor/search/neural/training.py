"""From a task to a trained actor: imitate the baseline, warm the adversary up, and play."""

from dataclasses import replace
from math import ceil, sqrt

import jax
import numpy as np
from jax.tree_util import Partial

from armor import progress
from armor.errors import InputError
from armor.kernel.arrays import Floats
from armor.logs.log import Log
from armor.models.neural import MOST_GAMMA
from armor.models.neural.networks import fit, keys_from, new_network, single
from armor.models.neural.space import Space
from armor.models.neural.transitions import Transitions
from armor.policies.file import can_save
from armor.policies.neural import Network, Networked, NeuralController
from armor.search.neural.checkpoints import Checkpoint
from armor.search.neural.cloning import reference_for
from armor.search.neural.game import FIGURES, Game, Players, State, begin, play, warm_loss
from armor.search.neural.learned import Learned
from armor.search.neural.settings import Neural, Sizes
from armor.search.task import Proposal, Task

_FEWEST_ROUNDS = 20  # each ends with a checkpoint and a point on the curves
_LONGEST_ROUND = 2000  # steps
_MOST_STARTS = 50_000  # from each log
_NOISE = (0.1, 0.3)  # the least and most with which continuous actions are tried
_SHARES = (0.1, 0.25, 0.5, 1.0)  # of discrete decisions, taken over from the baseline
_MOVES = ((0.25, 1), (0.5, 1), (1, 1), (1, 0.6), (1, 0.3))  # towards the actor; noise that is left


def train(settings: Neural, task: Task, demonstrations: Log | None) -> Learned:
    logs = [task.log] if demonstrations is None else [task.log, demonstrations]
    seed, gamma = task.question.seed, min(task.question.gamma, MOST_GAMMA)
    reference = reference_for(settings, task.baseline, logs, seed)
    space = Space.of_policy(reference)
    data = Transitions.of(task.log, space, gamma)
    game = set_up(settings, reference, data, [space.states(log.state) for log in logs], gamma)
    actor, figures = _played(settings, game, seed)
    if not actor.fits(space.inputs, space.outputs):
        cure = "Look for extreme values in the states and rewards, or raise --pessimism."
        raise InputError("Training diverged.", cure, file=task.log.source.name)

    in_log_units = figures * [data.scale, 1, data.scale**2, 1]
    steps = _round_steps(settings.sizes) * np.arange(1, len(figures) + 1)
    curves = {"step": steps.tolist(), **dict(zip(FIGURES, in_log_units.T.tolist(), strict=True))}
    policy, milder = _policies(task, reference, actor)
    proposals = [Proposal(each) for each in milder]
    return Learned(
        policy=policy, reference=reference, proposals=proposals, gamma=gamma, curves=curves
    )


def set_up(
    settings: Neural, reference: Networked, data: Transitions, visited: list[Floats], gamma: float
) -> Game:
    steps, sizes, noise = data.steps, settings.sizes, None
    if isinstance(reference, NeuralController):
        noise = np.clip(reference.spread / Space.of_policy(reference).half_range, *_NOISE)
    misses = np.clip(reference.network.in_blocks(steps.state), -1, 1) - steps.action
    count = min(max(map(len, visited)), _MOST_STARTS)
    spaced = [states[np.linspace(0, len(states) - 1, count).astype(int)] for states in visited]
    starts = np.vstack(spaced)
    low, high = starts.min(axis=0), starts.max(axis=0)
    changes = np.column_stack([steps.following - steps.state, steps.reward - steps.reward.mean()])
    parts = {
        "steps": steps,
        "starts": starts,
        "baseline": reference.network,
        "noise": noise,
        "departure": np.maximum(np.sqrt(np.mean(misses**2, axis=0)), _NOISE[0]),
        "change": np.maximum(np.sqrt(np.mean(changes**2, axis=0)), 1e-4),
        "mean_reward": steps.reward.mean(),
        "state_limits": (low - (high - low) / 4, high + (high - low) / 4),
        "value_limits": data.value_limits,
        "gamma": gamma,
        # One action's share of a return's spread falls as the root of the steps that make it up.
        "beta": 2 * sqrt(data.reach) / settings.pessimism,
        "relative": not settings.absolute,
        "rates": (sizes.fast_rate, sizes.slow_rate, sizes.target_rate),
        "length": sizes.steps,
    }
    return Game(**jax.device_put(single(parts)))


def opening(game: Game, sizes: Sizes, rng: np.random.Generator) -> State:
    """The actor as the baseline, and an adversary that has yet to learn."""
    width, actions = game.steps.state.shape[1], game.steps.action.shape[1]
    pair = width + actions * (1 if game.noise is None else 2)
    inputs, outputs = (width, actions) if game.noise is None else (pair, 1)
    level = float(np.mean(np.asarray(game.steps.to_go)))
    first, second = (new_network(rng, inputs, sizes.hidden, outputs, level) for _ in range(2))
    model = new_network(rng, pair, sizes.model_hidden, 2 * (width + 1) + 2)
    particles = rng.choice(np.asarray(game.starts), sizes.batch // 2)
    return begin(Players(game.baseline, (first, second), model), particles)


def _round_steps(sizes: Sizes) -> int:
    return min(ceil(sizes.steps / _FEWEST_ROUNDS), _LONGEST_ROUND)


def _played(settings: Neural, game: Game, seed: int) -> tuple[Network, Floats]:
    """The averaged actor, and each round's figures. A resumed run ends as an unbroken one does."""
    sizes, rng = settings.sizes, np.random.default_rng([seed, 0])
    checkpoint = Checkpoint(settings.checkpoints, "game", (sizes, seed), game)
    state, figures = opening(game, sizes, rng), np.zeros((0, len(FIGURES)))
    if saved := checkpoint.load((state, figures)):
        state, figures = saved
    else:
        progress.stage("Fitting the model")
        keys = keys_from(rng, ceil(sizes.warm_share * sizes.steps))
        adversary = fit(state.players[1:], Partial(warm_loss, game), game.steps, keys)
        state = begin(Players(game.baseline, *adversary), state.particles)
        checkpoint.save((state, figures))
    length = _round_steps(sizes)
    while (done := len(figures) * length) < sizes.steps:
        progress.stage(f"Training (step {done:,} of {sizes.steps:,})")
        keys = keys_from(np.random.default_rng([seed, 1 + done]), length, 4)
        state, means = play(game, state, keys)
        figures = np.vstack([figures, means])
        checkpoint.save((state, figures))
    return single(state.average), figures


def _policies(
    task: Task, reference: Networked, actor: Network
) -> tuple[Networked, list[Networked]]:
    """The policy that stands alone, and those to test, from the mildest to the boldest."""
    space, available = Space.of_policy(reference), task.log.available
    if isinstance(reference, NeuralController):
        spread = reference.spread / space.half_range

        def towards(part: float) -> Network:
            return jax.tree.map(lambda old, new: old + part * (new - old), reference.network, actor)

        milder = [space.policy(towards(part), left * spread) for part, left in _MOVES]
        return space.policy(actor), milder
    fallback = task.baseline
    if not can_save(fallback):
        fallback = reference
    mixed = [space.policy(actor, share=s, fallback=fallback, available=available) for s in _SHARES]
    alone = mixed[-1] if available else replace(mixed[-1], fallback=None)
    return alone, [*mixed[:-1], alone]
