"""Carries out decisions. Every write passes the gate."""
