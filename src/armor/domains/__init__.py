"""Simulators with exact values."""
