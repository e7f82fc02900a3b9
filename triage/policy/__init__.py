"""Policies: reading them, and deciding what they ask for a diagnosis."""
