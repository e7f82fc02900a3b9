"""Finds the table entry that explains a message."""

import re
from functools import cache, lru_cache

from triage.diagnosis.causes import CATEGORY_OF, Category
from triage.diagnosis.messages.fixes import FIXES, FIXES_WITHOUT_SUBJECT, UNKNOWN_FIX, render
from triage.diagnosis.messages.masking import MARK, MAX_LENGTH, Masked, mask
from triage.diagnosis.messages.model import Classification, Names, Stage
from triage.diagnosis.messages.tables import TABLES
from triage.diagnosis.messages.tables.entry import UNKNOWN, Entry
from triage.text import printable

NAME_LIMIT = 253


@lru_cache(maxsize=2048)
def classify(stage: Stage, reason: str, message: str, names: Names) -> Classification:
    """Return what Kubernetes' `reason` and `message` mean at this stage of a pod's life."""
    entry, found = lookup(stage, reason, message)
    found = {field: printable(value, NAME_LIMIT) or '""' for field, value in found.items()}
    if stage is Stage.IMAGE:
        found["image"] = subject = printable(names.image, NAME_LIMIT) or found.get("image", "")
    else:
        subject = "/".join(found[field] for field in ("name", "key") if field in found) or found.get("volume", "")
    cause = entry.cause or _as_cause(reason)
    category = CATEGORY_OF.get(entry.cause, Category.UNKNOWN)
    fix = entry.fix or FIXES.get(entry.cause, UNKNOWN_FIX)
    return Classification(category, cause, render(fix, names, subject, found), subject, entry.vague)


def classification(cause: str, names: Names, subject: str = "") -> Classification:
    """Classify a cause that shows in an object's structure rather than in a message."""
    subject = printable(subject, NAME_LIMIT)
    fixes = FIXES if subject else FIXES | FIXES_WITHOUT_SUBJECT
    fix = render(fixes.get(cause, UNKNOWN_FIX), names, subject, {})
    return Classification(CATEGORY_OF.get(cause, Category.UNKNOWN), _as_cause(cause), fix, subject)


def lookup(stage: Stage, reason: str, message: str) -> tuple[Entry, dict[str, str]]:
    """Return the first entry that fits, and the names that it and the stage pick out of the message."""
    masked = mask(message)
    context = _search(r"\bimage {image}" if stage is Stage.IMAGE else r"\bfor volume(?:Mount)? {volume}", "", masked)
    for entry in _passing_first(stage):
        if entry.reason and not re.fullmatch(entry.reason, reason):
            continue
        if len(message) > MAX_LENGTH and _blames_by_text(entry):
            continue  # The part that was not read may hold a temporary error.
        found = _search(entry.pattern, entry.named, masked)
        if found is not None and _meets_conditions(entry, masked, message):
            return entry, (context or {}) | found
    return Entry(UNKNOWN), context or {}


def _meets_conditions(entry: Entry, masked: Masked, message: str) -> bool:
    if entry.unless and _compile(entry.unless).search(masked.text):
        return False
    return bool(_compile(entry.also).search(masked.text)) and (not entry.check or entry.check(message[:MAX_LENGTH]))


def _blames_by_text(entry: Entry) -> bool:
    return bool(entry.pattern) and CATEGORY_OF.get(entry.cause) is Category.CONFIG


@cache
def _passing_first(stage: Stage) -> tuple[Entry, ...]:
    """Order a table so that a passing error beats a permanent one, wherever their entries were written."""
    return tuple(sorted(TABLES[stage], key=lambda entry: 2 if entry.fallback else _blames_by_text(entry)))


def _search(pattern: str, named: str, masked: Masked) -> dict[str, str] | None:
    for match in _compile(pattern).finditer(masked.text):
        found = {field: masked.reveal(mark) for field, mark in match.groupdict().items() if mark}
        if not named or any(re.fullmatch(named, name) for name in found.values()):
            return found
    return None


@cache
def _compile(pattern: str) -> re.Pattern[str]:
    pattern = re.sub(r"\{([a-z]+)\}", rf"(?P<\1>{MARK})", pattern).replace("{}", MARK)
    return re.compile(pattern, re.IGNORECASE)


def _as_cause(reason: str) -> str:
    """Cut a reason down to what is valid as a metric label and as a condition's reason."""
    return re.sub(r"^[^A-Za-z]+|[^A-Za-z0-9]", "", reason)[:63] or "Unknown"
