# The hub's replica and worker. Build it from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.13-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 lorebook \
    && install --directory --owner lorebook /cache

COPY pyproject.toml README.md LICENSE /source/
COPY lorebook /source/lorebook
RUN pip install --no-cache-dir "/source[hub]" && rm -rf /source

USER lorebook
WORKDIR /home/lorebook
# The model and the mirrors. Both are fetched again if they are lost.
ENV LOREBOOK_CACHE=/cache
EXPOSE 5674
ENTRYPOINT ["lorebook", "hub"]
CMD ["serve", "--host", "0.0.0.0", "--port", "5674"]
