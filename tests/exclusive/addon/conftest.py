import pytest

from testcluster import addon_image
from testcluster.namespace import Namespace
from tests.exclusive.addon.tools import NAME, Release, remove_crds

RESTRICTED = {"pod-security.kubernetes.io/enforce": "restricted"}


@pytest.fixture(scope="module")
def no_crds():
    """The module starts without the CRDs, and leaves none, and so no policy."""
    remove_crds()
    yield
    remove_crds()


@pytest.fixture(scope="session")
def image_archive():
    if not addon_image.archive().exists():
        pytest.fail("the image is not built: run `make test-image` outside the cluster", pytrace=False)
    return addon_image.archive()


@pytest.fixture(scope="session")
def image(cluster, image_archive):
    cluster.import_image(image_archive)
    return f"{addon_image.REPOSITORY}:{addon_image.TAG}"


@pytest.fixture(scope="class")
def new_release(api, image, no_crds):
    """Makes a release that is yet to be installed, in a namespace that admits only restricted pods."""
    made = []

    def create(name=NAME):
        made.append(Release(Namespace.fresh(api, "addon", RESTRICTED), name))
        return made[-1]

    yield create
    for each in made:
        for pod in each.pods():  # pytest shows this if a test has failed
            if "running" in pod["status"].get("containerStatuses", [{}])[0].get("state", {}):
                print(each.ns.logs(pod)[-5000:])
        each.uninstall()
        api.delete("Namespace", each.ns.name)


@pytest.fixture(scope="class")
def release(new_release):
    return new_release()
