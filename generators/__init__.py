"""Writes the files in this repository that are made from the code. It is not part of the wheel."""
