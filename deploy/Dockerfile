# Build it from the repository's root: docker build -f deploy/Dockerfile -t wardroom .
# BUILD_IMAGE needs Rust, a C compiler and CA certificates. RUNTIME_IMAGE needs a glibc that is no older than its.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

# The workspace with its own crates emptied. It changes only with the manifests, and so does the layer of dependencies.
FROM ${BUILD_IMAGE} AS outline
WORKDIR /src
COPY . .
RUN mkdir /outline \
    && cp -R --parents Cargo.lock patches /outline \
    && find . -name Cargo.toml -exec cp --parents -t /outline {} + \
    && for root in actors/*/src/lib.rs cluster/*/src/lib.rs tests/fuzz/src/*.rs; do install -D -m 0644 /dev/null "/outline/$root"; done \
    && mkdir /outline/node/src \
    && echo 'fn main() {}' > /outline/node/src/main.rs

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY --from=outline /outline .
RUN cargo build --release --locked
COPY actors actors
COPY cluster cluster
COPY examples examples
COPY node node
# Cargo goes by modification times, and the copied sources may be older than what it built from the empty ones.
RUN touch actors/*/src/lib.rs cluster/*/src/lib.rs node/src/main.rs \
    && cargo build --release --locked \
    && chmod -R a+rX examples

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="Wardroom" \
    org.opencontainers.image.description="An operating system for AI agents" \
    org.opencontainers.image.licenses="MIT OR Apache-2.0"
RUN echo 'wardroom:x:10001:10001::/home/wardroom:/usr/sbin/nologin' >> /etc/passwd \
    && echo 'wardroom:x:10001:' >> /etc/group \
    && install -d -o 10001 -g 10001 -m 0700 /var/lib/wardroom /home/wardroom
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/examples /usr/share/wardroom/examples
COPY --from=build /src/target/release/wardroom /usr/local/bin/
# The embedded models are downloaded into HOME.
ENV HOME=/home/wardroom \
    WARDROOM_DATA=/var/lib/wardroom \
    WARDROOM_LISTEN=0.0.0.0:7700 \
    WARDROOM_LOG_FORMAT=json
USER 10001:10001
WORKDIR /home/wardroom
VOLUME ["/var/lib/wardroom", "/home/wardroom"]
# The HTTP API, and the port for peers, which is open only with WARDROOM_PEER_LISTEN.
EXPOSE 7700 7701
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["wardroom", "health"]
ENTRYPOINT ["wardroom"]
CMD ["up"]
