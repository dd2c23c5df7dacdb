"""The peer of a Python step: a bare grpcio stream, whose server does no control work.

Run as a program, it is that server.
"""

import queue
from concurrent.futures import ThreadPoolExecutor

import grpc
from loopwise.v1.sessions_pb2 import StepRequest, StepResponse


def connect(address):
    """Returns step(y, r), which gives back y."""
    channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
    requests = queue.SimpleQueue()
    stub = channel.stream_stream(
        "/Echo/Stream", StepRequest.SerializeToString, StepResponse.FromString
    )
    responses = stub(iter(requests.get, None))

    def step(y, r):
        requests.put(StepRequest(y=y, r=r))
        return next(responses).u

    step.channel = channel
    return step


def serve():
    stream = grpc.stream_stream_rpc_method_handler(
        lambda requests, _: (StepResponse(u=request.y) for request in requests),
        StepRequest.FromString,
        StepResponse.SerializeToString,
    )
    handler = grpc.method_handlers_generic_handler("Echo", {"Stream": stream})
    server = grpc.server(ThreadPoolExecutor(4), [handler])
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(f"listening on 127.0.0.1:{port}", flush=True)
    server.wait_for_termination()


if __name__ == "__main__":
    serve()
