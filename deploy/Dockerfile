# From the repository's root: docker build -f deploy/Dockerfile -t oddone .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY oddone oddone
COPY service service
COPY workers workers
RUN python -m venv /opt/oddone && /opt/oddone/bin/pip install --no-cache-dir .

FROM python:3.11-slim-bookworm
# The server is for `serve`, which then has nothing to fetch.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home oddone \
    && install -d -o oddone -m 700 /data
COPY --from=build /opt/oddone /opt/oddone
ENV PATH=/opt/oddone/bin:$PATH ODDONE_HOST=0.0.0.0 ODDONE_DATA_DIR=/data
USER 10001
EXPOSE 8000
ENTRYPOINT ["oddone"]
CMD ["serve"]
