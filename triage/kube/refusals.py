"""What the body of a refusal says, and who gave it. Only its start is read, since a webhook chooses its length."""

import json
import re

LONGEST_REFUSAL = 2**16

# The API server's flow control answers with this plain text. Whatever a webhook says comes inside a Status.
_FLOW_CONTROL = b"Too many requests, please try again later."
# A Status that was cut off is not JSON any more, so its message is taken up to the last whole character.
_MESSAGE = re.compile(r'\s*\{.*?"message"\s*:\s*"((?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+)', re.DOTALL)


def is_flow_control(status: int, body: bytes) -> bool:
    return status == 429 and body.startswith(_FLOW_CONTROL)


def message_in(body: bytes) -> str:
    """Return the message of a Status, or all of any other body."""
    text = body.decode(errors="replace")
    return str(json.loads(f'"{found[1]}"', strict=False)) if (found := _MESSAGE.match(text)) else text
