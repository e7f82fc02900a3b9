"""The headers for a kubeconfig's `as`, `as-uid`, `as-groups` and `as-user-extra`."""

import re
from urllib.parse import quote

from triage.kube.kubeconfig import User

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")


def impersonation_headers(user: User) -> list[tuple[str, str]]:
    """Raise ValueError where the API server would not see what the fields ask for."""
    fields = [("as", "Impersonate-User", user.as_user)] if user.as_user else []
    fields += [("as-uid", "Impersonate-Uid", user.as_uid)] if user.as_uid else []
    fields += [("as-groups", "Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        # The API server puts the name in lower case, and then undoes the escapes.
        name = "Impersonate-Extra-" + quote(key, safe="!#$&'*+^`|").lower()
        fields += [("as-user-extra", name, value) for value in values]
    if fields and not user.as_user.strip():  # HTTP drops the spaces, and an empty name would leave us our own rights.
        raise ValueError("`as` is blank" if user.as_user else f"{fields[0][0]} is set without `as`, the user to act as")
    for field, _, value in fields:
        if _CONTROL.search(value):
            raise ValueError(f"`{field}` has a line break or another control character")
    return [(name, value) for _, name, value in fields]
