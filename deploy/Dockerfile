# From the repository's root: docker build -f deploy/Dockerfile -t stockade .
FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libclang-dev
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/src/target cargo install --locked --path cli --root /out

FROM debian:12-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl && rm -rf /var/lib/apt/lists/*
# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group stockade && install -d -m 700 -o stockade -g stockade \
    /etc/stockade /var/lib/stockade /srv/bundles /srv/bundles/a /srv/bundles/b /srv/bundles/c /srv/bundles/router
COPY --from=build /out/bin/stockade /usr/local/bin/
USER 10001:10001
WORKDIR /var/lib/stockade
CMD ["stockade", "--help"]
