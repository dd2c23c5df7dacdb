# The server. From the repository's root: docker build -f docker/Dockerfile -t loopwise .
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY tools/debian-packages.txt ./
RUN apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive xargs -a debian-packages.txt \
    apt-get install -qq --no-install-recommends ccache >/dev/null
COPY CMakeLists.txt ./
COPY cmake cmake
COPY client/cpp client/cpp
COPY client/python-native client/python-native
COPY proto proto
COPY core core
COPY server server
ARG CCACHE_DIR=/var/cache/ccache
RUN --mount=type=cache,target=/var/cache/ccache \
    cmake -B build -G Ninja --log-level=WARNING -DLOOPWISE_TESTS=OFF \
          -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
 && CCACHE_BASEDIR=/src cmake --build build --target loopwise-server --parallel "$(nproc)" \
 && cmake --install build --component server --strip
# The Debian packages that hold the libraries that it needs.
RUN objdump -p /usr/local/bin/loopwise-server | awk '/NEEDED/ { print "*/" $2 }' \
  | xargs dpkg --search | cut -d: -f1 | sort -u >/runtime-packages.txt

FROM ${BASE}
RUN --mount=from=build,source=/runtime-packages.txt,target=/tmp/packages.txt \
    apt-get update -qq \
 && DEBIAN_FRONTEND=noninteractive xargs -a /tmp/packages.txt \
    apt-get install -qq --no-install-recommends >/dev/null \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/* \
 && useradd --uid 10001 --no-create-home --no-log-init loopwise \
 && install -d -o loopwise -g loopwise -m 700 /data
COPY --from=build /usr/local/bin/loopwise-server /usr/local/bin/

# The health check reads these too, so change them with -e rather than with flags.
ENV LOOPWISE_LISTEN=0.0.0.0:50051 LOOPWISE_DATA_DIR=/data
USER 10001:10001
VOLUME /data
EXPOSE 50051
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["loopwise-server", "--check_health"]
ENTRYPOINT ["loopwise-server"]
