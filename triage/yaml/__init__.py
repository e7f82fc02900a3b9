"""Reads YAML and JSON, and gives the line and the cause of whatever is wrong with it.

`parsing` turns a file that a person wrote into the tree of `nodes`, which knows its lines. `dumps` turns what kubectl
printed straight into JSON, because a dump can be too large for a tree. `values` reads and writes kubeconfigs. All
use `decoding` and `events`.
"""
