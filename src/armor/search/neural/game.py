"""The game between an actor and an adversary, after Bhardwaj, Xie, Boots, Jiang & Cheng (2023).

The adversary is a dynamics model and twin critics f. It minimises

    gap + β·(Bellman error + the model's misfit),  where  gap = mean of f(s, π) − f(s, baseline),

over logged steps and steps that both policies take in the model. The actor maximises the gap.

In a short run the model is too slow to exploit every place that the log leaves open. So the actor
also pays what the best reply would cost it to first order: its squared departure from the baseline,
times the odds that the roll-outs rather than the log visit that place, over 4β.

Other departures from the paper, for speed: logged steps keep their logged outcomes; roll-outs are
used as they are made, with no buffer; backups use only the target critics; and both policies share
one draw of the baseline's noise, so that the gap is exactly 0 where they agree.
"""

from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.lax import stop_gradient

from armor.models.neural.networks import minibatch
from armor.models.neural.transitions import Steps
from armor.policies.neural import Network

FIGURES = ("advantage", "departure", "bellman_error", "model_misfit")
_ROLL_OUT = 5  # steps, on average
_LOG_SPREADS = (-5.0, 1.0)  # of the model's noise, in typical changes of a state
_MOST_LOG_ODDS = 6.0


class Players(NamedTuple):
    actor: Network
    critics: tuple[Network, Network]
    model: Network


class State(NamedTuple):
    players: Players
    targets: tuple[Network, Network]
    average: Network  # of recent actors, since single ones circle around the solution
    moments: Any
    particles: Array  # states in the model: the actor drives the first half, the baseline the rest


class Foresight(NamedTuple):
    """The model's outputs. The last column of `mean` and `log_spread` is for the reward."""

    mean: Array
    log_spread: Array
    going_on: Array  # a logit
    unlogged: Array  # the logit that a pair is from a roll-out

    @classmethod
    def of(cls, outputs: Array) -> "Foresight":
        mean, raw = jnp.split(outputs[:, :-2], 2, axis=1)
        low, high = _LOG_SPREADS
        return cls(mean, low + (high - low) * jax.nn.sigmoid(raw + 1), *outputs[:, -2:].T)


class Game(eqx.Module):
    """What stays fixed, in the units of `Space` and `Transitions`."""

    steps: Steps
    starts: Array  # where roll-outs begin
    baseline: Network
    noise: Array | None  # the spread that both policies give continuous actions
    departure: Array  # how far logged actions typically lie from the baseline's
    change: Array  # the typical change of each state feature in a step, then the reward's spread
    mean_reward: Array
    state_limits: tuple[Array, Array]
    value_limits: tuple[Array, Array]
    gamma: Array
    beta: Array
    relative: Array  # 1, or 0 to leave the baseline out of the objective
    rates: tuple[Array, Array, Array]  # the adversary's, the actor's and the target critics'
    length: Array  # of the whole training, in steps

    def act(self, policy: Network, states: Array, noise: Array) -> Array:
        """Continuous actions, or the probabilities of discrete ones."""
        if self.noise is None:
            return jax.nn.softmax(policy(states))
        return jnp.clip(policy(states) + self.noise * noise, -1, 1)

    def taken(self, actions: Array, uniform: Array) -> Array:
        """What `act` gave, with discrete actions drawn and coded one-hot."""
        if self.noise is not None:
            return actions
        passed = jnp.sum(jnp.cumsum(actions, axis=1)[:, :-1] < uniform[:, None], axis=1)
        return jax.nn.one_hot(passed, actions.shape[1])

    def pairs(self, states: Array, *actions: Array) -> Array:
        """Inputs for a critic or the model.

        A continuous action enters as a departure from the baseline's. A small network would take
        the raw action for a clue about the state, and learn a false effect of changing it.
        """
        if self.noise is None:
            return jnp.hstack([states, *actions])
        usual = stop_gradient(jnp.clip(self.baseline(states), -1, 1))
        parts = [[states, usual, (each - usual) / self.departure] for each in actions]
        return jnp.concatenate([jnp.hstack(each) for each in parts])

    def values(self, critic: Network, states: Array, *actions: Array) -> list[Array]:
        """f(s, a) for each set of actions, in one pass."""
        if self.noise is None:
            table = critic(states)
            return [jnp.sum(table * each, axis=1) for each in actions]
        return jnp.split(critic(self.pairs(states, *actions))[:, 0], len(actions))

    def imagine(self, seen: Foresight, states: Array, noise: Array) -> tuple[Array, Array, Array]:
        """The next state, the reward and the chance of going on."""
        moves = seen.mean[:, :-1] + jnp.exp(seen.log_spread[:, :-1]) * noise
        following = jnp.clip(states + self.change[:-1] * moves, *self.state_limits)
        reward = self.mean_reward + self.change[-1] * seen.mean[:, -1]
        return following, reward, jax.nn.sigmoid(seen.going_on)

    def misfit(self, seen: Foresight, steps: Steps) -> Array:
        """The negative log likelihood, each term weighted by its spread (Seitzer et al., 2022)."""
        real = jnp.column_stack([steps.following - steps.state, steps.reward - self.mean_reward])
        spread = jnp.exp(seen.log_spread)
        terms = seen.log_spread + ((real / self.change - seen.mean) / spread) ** 2 / 2
        terms = stop_gradient(terms - terms * spread) + terms * stop_gradient(spread)
        endings = optax.sigmoid_binary_cross_entropy(seen.going_on, steps.goes_on)
        return jnp.mean(terms[:, :-1].sum(axis=1) * steps.goes_on + terms[:, -1] + endings)


