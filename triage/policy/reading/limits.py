"""Limits on a policy's fields, so that one team's enormous policy cannot delay the other teams."""

MAX_RULES = 200  # The API server's cost limit for the CEL rule on unique names allows a policy few more than this.
MAX_ENTRIES = 64  # This applies to each list or mapping of a match.
MAX_NAME = 63
MAX_HINT = 500  # A hint has to fit in a condition's message, after the evidence.
MAX_REGEX = 1024
MAX_REGEX_MEMORY = 256 * 1024
MAX_REGEX_WORK = 200_000  # This counts the RE2 instructions of a whole file. Plain text takes about one per character.
MAX_ERRORS = 100
