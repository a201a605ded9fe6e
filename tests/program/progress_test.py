import contextlib
import os
import pty

import pytest
from launcher import open_mpi_series
from matrices import PRODUCT, integers, save


@pytest.fixture(autouse=True)
def inputs(gridgemm):
    save(A=integers(50, 40), B=integers(40, 30))


@pytest.mark.parametrize("ranks", [1, 2])
def test_log_gets_plain_lines(gridgemm, ranks):
    with open("log", "w+b") as log:
        gridgemm(*PRODUCT, ranks=ranks, stdout=log, stderr=log)
        log.seek(0)
        text = log.read()
    assert b"\r" not in text
    assert b"\x1b" not in text
    assert b" 0%" not in text
    assert {b"  read", b"  multiply", b"  verify", b"  write"} <= set(text.splitlines())
    assert text.count(b"TFLOP/s") == 1


@pytest.mark.parametrize("ranks", [1, 2])
def test_terminal_gets_a_bar_that_is_then_erased(gridgemm, ranks):
    if ranks > 1 and not open_mpi_series():
        pytest.skip("MPICH gives its ranks pipes, whatever mpirun writes to")
    screen, terminal = pty.openpty()
    text = b""
    with gridgemm.start(*PRODUCT, ranks=ranks, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        with open(screen, "rb", buffering=0) as reader, contextlib.suppress(OSError):  # EIO at the end
            while chunk := reader.read(4096):
                text += chunk
        assert process.wait() == 0, text
    assert b"multiply [" in text
    lasting = [line.rsplit(b"\r")[-1] for line in text.split(b"\r\n")]
    assert not any(b"%" in line for line in lasting)
    assert any(line.startswith(b"\x1b[Kseconds") for line in lasting)
