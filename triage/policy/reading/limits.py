"""Bounds on one file or resource, so that one team's enormous policy costs the others next to nothing."""

MAX_RULES = 200  # in a policy; the API server's budget for the CEL rule on unique names allows little more
MAX_ENTRIES = 64  # in any list or mapping of a match
MAX_NAME = 63
MAX_HINT = 500  # it has to fit in a condition's message, after the evidence
MAX_REGEX = 1024
MAX_REGEX_MEMORY = 256 * 1024
MAX_REGEX_WORK = 200_000  # instructions in all of a source's expressions; a plain one takes about one per character
MAX_ERRORS = 100
