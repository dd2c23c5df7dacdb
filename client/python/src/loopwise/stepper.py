"""Numbered steps that count once, over a stream that may break at any moment."""

import logging
import threading
from time import monotonic

import numpy as np

from loopwise import errors, transport, wire
from loopwise.rpc import Rpc
from loopwise.status import Flag, Step
from loopwise.v1.sessions_pb2 import StepRequest, StepResponse
from loopwise.values import Array

_STEP_TAG = wire.integer_tag(StepRequest.STEP_FIELD_NUMBER)
_ANSWER_TAG = wire.integer_tag(StepResponse.STEP_FIELD_NUMBER)
# A rejection with one of these codes shows that the step never counted. After any other, an
# earlier try of the same step may have.
_NEVER_COUNTED = (3, 5, 9, 10)
_FLOAT64 = np.dtype("<f8")
# A program that never looks at `last` must still hear of these.
_ALARMS = frozenset(
    (Flag.FALLBACK, Flag.OUT_OF_BOUNDS, Flag.CANNOT_CONTROL, Flag.STUCK, Flag.UNSAVED, Flag.GAP)
)

_log = logging.getLogger("loopwise")


class Stepper:
    """The writer of one session. Its owner holds `lock` around `step` and `restart`.

    A step that ends without an answer, by a timeout or by Ctrl-C, may or may not have counted. The
    next one first settles it, by sending it again on a new stream and dropping its answer, and then
    tells the server how many steps in a row the plant went without.
    """

    def __init__(self, rpc: Rpc, session: str, writer: int, shape: tuple[int, ...]) -> None:
        self.lock = threading.Lock()
        self._rpc = rpc
        self._session = session
        self._shape = shape
        self._naming = StepRequest(session=session).SerializeToString()
        self._writing = StepRequest(writer=writer).SerializeToString() + _STEP_TAG
        self._action_bytes = 8 * int(np.prod(shape))
        self._action_header = wire.header(StepResponse.U_FIELD_NUMBER, self._action_bytes)
        self._call: transport.Call | None = None
        self._call_began = 0.0
        self._interrupted = False
        # The next number, the request with that number if it is unsettled, and how many steps went
        # unanswered. They are one value, so that Ctrl-C cannot fall between their updates.
        self._state: tuple[int, bytes | None, int] = (0, None, 0)
        self._answered: int | None = None
        self._tail = b""
        self._verdict = StepResponse()
        self._alarms: frozenset[Flag] = frozenset()

    @property
    def last(self) -> Step | None:
        return None if self._answered is None else Step.from_proto(self._answered, self._verdict)

    @property
    def response(self) -> StepResponse:
        """The last answer, without its number and action. It is a new object when it differs."""
        return self._verdict

    @property
    def unanswered(self) -> int:
        return self._state[2]

    def restart(self, next_step: int) -> None:
        """Goes on from the server's count."""
        self.hang_up()
        self._state = (next_step, None, self.unanswered)

    def step(self, body: bytes, timeout: float) -> Array:
        """Takes the step whose values are the serialized StepRequest `body`."""
        deadline = monotonic() + timeout
        number, unsettled, unanswered = self._state
        if unanswered:
            if unsettled is not None:
                number = self._settle(deadline, timeout)
            body += StepRequest(unanswered=unanswered).SerializeToString()
        numeral = wire.varint(number)
        request = self._writing + numeral + body
        self._state = (number, request, unanswered + 1)
        head = _ANSWER_TAG + numeral + self._action_header
        reply = self._exchange(request, head, deadline, timeout)

        end = len(head) + self._action_bytes
        if reply.startswith(head):
            action: Array = np.ndarray(self._shape, _FLOAT64, reply, len(head)).copy()
            tail = reply[end:]
        else:
            action, tail = self._decode(reply, number, unanswered)
        if tail != self._tail:
            self._note(number, tail)
        self._answered = number
        self._state = (number + 1, None, 0)
        return action

    def hang_up(self) -> None:
        """Ends the stream. The next step starts another."""
        call, self._call = self._call, None
        if call is not None:
            self._rpc.finish(call)

    def interrupt(self) -> None:
        """From another thread: ends the step under way, and fails later ones until `resume`."""
        self._interrupted = True
        self.hang_up()

    def resume(self, lost: int) -> None:
        """Ends an interruption, in which `lost` more answers never reached the plant."""
        self._interrupted = False
        number, unsettled, unanswered = self._state
        self._state = (number, unsettled, unanswered + lost)

    def _settle(self, deadline: float, timeout: float) -> int:
        """Returns the number of the step after the unsettled one."""
        number, unsettled, unanswered = self._state
        assert unsettled is not None
        self.hang_up()
        self._state = (number, unsettled, unanswered + 1)
        reply = StepResponse.FromString(self._exchange(unsettled, None, deadline, timeout))
        if reply.HasField("error"):
            self.hang_up()
        else:
            number += 1
        self._state = (number, None, unanswered + 1)
        # A step whose answer cannot come in time would be left unsettled too, and so on for ever.
        now = monotonic()
        if deadline - now < now - self._call_began:
            raise errors.Timeout(
                f"step {number}: its {timeout:.3g} s went on settling the step before; step again"
            )
        return number

    def _exchange(
        self, request: bytes, head: bytes | None, deadline: float, timeout: float
    ) -> bytes:
        """A reply that settles the step. One that starts with `head` is known to be an action."""
        while True:
            began = monotonic()
            left = deadline - began
            try:
                call, payload = self._call, request
                if call is None:
                    self._call_began = began
                    call = self._call = self._rpc.start("SessionService/Stream")
                    payload = self._naming + request
                if self._interrupted:
                    self.hang_up()
                    raise errors.Closed("the step was interrupted")
                reply = call.exchange(payload, left if left > 0 else 0.0)
                if reply is None:
                    raise self._rpc.Failure(errors.UNAVAILABLE, "the server ended the stream")
                if payload is not request:
                    self._rpc.note_answer(call)
                if head is None or not reply.startswith(head):
                    error = StepResponse.FromString(reply).error
                    if error.code and error.code not in _NEVER_COUNTED:
                        raise self._rpc.Failure(error.code, error.message)
                return reply
            except self._rpc.Failure as failure:
                self.hang_up()
                self._rpc.recover(failure, deadline, f"step {self._state[0]}", timeout, began)

    def _decode(self, reply: bytes, number: int, unanswered: int) -> tuple[Array, bytes]:
        """The action and the rest of any reply, however it is laid out."""
        response = StepResponse.FromString(reply)
        if response.HasField("error"):
            self._state = (number, None, unanswered)
            # The server may not have kept the session that a rejected request named.
            self.hang_up()
            raise errors.from_status(response.error.code, response.error.message)
        if response.step != number or 8 * len(response.u) != self._action_bytes:
            raise errors.ServerError(
                f"step {number} was answered as step {response.step}, with {len(response.u)} values"
            )
        action = np.array(response.u).reshape(self._shape)
        response.ClearField("step")
        response.ClearField("u")
        return action, response.SerializeToString()

    def _note(self, number: int, tail: bytes) -> None:
        """Takes in a phase, flags or message that differ from the last step's."""
        self._tail, self._verdict = tail, StepResponse.FromString(tail)
        step = Step.from_proto(number, self._verdict)
        alarms = step.flags & _ALARMS
        if alarms - self._alarms:
            cause = f": {step.message}" if step.message else ""
            names = ", ".join(sorted(alarms))
            _log.warning("session %s, step %d: %s%s", self._session, number, names, cause)
        self._alarms = alarms
