"""Image pulls: the kubelet, containerd, CRI-O, Docker, and the registries behind them."""

from triage.diagnosis.messages.tables import passing
from triage.diagnosis.messages.tables.entry import UNKNOWN, Entry

_NODE_FIX = "Wait, or ask a cluster administrator to check the node's disk and its stored copy of {image}."
_CLAUSE = r"(?:^|[:=;,\[] ?)"  # A registry's one-word error code opens a clause.
_STATUS = r"(?:\b(?:status|code|StatusCode|HTTP|registry)[ :=]{1,3}|{}\]?: )"
_SHORT_NAME = r"short name mode is enforcing|{} did not resolve to an alias"

ENTRIES = (
    # The kubelet settles these without asking a registry.
    Entry("InvalidImageName", reason="InvalidImageName"),
    Entry("ErrImageNeverPull", reason="ErrImageNeverPull"),
    Entry("RuntimeFailure", rf"^(?!.{{0,1000}}(?:{_SHORT_NAME}))", _NODE_FIX, reason="ImageInspectError"),
    Entry("RegistryUnavailable", reason="RegistryUnavailable"),
    Entry(
        UNKNOWN,
        r"^(?:Back-off pulling image {}(?:: ErrImagePull)?|(?:Error: )?(?:ErrImagePull|ImagePullBackOff))?$",
        "Read the pod's events to see why {image} cannot be pulled.",
        vague=True,
    ),
    # The node is at fault.
    Entry("RuntimeFailure", passing.NODE, _NODE_FIX),
    # The network or the registry is at fault. These share a fix, because one outage shows as several of them.
    Entry(
        "RegistryUnavailable",
        passing.CERTIFICATE,
        "Ask a cluster administrator to check that the node trusts the certificate of the registry of {image}.",
    ),
    Entry("RegistryUnavailable", passing.ANY),
    Entry("RegistryUnavailable", r"\bquota\b|limit (?:exceeded|reached)|exceeded.{0,40} limit|because of no progress"),
    # No answer from the registry itself: "Forbidden" or 404 here is a proxy's or an ingress's.
    Entry(
        "RegistryUnavailable",
        r"failed to do request|\b(?:Get|Head|Post) {}: (?:Forbidden|Not Found)|pinging (?:container|docker) registry"
        r"|proxy authentication|404 page not found|default backend|404 response body: invalid character",
    ),
    # A token service that is not found says nothing about the image.
    Entry("RegistryUnavailable", r"(?:fetch (?:anonymous|oauth)|bearer) token: [^:]{0,80}(?:: )?\b404\b"),
    Entry(
        "RegistryUnavailable",
        r"(?:token|request|signature|credentials?) (?:has |have |is )?expired|expired ?token",
        "Wait for the login to the registry of {image} to be renewed, or renew it.",
    ),
    # The image was found and could be read, so a later refusal or gap is a fault in the transfer.
    Entry(
        "RegistryUnavailable",
        r"httpRead(?:er)?Seeker|failed to copy|could not fetch content|content at {} not found|short read"
        r"|(?:reading|fetching|copying) (?:config )?blob|blob[ _]unknown|unknown blob|pulling image configuration"
        r"|unexpected commit (?:digest|size)|digest did not match|verification failed for digest|download failed"
        r"|from manifest list: determining manifest MIME type|fetching target platform image",
    ),
    Entry(
        "RuntimeFailure",
        r"(?:content digest|blob|lease|snapshot|bucket) {}:? (?:not found|does not exist)|lease does not exist"
        r"|failed to (?:extract|register) layer|extraction snapshot|failed (?:to )?commit|(?:layer|image) not known"
        r"|image store|ref {} locked|failed to get reader from content store|failed precondition"
        r"|(?:error getting|failed to get) credentials",
        _NODE_FIX,
    ),
    # The errors from here on are permanent.
    Entry("InvalidImageName", r"invalid reference format|couldn't parse image (?:name|reference)"),
    Entry("ErrImageNeverPull", r"is not present with pull policy of Never"),
    # Not InvalidImageName, which needs no wait and is exempt from the breaker: a node's settings decide this.
    Entry("ImageNotFound", _SHORT_NAME, "Put the registry's host in front of the name of {image}."),
    Entry(
        "ImageNotFound",
        r"no match for platform|no matching manifest for|no image found in (?:manifest list|image index)"
        r"|image operating system {} cannot be used",
        "Build {image} for the node's processor and operating system, or select nodes that it was built for.",
    ),
    Entry(
        "ImageNotFound",
        r"media type {} is no longer supported|schema 1 (?:is )?not supported|manifest version 2, schema 1"
        r"|Pulling Schema 1 images",
        "Rebuild and push {image} with a current tool, since the node no longer reads its format.",
    ),
    Entry(
        "ImagePullDenied",
        r"source image rejected|signature validation failed|signature was required",
        "Sign {image} with a key that the cluster trusts, or use an image that its policy allows.",
    ),
    Entry(
        "ImagePullDenied",
        r"412 Precondition Failed|cannot be pulled due to configured policy|blocking policy configured in Xray"
        r"|is not signed (?:in|by) (?:notary|cosign)",
        "Make {image} meet its registry's rules on signatures and vulnerabilities, or use another image.",
    ),
    Entry(
        "ImagePullDenied",
        r"pull access denied|access to the resource is denied|access forbidden|not authorized|insufficient_scope"
        r"|authentication (?:is )?required|authorization failed|no basic auth credentials|bad credentials"
        r"|incorrect username or password|unable to retrieve auth token: invalid|402 Payment Required"
        rf"|{_CLAUSE}(?:denied|unauthorized|forbidden|access denied)(?: ?[:;,\])]|$)|{_STATUS}40[13]\b"
        r"|401 Unauthorized|403 Forbidden",
    ),
    Entry(
        "ImageNotFound",
        r"failed to resolve (?:reference {}|image): (?:{}: )?not found|unpack image {}: {}: not found"
        r"|registry endpoint: {} not found|manifest {} in {}: not found|requested image not found"
        r"|\b(?:manifest for|repository|artifact|project|image|tag) {} not found|was deleted or has expired"
        r"|(?:manifest|repository|repo) (?:not found|does not exist)|(?:manifest|name)[ _]unknown|name not known"
        rf"|named manifest is not known|NAME_INVALID|{_STATUS}404\b|404 Not Found",
    ),
)
