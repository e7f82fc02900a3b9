"""Policies: reading them, and finding the rules that match a diagnosis."""
