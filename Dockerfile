FROM rust:1.95-bookworm AS build
COPY --from=node:24-bookworm-slim /usr/local /usr/local
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    REMIT_CONSOLE=required cargo build --release --locked --bin remit && cp target/release/remit /usr/local/bin/remit

FROM debian:bookworm-slim AS service
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /usr/local/bin/remit /usr/local/bin/remit
COPY LICENSE /usr/share/doc/remit/LICENSE
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["remit"]

# For workers that run sandboxes: --target sandbox. Every tenant's commands can read all of its /usr.
FROM service AS sandbox
USER root
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bash bubblewrap curl python3 \
    && rm -rf /var/lib/apt/lists/*
USER 65532:65532

# The last stage is the one that is built by default.
FROM service
