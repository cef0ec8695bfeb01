"""Estimates, intervals, risk and selection for policies that the user gives."""
