"""Simulators with exact values."""

from armor.domains.domain import Domain, Outcomes
from armor.domains.registry import DOMAINS, named_domain

__all__ = ["DOMAINS", "Domain", "Outcomes", "named_domain"]
