"""One interface over every client, so that a scenario is written once.

`driver(verb, message)` has the client do what the verb says, and returns the answer or raises
`Refused`. A driver keeps the last session and the last job that it got hold of. The C++ and Go
drivers are programs, started with an address and a timeout. They read lines "VERB SECONDS BASE64"
and write lines "CODE BASE64", where a code other than 0 comes with an error's text.
"""

import base64
import subprocess

import grpc
import loopwise
import numpy as np
from loopwise.v1 import jobs_pb2
from loopwise.v1 import sessions_pb2 as pb

PATIENCE = 60.0
Code = grpc.StatusCode
CODES = {code.value[0]: code for code in Code}

# The verbs, and how their answers are read. Those that give a handle answer with its id.
ANSWERS = {
    **dict.fromkeys(("open", "attach", "restore", "submit", "find"), bytes.decode),
    **dict.fromkeys(("update", "snapshot", "delete", "cancel"), bytes),
    "step": pb.StepResponse.FromString,
    "list": pb.ListResponse.FromString,
    "take_over": pb.UpdateResponse.FromString,
    "watch": pb.WatchResponse.FromString,
    "model": pb.ModelResponse.FromString,
    "plan": pb.PlanResponse.FromString,
    "history": pb.HistoryResponse.FromString,
    "wait": jobs_pb2.Job.FromString,
    "results": jobs_pb2.ResultsResponse.FromString,  # `values` has only mean_cost
    "trajectory": jobs_pb2.TrajectoryResponse.FromString,
}


class Refused(Exception):
    def __init__(self, code, text):
        super().__init__(f"{code.name}: {text}")
        self.code = code


class Program:
    """The C++ or the Go client."""

    def __init__(self, binary, address, timeout):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([binary, address, str(timeout)], **pipes)

    def __call__(self, verb, message=None, timeout=PATIENCE):
        request = base64.b64encode(message.SerializeToString() if message else b"")
        self._process.stdin.write(f"{verb} {timeout} ".encode() + request + b"\n")
        self._process.stdin.flush()
        code, text = self._process.stdout.readline().split(b" ")
        answer = base64.b64decode(text)
        if int(code):
            raise Refused(CODES[int(code)], answer.decode())
        return ANSWERS[verb](answer)

    def close(self):
        """As abrupt as a crash."""
        with self._process:
            self._process.kill()


