# `kubeproof check` where there is no Linux, as on a Mac. docs/reference/clusters.md has the command that runs it.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS installed
COPY . /source
RUN python3 -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint /source/requirements.lock /source

FROM ${BASE_IMAGE}
COPY --from=installed /opt/venv /opt/venv
# It may run as any user.
RUN mkdir --mode=1777 /cache
ENV HOME=/tmp XDG_CACHE_HOME=/cache XDG_STATE_HOME=/cache
WORKDIR /project
USER 65532:65532
ENTRYPOINT ["/opt/venv/bin/kubeproof"]
CMD ["check", "--help"]
