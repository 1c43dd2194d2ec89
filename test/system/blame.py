"""Which rank is named when several fail, and what `rollcall ps` says of ranks that others wait for."""
import json
import re
from pathlib import Path

from harness import case, hosts, mpirun, probe, ps, sh, shell, skip, start, tool, until, wait_for

# Rank 2 raises an exception, and the others lose their connections to it while it cleans up.
CLEANS_UP = """
import atexit, os, signal, socket, sys, time
rank, size = int(os.environ["PMI_RANK"]), int(os.environ["PMI_SIZE"])
if rank == 2:
    server = socket.create_server(("", 7000))
    open("listening", "w").close()
    peers = [server.accept()[0] for _ in range(size - 1)]
    atexit.register(signal.pause)
    atexit.register(lambda: [peer.close() for peer in peers])
    raise ValueError("bad batch")
while not os.path.exists("listening"):
    time.sleep(0.02)
if not socket.create_connection(("n2", 7000)).recv(1):
    raise ConnectionError("rank 2 has gone")
"""
WAS_ENDED = "mpirun: rank 2 on n2 reported an error, and was ended before it could exit"


def python(text):
    Path("rank.py").write_text(text)
    return f"{hosts(2, 2)} --bind-to none /usr/bin/python3 rank.py"


def notices(result):
    return [line for line in result.err.splitlines() if line.startswith("mpirun: ")]


@case(hosts=2)
def the_rank_with_the_exception_is_named_before_its_peers():
    result = mpirun(f"--record record.json {python(CLEANS_UP)}").expect(1)
    first, others = notices(result)
    assert first == WAS_ENDED and re.match(r"mpirun: next, rank [013] on n[12] ", others), result.err
    failure = json.loads(Path("record.json").read_text())["failure"]
    assert (failure["kind"], failure["rank"], failure["host"]) == ("error", 2, "n2"), failure


@case(hosts=2)
def stderr_that_only_a_file_has_is_quoted():
    result = mpirun(f"--output dir=out,nocopy {python(CLEANS_UP)}").expect(1)
    assert notices(result)[0] == WAS_ENDED and "rank 2 has gone" not in result.err, result.err
    assert re.search(r"(?s)the stderr of rank 2 ends with:\n    Traceback.*\n    ValueError: bad batch\n$", result.err), result.err


@case(hosts=2)
def a_rank_that_is_held_in_mpi_finalize_is_named():
    if shell("/usr/bin/python3 -c 'import mpi4py'").status != 0:
        skip("there is no mpi4py")
    aborts = 'print("connection closed", file=sys.stderr); MPI.COMM_WORLD.Abort(7)'
    program = CLEANS_UP.replace("atexit.register(signal.pause)", "").replace('raise ConnectionError("rank 2 has gone")', aborts)
    result = mpirun(python("from mpi4py import MPI" + program)).expect(7)
    assert WAS_ENDED in notices(result), result.err


@case(hosts=2)
def all_that_fail_are_named_in_two_lines():
    rank = sh(f"echo Traceback '(most recent call last):' >&2; {until('go')}; exit 3")
    job = start(f"{hosts(2, 20)} --bind-to none {rank}")
    wait_for(lambda: job.text(job.err).count("Traceback") == 40, "all ranks to report")
    Path("go").touch()
    said = notices(job.finish().expect(3))
    assert len(said) == 2 and re.fullmatch(r"mpirun: next, rank \d+ on n\d .*; then ranks [\d,-]+ on \S+ failed too", said[1]), said


@case(hosts=2)
def healthy_ranks_are_not_blamed():
    healthy = sh("trap 'echo Error: stopped >&2; exit 9' TERM; echo up; sleep 600 & wait")
    logger = sh("echo error 1e-5 >&2; echo up; exec sleep 600")
    job = start(f"{hosts(2, 2)} --bind-to none -n 1 {healthy} : -n 1 {logger} : -n 1 {sh(until('go') + '; exit 3')}").await_lines(2)
    Path("go").touch()
    assert notices(job.finish().expect(3)) == ["mpirun: rank 2 on n2 exited with status 3"]


@case(hosts=3)
def open_mpi_5_runs_ahead_into_finalize():
    job = start(f"{hosts(3)} --bind-to none {probe('deadlock.ompi5')} ahead").await_lines(3)
    wait_for(lambda: "rank 1 on n2 has run ahead into MPI_Finalize" in shell(f"{tool('rollcall')} ps").out, "the report")
    wait_for(lambda: [wait["kind"] for wait in ps()[0]["collectives"]] == ["MPI_Finalize"], "the same as JSON")
    job.process.terminate()
    job.finish().expect(143)


@case(hosts=2)
def ranks_without_mpi_are_just_started():
    job = start(f"{hosts(2)} --mca errmgr_warn_after 0.1 {sh('echo up; ' + until('go'))}").await_lines(2)
    text = shell(f"{tool('rollcall')} ps").expect().out
    assert text.count(": started, ") == 2 and "join" not in text, text
    assert [rank["state"] for rank in ps()[0]["ranks"]] == ["started"] * 2
    Path("go").touch()
    assert "join" not in job.finish().expect().err
