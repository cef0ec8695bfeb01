"""A policy as one SQL query."""

from armor.policies.sql.query import policy_sql

__all__ = ["policy_sql"]
