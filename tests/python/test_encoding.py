"""The hand-written encoding is the generated classes' encoding."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from loopwise import Flag, History, InvalidArgument, Labels, Phase, ServerError, wire
from loopwise.readings import Encoder
from loopwise.stepper import Stepper
from loopwise.v1 import sessions_pb2 as pb

quick = settings(max_examples=30, deadline=None, derandomize=True, database=None)
members = st.sampled_from([0, 1, 3, 40])
sizes = st.integers(1, 20)


def draw(data, *shape):
    return data.draw(
        arrays(np.float64, [n for n in shape if n], elements=st.floats(allow_nan=False))
    )


class Script:
    """Stands for the connection: records requests, and gives one reply."""

    class Failure(Exception):
        pass

    def __init__(self, reply):
        self.reply = reply

    def start(self, method):
        return self

    def finish(self, call):
        pass

    def note_answer(self, call):
        pass

    def exchange(self, request, timeout):
        self.request = request
        return self.reply


@quick
@given(st.data(), members, sizes, sizes, st.integers(0, 2**64 - 1), st.booleans())
def test_a_step_is_sent_and_read_as_protobuf_would(data, count, outputs, inputs, number, reset):
    y, r = draw(data, count, outputs), draw(data, count, outputs)
    applied, u = draw(data, count, inputs), draw(data, count, inputs)
    preview = draw(data, count, 3, outputs)
    reply = pb.StepResponse(
        step=number, u=u.ravel(), phase=pb.PHASE_FROZEN, flags=[pb.FLAG_CLIPPED], message="why"
    )
    link = Script(reply.SerializeToString())
    stepper = Stepper(link, "id", 77, u.shape)
    stepper.restart(number)

    action = stepper.step(
        Encoder(count, Labels.of(outputs, inputs)).encode(y, r, applied, preview, reset), 1
    )

    assert pb.StepRequest.FromString(link.request) == pb.StepRequest(
        session="id",
        writer=77,
        step=number,
        y=y.ravel(),
        r=r.ravel(),
        applied=applied.ravel(),
        preview=preview.ravel(),
        new_episode=reset,
    )
    assert action.tobytes() == u.tobytes() and action.shape == u.shape
    assert action.flags.writeable and action.flags.aligned
    last = stepper.last
    assert (last.step, last.phase, last.flags, last.message) == (
        number,
        "frozen",
        {"clipped"},
        "why",
    )


@pytest.mark.parametrize("y", [[1.5, 2], [np.float64(1.5), 2.0], (1.5, 2), np.float32([1.5, 2])])
@pytest.mark.parametrize("r", [3, 3.0, np.float64(3), np.int8(3), [3, 3], np.full((2, 1), 3.0)])
def test_every_kind_of_value_gives_the_same_bytes(y, r):
    expected = pb.StepRequest(y=[1.5, 2], r=[3, 3]).SerializeToString()
    assert Encoder(0, Labels.of(2, 1)).encode(y, r, None, None, False) == expected


@pytest.mark.parametrize("y", [1.0, [1.0], [1, 2, 3], [10**400, 0], []])
def test_the_short_cuts_let_no_wrong_value_through(y):
    with pytest.raises(InvalidArgument, match=r"^y "):
        Encoder(0, Labels.of(2, 1)).encode(y, 0, None, None, False)


def test_a_reply_may_have_its_fields_in_any_order():
    parts = [{"phase": pb.PHASE_CONTROLLING}, {"u": [1.5]}, {"step": 9}, {"u": [2.5]}]
    reply = b"".join(pb.StepResponse(**part).SerializeToString() for part in parts)
    stepper = Stepper(Script(reply), "id", 1, (2,))
    stepper.restart(9)
    assert stepper.step(b"", 1).tolist() == [1.5, 2.5]
    assert stepper.last.phase is Phase.CONTROLLING


def test_the_answer_to_another_step_is_never_returned():
    stepper = Stepper(Script(pb.StepResponse(step=7, u=[1]).SerializeToString()), "id", 1, (1,))
    stepper.restart(8)
    with pytest.raises(ServerError, match="step 8 was answered as step 7"):
        stepper.step(b"", 1)


@quick
@given(st.data(), members, sizes, sizes, st.lists(st.integers(1, 4), max_size=3))
def test_history_is_read_as_protobuf_would(data, count, outputs, inputs, lengths):
    chunks, whole = [], pb.HistoryResponse()
    for length in lengths:
        rows = length * (count or 1)
        chunk = pb.HistoryResponse(
            steps=range(length),
            times_us=range(-1, length - 1),
            y=draw(data, rows * outputs),
            r=draw(data, rows * outputs),
            u=draw(data, rows * inputs),
            applied=draw(data, rows * inputs),
            phases=bytes(row % 7 for row in range(rows)),
            flags=range(rows),
            new_episodes=bytes(row % 2 for row in range(rows)),
        )
        chunks.append(chunk.SerializeToString())
        whole.MergeFrom(pb.HistoryResponse(y=chunk.y, u=chunk.u, flags=chunk.flags))

    history = History.decode(chunks, count, Labels.of(outputs, inputs))

    fleet = (count,) if count else ()
    assert len(history) == sum(lengths)
    assert history.y.shape == history.r.shape == (len(history), *fleet, outputs)
    assert history.u.shape == history.applied.shape == (len(history), *fleet, inputs)
    assert history.y.ravel().tolist() == list(whole.y)
    assert history.u.ravel().tolist() == list(whole.u)
    assert history.flags.ravel().tolist() == list(whole.flags)
    assert len(history.to_frame()) == len(history) * (count or 1)


def test_a_band_that_only_some_chunks_have_is_filled_in():
    def chunk(**more):
        columns = {name: [0] for name in ("steps", "times_us", "y", "r", "u", "applied", "flags")}
        return pb.HistoryResponse(
            **columns, phases=b"\2", new_episodes=b"\0", **more
        ).SerializeToString()

    history = History.decode([chunk(), chunk(y_low=[3], price=[2]), chunk()], 0, Labels.of(1, 1))
    assert history.y_low.ravel().tolist() == [-np.inf, 3, -np.inf]
    assert history.price.ravel().tolist() == [0, 2, 0]
    assert "y_low" in history.to_frame() and "y_high" not in history.to_frame()
    assert [axes.get_ylabel() for axes in history.plot().axes] == ["y", "u", "price"]


def test_a_dict_of_forecasts_becomes_a_table_with_the_standing_values():
    encoder = Encoder(0, Labels.of(["a", "b", "c"], 1))
    body = encoder.forecasts(
        lambda name: [7, 8, 9], y_low={"c": [1, 2, 3], "a": [4, 5]}, price=[6, 7]
    )
    assert pb.StepRequest.FromString(body) == pb.StepRequest(
        y_low=[4, 8, 1, 5, 8, 2, 5, 8, 3], price=[6, 7]
    )


def test_fields_of_every_wire_type_are_found():
    message = pb.StepRequest(session="s", writer=1, step=300).SerializeToString()
    found = {n: v if isinstance(v, int) else bytes(v) for n, v in wire.fields(message)}
    assert found == {1: b"s", 2: (1).to_bytes(8, "little"), 3: 300}


def test_a_fleet_shares_references_and_marks_members():
    body = Encoder(3, Labels.of(2, 1)).encode(
        np.zeros((3, 2)), [1, 2], [4, 5, 6], [[7, 8]], [False, True, True]
    )
    request = pb.StepRequest.FromString(body)
    assert request.r == [1, 2] * 3 and request.preview == [7, 8] * 3
    assert request.applied == [4, 5, 6] and request.new_episode_members == [1, 2]


@pytest.mark.parametrize("marks", [[0, 1, 2], [True], "yes"])
def test_a_fleets_episodes_are_one_bool_each(marks):
    with pytest.raises(InvalidArgument, match="new_episode"):
        Encoder(3, Labels.of(1, 1)).encode(np.zeros(3), 0, None, None, marks)


def test_phases_and_flags_are_the_protocols():
    assert {f"PHASE_{each.name}": each.number for each in Phase} == dict(pb.Phase.items())
    masks = {name: 1 << number for name, number in pb.Flag.items() if number}
    assert {f"FLAG_{each.name}": each.mask for each in Flag} == masks
