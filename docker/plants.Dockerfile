# The two simulated plants of compose.yaml, and the bridge of bridge/compose.yaml. They run as the
# server's user, who alone may read the connection file.
ARG PYTHON_BASE=python:3.12-slim
ARG GO_BASE=golang:1

FROM ${PYTHON_BASE} AS python-plant
COPY client/python /src
RUN pip install --no-cache-dir /src
COPY docker/plant.py /
USER 10001:10001
ENTRYPOINT ["python", "-u", "/plant.py"]

FROM ${PYTHON_BASE} AS bridge
COPY client/python /src
RUN pip install --no-cache-dir "/src[modbus,mqtt,opcua]"
USER 10001:10001

FROM ${GO_BASE} AS go-build
COPY client/go /src
RUN cd /src && CGO_ENABLED=0 go build -o /plant ./examples/plant

FROM scratch AS go-plant
COPY --from=go-build /plant /
USER 10001:10001
ENTRYPOINT ["/plant"]
