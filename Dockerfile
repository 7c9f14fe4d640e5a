# One image for the scheduler, the workers and the command line. The base needs Python 3.11.
ARG BASE_IMAGE=python:3.11-slim-bookworm
FROM ${BASE_IMAGE}

ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1

# The libraries come first, so that a change to the source does not install them again.
COPY docker/constraints.txt /opt/constraints.txt
RUN python3 -m venv /opt/venv && pip install --only-binary :all: -r /opt/constraints.txt

COPY . /tmp/source
RUN pip install --no-build-isolation -c /opt/constraints.txt "/tmp/source[compose]" && rm -r /tmp/source
COPY docker/prepare.py /opt/prepare.py

# Compose runs the containers under the host's user id, whatever it is, so any id may write here.
RUN useradd --uid 1000 --home-dir /tmp sweep \
    && install -d -m 1777 /work /var/cache/kernels /var/lib/detached
ENV HOME=/tmp NUMBA_CACHE_DIR=/var/cache/kernels
USER 1000:1000
WORKDIR /work
CMD ["sparsesweep", "--help"]