class Python:
    """The Python client, over the transport that LOOPWISE_TRANSPORT names."""

    KINDS = (
        (loopwise.InvalidArgument, Code.INVALID_ARGUMENT),
        (loopwise.NotFound, Code.NOT_FOUND),
        (loopwise.AlreadyExists, Code.ALREADY_EXISTS),
        (loopwise.LimitExceeded, Code.RESOURCE_EXHAUSTED),
        (loopwise.Superseded, Code.ABORTED),
        (loopwise.Unauthenticated, Code.UNAUTHENTICATED),
        (loopwise.Unavailable, Code.UNAVAILABLE),
        (loopwise.Timeout, Code.DEADLINE_EXCEEDED),
        (loopwise.Error, Code.UNKNOWN),
    )

    def __init__(self, address, timeout):
        self._client = loopwise.connect(address, timeout=timeout, call_timeout=timeout)
        self.close = self._client.close

    def __call__(self, verb, message=None, timeout=PATIENCE):
        self._timeout = timeout
        try:
            return getattr(self, f"_{verb}")(message)
        except loopwise.Error as error:
            code = next(code for kind, code in self.KINDS if isinstance(error, kind))
            raise Refused(code, error) from error

    def _keep(self, session):
        self._session = session
        return session.id

    def _open(self, request):
        config = request.config
        settings = {"name": request.name or None, "seed": config.seed}
        if config.controller.lqr.HasField("gain"):
            settings["controller"] = loopwise.Lqr(gain=_array(config.controller.lqr.gain))
        elif config.controller.HasField("lqr"):
            lqr = config.controller.lqr
            settings["controller"] = loopwise.Lqr(A=_array(lqr.a), B=_array(lqr.b))
            settings |= {"Q": _array(config.cost.q), "R": _array(config.cost.r)}
        if config.controller.HasField("pid"):
            settings["controller"] = loopwise.Pid(kp=list(config.controller.pid.kp))
        if config.HasField("limits"):
            settings |= {"u_min": list(config.limits.u_min), "u_max": list(config.limits.u_max)}
        labels = config.labels
        settings |= {
            "disturbances": labels.disturbances,
            "units": dict(labels.units),
            "dt": labels.dt or None,
        }
        for name in ("y_low", "y_high", "band_cost", "price", "du_min", "period"):
            settings[name] = list(getattr(config, name)) or None
        settings["direction"] = _array(config.direction) if config.direction.values else None
        settings["patience"] = config.patience if config.HasField("patience") else None
        for each in config.allowed:
            settings["allowed"] = [(piece.low, piece.high) for piece in each.pieces]
            settings["dwell"] = [piece.dwell for piece in each.pieces]
        sizes = (labels.outputs or config.outputs, labels.inputs or config.inputs)
        if request.members:
            return self._keep(self._client.open_fleet(request.members, *sizes, **settings))
        return self._keep(self._client.open(*sizes, **settings))

    def _attach(self, request):
        return self._keep(self._client.attach(request.session))

    def _restore(self, request):
        return self._keep(self._client.restore(request.chunk))

    def _step(self, request):
        session = self._session
        shape, new_episode = (-1,), request.new_episode
        if isinstance(session, loopwise.Fleet):
            shape = (len(session), -1)
            new_episode |= np.isin(np.arange(len(session)), request.new_episode_members)
        tables = {
            name: np.reshape(rows, (-1, session.labels.channels(name).count))
            for name in ("d", "y_low", "y_high", "price")
            if (rows := getattr(request, name))
        }
        u = session.step(
            np.reshape(request.y, shape),
            np.reshape(request.r, shape) if request.r else None,
            **tables,
            applied=np.reshape(request.applied, shape) if request.applied else None,
            preview=np.reshape(request.preview, (-1, session.outputs)) if request.preview else None,
            new_episode=new_episode,
            timeout=self._timeout,
        )
        last = session.last
        return pb.StepResponse(
            step=last.step,
            u=u.ravel(),
            phase=last.phase.number,
            flags=sorted(pb.Flag.Value(f"FLAG_{flag.name}") for flag in last.flags),
            member_flags=[sum(flag.mask for flag in flags) for flags in last.member_flags],
        )

    def _list(self, _):
        return pb.ListResponse(sessions=[pb.Session(id=s.id) for s in self._client.sessions()])

    def _update(self, request):
        self._session.update(frozen=request.frozen)

    def _model(self, _):
        model = self._session.model()
        gain = {"values": model.K.ravel()}
        return pb.ModelResponse(
            k=gain, ready=model.ready, verdict=model.verdict, labels=model.labels.to_proto()
        )

    def _plan(self, _):
        plan = self._session.plan()
        return pb.PlanResponse(
            y={"values": plan.y.ravel()},
            u={"values": plan.u.ravel()},
            labels=plan.labels.to_proto(),
        )

    def _history(self, _):
        history = self._session.history()
        events = [
            pb.Event(step=e.step, members=[e.member], phase=e.phase.number, reason=e.reason)
            for e in history.events
        ]
        return pb.HistoryResponse(
            steps=history.steps,
            u=history.u.ravel(),
            phases=history.phases.tobytes(),
            events=events,
            labels=history.labels.to_proto(),
            **{name: getattr(history, name).ravel() for name in ("d", "y_low", "y_high", "price")},
        )

    def _snapshot(self, _):
        return self._session.snapshot()

    def _delete(self, _):
        self._session.delete()

    def _submit(self, spec):
        self._job = self._client.submit(spec)
        return self._job.id

    def _find(self, request):
        self._job = self._client.job(request.job)
        return self._job.id

    def _wait(self, _):
        job = self._job.wait(self._timeout, quiet=True)
        return jobs_pb2.Job(state=f"JOB_STATE_{job.state.upper()}", runs_finished=job.finished)

    def _cancel(self, _):
        self._job.cancel()

    def _results(self, _):
        runs = self._job.results(wait=False)
        return jobs_pb2.ResultsResponse(seeds=runs["seed"], values=runs["mean_cost"])

    def _trajectory(self, request):
        steps = self._job.trajectory(request.run)
        columns = {name: getattr(steps, name).ravel() for name in ("y", "r", "u")}
        return jobs_pb2.TrajectoryResponse(config=steps.config, **columns)


def _array(matrix):
    return np.reshape(matrix.values, (matrix.rows, matrix.columns))


class Unary:
    """No client at all: the protocol's unary calls, which say what every client must get."""

    def __init__(self, address):
        self._channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        self.close = self._channel.close

    def call(self, method, request):
        path = f"/loopwise.v1.SessionService/{method}"
        try:
            answer = self._channel.unary_unary(path)(request.SerializeToString(), timeout=PATIENCE)
        except grpc.RpcError as error:
            raise Refused(error.code(), error.details()) from None
        return getattr(pb, f"{method}Response").FromString(answer)

    def __call__(self, verb, message, timeout=PATIENCE):
        if verb == "open":
            self._session, self._next = self.call("Open", message).session.id, 0
            return self._session
        request = type(message)(session=self._session)
        request.MergeFrom(message)
        if verb == "update":
            return self.call("Update", request)
        request.step = self._next
        response = self.call("Step", request)
        self._next += 1
        return response
