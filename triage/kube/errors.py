"""How a request can fail. Each error reads as one line for the user."""

import re

_FROM_RBAC = re.compile(r'is forbidden: User ".*" cannot \w+ resource ')
_FROM_ADMISSION = ('failed calling webhook "', 'admission webhook "')


class RefusedError(Exception):
    """We ourselves did not send a write. The cluster never heard of it."""


class KubeError(Exception):
    """No usable answer. A write that fails this way may still have been carried out."""

    status = 0
    retry_after = 0.0

    @property
    def changed_nothing(self) -> bool:
        """Whether a write surely did not happen. Admission comes before storage, whatever status a webhook causes."""
        return 400 <= self.status < 500 or any(words in str(self) for words in _FROM_ADMISSION)

    @property
    def is_denial(self) -> bool:
        """Whether the cluster will not have this very write, although it may accept another."""
        return self.status in (400, 403, 413, 422) or any(words in str(self) for words in _FROM_ADMISSION)

    @property
    def lacks_right(self) -> bool:
        """Whether RBAC has refused it, and no admission check."""
        return self.status == 403 and _FROM_RBAC.search(str(self)) is not None

    @property
    def may_pass(self) -> bool:
        """Whether a denial came from a webhook that did not answer."""
        return _FROM_ADMISSION[0] in str(self)


class CredentialsError(KubeError):
    """There is no cluster to talk to, or no way to sign in to it."""


class ApiError(KubeError):
    def __init__(self, status: int, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


class ChangedError(ApiError):
    """The object is gone, or is not the one that we read."""
