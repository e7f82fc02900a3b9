"""Keeps what the watches report, and works through it key by key."""
