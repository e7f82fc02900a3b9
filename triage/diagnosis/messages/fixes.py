"""Fills the names into a fix."""

from triage.diagnosis.messages.model import Names
from triage.text import printable


def render(template: str, names: Names, subject: str, found: dict[str, str]) -> str:
    """Fill in `template`, whose fields read well even where a name is not known.

    `{image}`, `{container}`, `{volume}` and `{namespace}` bring their noun ("image app:1", or "the image"). `{ns}` is
    a prefix ("ml/"). `{credentials}` is a clause about pull Secrets. `{subject}` and the names in `found` are bare.
    """
    namespace = printable(names.namespace, 63)
    prefix = f"{namespace}/" if namespace else ""
    fields = found | {
        "subject": subject,
        "ns": prefix,
        "namespace": _noun("namespace", namespace),
        "container": _noun("container", printable(names.container, 63)),
        "image": _noun("image", found.get("image") or printable(names.image, 253)),
        "volume": _noun("volume", found.get("volume", "")),
        "credentials": _credentials(prefix, names.pull_secrets),
    }
    return template.format_map(fields)


def _noun(noun: str, name: str) -> str:
    return f"{noun} {name}" if name else f"the {noun}"


def _credentials(prefix: str, secrets: tuple[str, ...]) -> str:
    if not secrets:
        return "if it is private, add a Secret with the registry's login to the pod's imagePullSecrets"
    listed = printable(" or ".join(prefix + secret for secret in secrets), 253)
    return f"that pull Secret {listed} exists and holds a login that may read it"
