# docker build --tag wharfinger:0.1.0 .

FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
# Static, because plugins' sidecars copy it into images of their own.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target,sharing=locked \
    cargo rustc --locked --profile shipped --package wharfinger --bin wharf -- -C target-feature=+crt-static \
    && cp target/shipped/wharf /wharf

# The versions that the tests run. Each download must be in deploy/programs.sha256.
FROM --platform=$BUILDPLATFORM rust:1.95-trixie AS programs
ARG TARGETARCH
ARG HELM_VERSION=4.2.0
ARG KUSTOMIZE_VERSION=5.8.1
ARG SOPS_VERSION=3.13.1
SHELL ["/bin/bash", "-euo", "pipefail", "-c"]
WORKDIR /downloads
COPY deploy/programs.sha256 .
RUN fetch() { \
        curl --fail --silent --show-error --location --retry 3 --remote-name "$1"; \
        grep --fixed-strings "  ${1##*/}" programs.sha256 | sha256sum --check --strict; \
    }; \
    fetch "https://get.helm.sh/helm-v${HELM_VERSION}-linux-${TARGETARCH}.tar.gz"; \
    fetch "https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize/v${KUSTOMIZE_VERSION}/kustomize_v${KUSTOMIZE_VERSION}_linux_${TARGETARCH}.tar.gz"; \
    fetch "https://github.com/getsops/sops/releases/download/v${SOPS_VERSION}/sops-v${SOPS_VERSION}.linux.${TARGETARCH}"; \
    tar --extract --file helm-*.tar.gz --strip-components 1 "linux-${TARGETARCH}/helm"; \
    tar --extract --file kustomize_*.tar.gz kustomize; \
    mv sops-* sops; \
    install -D --mode 0755 --target-directory /programs helm kustomize sops

FROM debian:trixie-slim
# Pinned to the upstream version, so that a rebuild takes Debian's security fixes and nothing else.
# ssh will not run for a user with no name.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        'git=1:2.47.*' 'openssh-client=1:10.0p1-*' ca-certificates git-lfs gpg gpg-agent tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 wharfinger \
    && useradd --uid 65532 --gid 65532 --home-dir /var/cache/wharfinger --shell /usr/sbin/nologin --no-log-init wharfinger \
    && install --directory --owner 65532 --group 65532 /var/cache/wharfinger
COPY --from=programs /programs/ /usr/local/bin/
COPY --from=build /wharf /usr/local/bin/
COPY LICENSE /usr/share/doc/wharfinger/
LABEL org.opencontainers.image.title="Wharfinger" \
    org.opencontainers.image.description="A GitOps controller for Kubernetes that is safe around operators" \
    org.opencontainers.image.licenses="Apache-2.0"
ENV XDG_CACHE_HOME=/var/cache/wharfinger
USER 65532:65532
EXPOSE 8080 8082
# When a deadline kills git, its helpers are orphaned, and the first process has to reap them.
ENTRYPOINT ["tini", "--", "wharf"]
CMD ["serve"]
