"""The Dockerfile refuses a base on which the controller would fail later."""

import subprocess

import pytest

from testcluster import addon_image
from tests.chart.helm import ROOT

pytestmark = pytest.mark.real_node


@pytest.fixture(scope="module")
def build_without(image_archive, tmp_path_factory):
    """Runs the Dockerfile's last stage on a base that lacks a library.

    No package index can be reached from the cluster, so the built image stands in for the first stage.
    """
    folder = tmp_path_factory.mktemp("buildah")
    buildah = ["buildah", f"--root={folder / 'storage'}", f"--runroot={folder / 'run'}"]
    subprocess.run([*buildah, "pull", "--quiet", f"docker-archive:{image_archive}"], check=True)
    built = f"{addon_image.REPOSITORY}:{addon_image.TAG}"
    last_stage = (ROOT / "Dockerfile").read_text().rpartition("\nFROM ${BASE}\n")[2]

    def build(library):
        context = tmp_path_factory.mktemp("context")
        (context / "Dockerfile").write_text(
            f"FROM {built} AS build\nFROM {built}\nUSER 0\nRUN rm -r /opt/triage /usr/lib/*/{library}*\n{last_stage}"
        )
        command = [*buildah, "build", "--isolation=chroot", "--pull-never", context]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    yield build
    subprocess.run([*buildah, "rmi", "--all", "--force"], check=True)


@pytest.mark.parametrize("library", ["libstdc++.so", "libssl.so"])
def test_the_build_fails_on_a_base_that_lacks_a_library_and_names_it(build_without, library):
    result = build_without(library)
    assert result.returncode
    assert f"ImportError: {library}" in result.stderr
    assert "\npod-triage cannot run on this base image." in result.stderr