def warm_loss(game: Game, adversary: tuple[tuple[Network, ...], Network], steps: Steps) -> Array:
    """Before the game, the model fits the log and the critics fit the logged returns."""
    critics, model = adversary
    errors = [game.values(each, steps.state, steps.action)[0] - steps.to_go for each in critics]
    seen = Foresight.of(model(game.pairs(steps.state, steps.action)))
    return game.misfit(seen, steps) + jnp.mean(jnp.stack(errors) ** 2)


def loss(
    players: Players, game: Game, state: State, keys: Array
) -> tuple[Array, tuple[Array, Array]]:
    """What the adversary lowers and the actor raises; then the next particles, and `FIGURES`."""
    size, width = state.particles.shape
    real = minibatch(keys[0], game.steps, size)
    states, choices = jnp.concatenate([real.state, state.particles]), real.action.shape[1]
    noise = jax.random.normal(keys[1], (2 * size, 2 * choices + width))
    now, later, chance = jnp.split(noise, [choices, 2 * choices], axis=1)
    uniform = jax.random.uniform(keys[2], (2, size))

    own, usual = game.act(players.actor, states, now), game.act(game.baseline, states, now)
    driven = jnp.where(jnp.arange(size)[:, None] < size // 2, own[size:], usual[size:])
    actions = jnp.concatenate([real.action, game.taken(stop_gradient(driven), uniform[0])])

    outputs = players.model(game.pairs(states, actions))
    misfit = game.misfit(Foresight.of(outputs[:size]), real)
    imagined = game.imagine(Foresight.of(outputs[size:]), state.particles, chance[size:])
    logged = (real.following, real.reward, real.goes_on)
    following, reward, goes_on = map(jnp.concatenate, zip(logged, imagined, strict=True))

    # The model is adversarial through the gradient of this target.
    onward = stop_gradient(game.act(players.actor, following, later))
    future = jnp.minimum(*(game.values(each, following, onward)[0] for each in state.targets))
    target = jnp.clip(reward + game.gamma * goes_on * future, *game.value_limits)
    values = [game.values(each, states, actions, own, usual) for each in players.critics]
    of_taken, of_own, of_usual = map(jnp.stack, zip(*values, strict=True))
    bellman = jnp.mean((of_taken - target) ** 2)

    unlogged = Foresight.of(outputs).unlogged
    sorting = optax.sigmoid_binary_cross_entropy(unlogged, jnp.arange(2 * size) >= size).mean()
    odds = stop_gradient(jnp.exp(jnp.minimum(unlogged, _MOST_LOG_ODDS)))
    moved = (own - usual) / (1 if game.noise is None else game.noise)
    charge = jnp.mean(odds * jnp.sum(moved**2, axis=1)) / (4 * game.beta)
    gap = jnp.mean(of_own) - game.relative * (jnp.mean(of_usual) + charge)

    carried = uniform[1] < imagined[2] * (1 - 1 / _ROLL_OUT)
    particles = jnp.where(carried[:, None], imagined[0], minibatch(keys[3], game.starts, size))
    figures = [jnp.mean(of_own - of_usual), jnp.mean(jnp.abs(own - usual)), bellman, misfit]
    return gap + game.beta * (bellman + misfit + sorting), (particles, jnp.stack(figures))


@jax.jit
def begin(players: Players, particles: Array) -> State:
    moments = optax.scale_by_adam().init(players)
    return State(players, players.critics, players.actor, moments, particles)


@jax.jit
def play(game: Game, state: State, keys: Array) -> tuple[State, Array]:
    """One step for each row of four keys, and the mean of each of `FIGURES`."""
    state, figures = jax.lax.scan(partial(_step, game), state, keys)
    return state, figures.mean(axis=0)


def _step(game: Game, state: State, keys: Array) -> tuple[State, Array]:
    gradient, (particles, figures) = jax.grad(loss, has_aux=True)(state.players, game, state, keys)
    moves, moments = optax.scale_by_adam().update(gradient, state.moments)
    done = moments.count / game.length
    fast, slow, following = game.rates
    cooling = 0.55 + 0.45 * jnp.cos(jnp.pi * done)
    waiting = jnp.clip(10 * done - 0.5, 0, 1)  # the actor lets the critics settle first
    rates = (slow * cooling * waiting, -fast * cooling, -fast * cooling)
    players = Players(*map(optax.tree.add_scale, state.players, rates, moves))
    targets = optax.incremental_update(players.critics, state.targets, following)
    average = optax.incremental_update(players.actor, state.average, 5 / (5 + game.length))
    return State(players, targets, average, moments, particles), figures
