"""The service that a capable user would write instead: grpcio around the numba tracker.

It keeps nothing on disk. Single loops go to an asyncio server, which is twice as fast as threads
at a thousand streams. Fleets go to a threaded one as raw bytes. It prints both addresses.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import grpc
import loopwise
import numpy as np
from loopwise.v1 import sessions_pb2 as pb
from peer_tracker import Trackers, make_problem

SERVICE = "loopwise.v1.SessionService"
PROBLEM = make_problem(2, 2, 5)
# The settings that give Loopwise the same work.
OPTIONS = {"memory": 5, "step_size": PROBLEM.step_size, "rollout": 5}
TRACKER = loopwise.Tracker(A=PROBLEM.a, B=PROBLEM.b, gain=-PROBLEM.gain, **OPTIONS)
LOOP = {"outputs": 2, "inputs": 2, "Q": PROBLEM.q, "R": PROBLEM.r}


async def open_session(request, context):
    return pb.OpenResponse(session=pb.Session(id="peer")).SerializeToString()


async def stream(_, context):
    tracker = Trackers(PROBLEM)
    while (request := await context.read()) is not grpc.aio.EOF:
        u = tracker.step(np.array(request.y[:]), np.array(request.r[:]))
        await context.write(pb.StepResponse(step=request.step, u=u[0].tolist()))


def fleet(requests, context):
    trackers = None
    for request in requests:
        y, r = np.frombuffer(request).reshape(2, -1, 2)
        trackers = trackers or Trackers(PROBLEM, len(y))
        yield trackers.step(y, r).tobytes()


def handlers(**methods):
    return [grpc.method_handlers_generic_handler(SERVICE, methods)]


async def main():
    threaded = grpc.server(
        ThreadPoolExecutor(4), handlers(Fleet=grpc.stream_stream_rpc_method_handler(fleet))
    )
    evented = grpc.aio.server(
        handlers=handlers(
            Open=grpc.unary_unary_rpc_method_handler(open_session),
            Stream=grpc.stream_stream_rpc_method_handler(
                stream, pb.StepRequest.FromString, pb.StepResponse.SerializeToString
            ),
        )
    )
    ports = [server.add_insecure_port("127.0.0.1:0") for server in (evented, threaded)]
    Trackers(PROBLEM).step(np.zeros(2), np.zeros(2))  # compiles
    threaded.start()
    await evented.start()
    print(*(f"127.0.0.1:{port}" for port in ports), flush=True)
    await evented.wait_for_termination()


if __name__ == "__main__":
    asyncio.run(main())
