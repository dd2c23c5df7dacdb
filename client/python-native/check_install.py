"""Checks an installed extension beside grpcio, and under Ctrl-C. The argument is imported first."""

import importlib
import os
import signal
import sys
import threading

import loopwise

importlib.import_module(sys.argv[1])
os.environ["LOOPWISE_TRANSPORT"] = "native"
with loopwise.connect() as ours:
    os.environ["LOOPWISE_TRANSPORT"] = "grpcio"
    with loopwise.connect(ours.address) as theirs:
        assert ours.sessions() == theirs.sessions() == []

    # A stream that is sent nothing is never answered.
    silent = ours.rpc.start("SessionService/Stream")
    silent.exchange(b"", 30)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
        silent.receive(30)
        sys.exit("the wait ended without Ctrl-C")
    except KeyboardInterrupt:
        pass
