"""Bounds on one file or resource, so that one team's enormous policy costs the others next to nothing."""

MAX_BYTES = 256 * 1024  # as UTF-8
MAX_FILE_BYTES = 4 * MAX_BYTES + 4  # the same text as UTF-32: no more than this is taken from a file
MAX_DOCUMENTS = 200
MAX_DEPTH = 20  # a policy in a List, with kubectl's managedFields, needs about half
MAX_NODES = 10_000  # keys and values, with each alias counted as all that it stands for
MAX_RULES = 200  # in a policy; the API server's budget for the CEL rule on unique names allows little more
MAX_ENTRIES = 64  # in any list or mapping of a match
MAX_NAME = 63
MAX_HINT = 500  # it has to fit in a condition's message, after the evidence
MAX_REGEX = 1024
MAX_REGEX_MEMORY = 256 * 1024
MAX_REGEX_WORK = 200_000  # instructions in all of a source's expressions; a plain one takes about one per character
MAX_ERRORS = 100
