"""Turns Kubernetes' reasons and messages into a cause and a fix.

`masking` hides the names in a message, `classifier` tries the stage's entries in `tables` on what is left, and
`fixes` puts the names into the entry's fix, or into the general one from `catalogue`.
"""

from triage.diagnosis.messages.catalogue import CATALOGUE, Description
from triage.diagnosis.messages.classifier import classification, classify
from triage.diagnosis.messages.model import Classification, Names, Stage

__all__ = ["CATALOGUE", "Classification", "Description", "Names", "Stage", "classification", "classify"]
