"""Turns Kubernetes' reasons and messages into a cause and a fix.

`masking` hides the names in a message, `classifier` tries the stage's entries in `tables` on what is left, and
`fixes` puts the names into the entry's fix, or into the usual one for its cause.
"""

from triage.diagnosis.messages.classifier import classification, classify
from triage.diagnosis.messages.model import Classification, Names, Stage

__all__ = ["Classification", "Names", "Stage", "classification", "classify"]
