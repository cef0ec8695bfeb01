"""Wording that the terminal and the pages share."""

from collections.abc import Callable, Mapping
from typing import Any

from armor.inference.verdict import Conclusion
from armor.report.text import rough

_LARGEST_GAMMA = 100


def outcome_of(outcome: str, is_cost: bool, record: Mapping[str, Any]) -> str:
    settings = record.get("settings", {})
    capped, priced = (settings.get(name) is not None for name in ("cap", "price"))
    price = " plus price" if is_cost else " net of price"
    return "capped " * capped + outcome + price * priced


def hidden_bias(verdict: Conclusion) -> str:
    if (gamma := verdict.breaking_point) is None or gamma <= 1:
        return ""
    most = f"{_LARGEST_GAMMA}-fold or more" if gamma >= _LARGEST_GAMMA else f"up to {_fold(gamma)}"
    words = f"The gain survives an unlogged factor that changes the odds of an action {most}."
    if verdict.strongest_confounder:
        column, strength = verdict.strongest_confounder
        words += (
            f" Leaving out {column}, the strongest logged column, would have changed them "
            f"{_fold(strength)}."
        )
    return words


def _fold(gamma: float) -> str:
    return f"{gamma:.2f}-fold" if gamma < 2 else f"{float(f'{gamma:.2g}'):,g}-fold"


def personalising(verdict: Conclusion, named: Callable[[str], str]) -> str:
    if not (found := verdict.personalising) or verdict.confounding:  # worst cases do not compare
        return ""
    action, word = f"“{named(found.action)}”", "saves" if verdict.is_cost else "gains"
    allowed = " within your limits" * bool(verdict.finding.guardrails)
    opening = {
        "rule": f"Yes. Choosing case by case beats the best single action{allowed}, {action}.",
        "action": f"No. Giving everyone {action} does better than the rules that were tested.",
        "unclear": f"The log cannot tell. Giving everyone {action} may do just as well.",
    }
    rule, single = (rough(gain, signed=True) for gain in (found.rule_gain, found.action_gain))
    return (
        f"{opening[found.better]} Per episode, the best rule {word} about {rule}, and that action "
        f"alone about {single}. These are estimates, with no guarantee."
    )
