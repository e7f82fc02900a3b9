# Any image with Python 3.11 or later as `python3`, its venv module, and libstdc++.
ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ONLY_BINARY=:all:
WORKDIR /src
COPY requirements.txt requirements-build.txt ./
# pip and the build backend get a venv of their own, which stays behind.
# Both secrets are optional: `pip` is a pip.conf that names a mirror, and `ca` a CA bundle to reach it with.
RUN --mount=type=secret,id=pip --mount=type=secret,id=ca \
    if [ -s /run/secrets/pip ]; then export PIP_CONFIG_FILE=/run/secrets/pip; fi \
    && if [ -s /run/secrets/ca ]; then export PIP_CERT=/run/secrets/ca; fi \
    && python3 -m venv /opt/tools \
    && python3 -m venv --without-pip /opt/triage \
    && /opt/tools/bin/pip install --quiet --require-hashes -r requirements-build.txt \
    && /opt/tools/bin/pip --python /opt/triage/bin/python install --quiet --no-compile --require-hashes -r requirements.txt
COPY pyproject.toml README.md ./
COPY triage triage
RUN /opt/tools/bin/pip wheel --quiet --no-index --no-deps --no-build-isolation --wheel-dir dist . \
    && /opt/tools/bin/pip --python /opt/triage/bin/python install --quiet --no-compile --no-index dist/*.whl \
    && python3 -m compileall -q -j0 --invalidation-mode unchecked-hash /opt/triage/lib

FROM ${BASE}
LABEL org.opencontainers.image.title="pod-triage" \
      org.opencontainers.image.description="Says why a Kubernetes pod is stuck or failed, and ends its workload when a rule asks."
# The official images ship the standard library without bytecode, and a read-only root cannot cache it.
RUN python3 -c "import compileall, re, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2, rx=re.compile('/(tests?|site-packages|idlelib|lib2to3|tkinter)/'))"
COPY --from=build /opt/triage /opt/triage
ENV PATH=/opt/triage/bin:/usr/local/bin:/usr/bin:/bin PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
USER 65532:65532
# The build fails here if the base lacks a library. Some modules are otherwise loaded only when a policy needs them.
# This imports every native module of the dependencies, and every module of ours for the standard library that it uses.
RUN python3 -c "import importlib, pathlib, sysconfig; \
root = pathlib.Path(sysconfig.get_path('platlib')); \
files = [file.relative_to(root) for file in [*root.rglob('*.so'), *root.glob('triage/**/[!_]*.py')]]; \
[importlib.import_module('.'.join([*file.parent.parts, file.name.partition('.')[0]])) \
for file in files if not file.parts[0].endswith('.libs')]" \
    || { echo "pod-triage cannot run on this base image. Add the library that is named above." >&2; exit 1; }
EXPOSE 8080
ENTRYPOINT ["triage"]
CMD ["run", "--listen=:8080"]
