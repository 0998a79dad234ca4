# Build from the top of the checkout: docker build -f deploy/Dockerfile .

# The full image has a compiler, for any dependency without a wheel for this platform.
FROM python:3.11-bookworm AS build
RUN python -m venv /opt/streamcrawl
WORKDIR /source
COPY . .
RUN /opt/streamcrawl/bin/pip install --no-cache-dir -c requirements.lock .

FROM python:3.11-slim-bookworm
RUN groupadd --gid 10001 streamcrawl \
    && useradd --uid 10001 --gid 10001 --create-home --home-dir /var/lib/streamcrawl streamcrawl
COPY --from=build /opt/streamcrawl /opt/streamcrawl
COPY deploy/in-own-folder.sh /usr/local/bin/in-own-folder
ENV PATH=/opt/streamcrawl/bin:$PATH PYTHONUNBUFFERED=1
# Numbers, so that Kubernetes can tell that this is not root.
USER 10001:10001
WORKDIR /var/lib/streamcrawl
ENTRYPOINT ["streamcrawl"]
CMD ["--help"]
