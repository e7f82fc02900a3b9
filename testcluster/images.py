"""Container images made from the host's static busybox."""

import hashlib
import io
import json
import platform
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
_BUSYBOX = Path("/bin/busybox")
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def digest(blob: bytes) -> str:
    return f"sha256:{hashlib.sha256(blob).hexdigest()}"


@dataclass(frozen=True)
class Image:
    manifest: bytes
    config: bytes
    layers: tuple[bytes, ...]

    @property
    def blobs(self) -> dict[str, bytes]:
        return {digest(blob): blob for blob in (self.manifest, self.config, *self.layers)}

    def archive(self, name: str) -> bytes:
        """The image in the OCI layout, as a tar file that containerd imports under `name`."""
        entry = {**_descriptor(MANIFEST_TYPE, self.manifest), "annotations": {"io.containerd.image.name": name}}
        return _tar(
            {
                "oci-layout": b'{"imageLayoutVersion": "1.0.0"}',
                "index.json": json.dumps({"schemaVersion": 2, "manifests": [entry]}).encode(),
                **{f"blobs/{key.replace(':', '/')}": blob for key, blob in self.blobs.items()},
            }
        )


def busybox(command: Sequence[str] = ("sh",), *, unique: str | None = None) -> Image:
    """A runnable image. `unique` adds a last layer that holds this text, so that no node has it cached."""
    layers = (_busybox_layer(),) if unique is None else (_busybox_layer(), _tar({"unique": unique.encode()}))
    config = json.dumps(
        {
            "os": "linux",
            "architecture": _ARCHITECTURES.get(platform.machine(), platform.machine()),
            "config": {"Cmd": list(command), "Env": ["PATH=/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [digest(layer) for layer in layers]},
        }
    ).encode()
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": _descriptor("application/vnd.oci.image.config.v1+json", config),
        "layers": [_descriptor("application/vnd.oci.image.layer.v1.tar", layer) for layer in layers],
    }
    return Image(json.dumps(manifest).encode(), config, layers)


def load(socket: Path, archive: bytes | Path) -> None:
    """Import an OCI or Docker image archive into the node's containerd."""
    source, data = (str(archive), None) if isinstance(archive, Path) else ("-", archive)
    command = ["ctr", f"--address={socket}", "--namespace=k8s.io", "images", "import", source]
    result = subprocess.run(command, input=data, capture_output=True, check=False)
    if result.returncode:
        raise RuntimeError(f"the image could not be imported: {result.stderr.decode()}")


def _descriptor(media_type: str, blob: bytes) -> dict[str, object]:
    return {"mediaType": media_type, "digest": digest(blob), "size": len(blob)}


@cache
def _busybox_layer() -> bytes:
    applets = set(subprocess.check_output([_BUSYBOX, "--list"], text=True).split()) - {"busybox"}
    links = {f"bin/{applet}": "busybox" for applet in sorted(applets)}
    return _tar({"bin": 0o755, "tmp": 0o1777, "bin/busybox": _BUSYBOX.read_bytes(), **links})


def _tar(entries: Mapping[str, bytes | str | int]) -> bytes:
    """Bytes make a file, a string a symbolic link, and a number a folder with that mode."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in entries.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size, member.mode = len(content), 0o755
            elif isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
            else:
                member.type, member.mode = tarfile.DIRTYPE, content
            archive.addfile(member, io.BytesIO(content) if isinstance(content, bytes) else None)
    return buffer.getvalue()
