"""A job that hangs is found and its cause named; a healthy one is left alone."""
import json
import os
import re
from pathlib import Path

from harness import SOURCE, Running, case, expect_clean, launcher, mpirun, probe, script_file, sh, shell, skip, start, tool, until, wait_for
from sites import sbatch

JOB = "-H n1:1,n2:2 --bind-to none"
PYTHON = f"/usr/bin/python3 {SOURCE}/test/programs/patterns.py mpi"


def all_at_once(commands):
    """They mostly wait, so a case takes the time of one."""
    return [job.finish() for job in [Running(command) for command in commands]]


def expect_hangs(wrapper, program, causes):
    results = all_at_once(f"{wrapper} {launcher()} {JOB} --hang-timeout 3 {program} {kind}" for kind in causes)
    for result, words in zip(results, causes.values()):
        result.expect(124, names=["the likely cause is rank 1 on n2", *words])
        assert result.err.rpartition("to make progress")[2].splitlines()[1].startswith("  rank 1 on n2"), result.err


def expect_health(wrapper, kinds):
    for result in all_at_once(f"{wrapper} {launcher()} -H n1:2 --bind-to none --hang-timeout 2 {probe('patterns.ompi4')} {kind} 7" for kind in kinds):
        assert "cannot be read" in result.expect().err or not result.err, result.err  # a starved rank may be slow to stop


def with_py_spy():
    return {"PATH": f"{os.environ.get('PYTHON_TOOLS') or skip('PYTHON_TOOLS names no prefix with py-spy')}/bin:{os.environ['PATH']}"}


def stacks(options="", env=None):
    return shell(f"{tool('rollcall')} stacks {options}", env).expect().out


@case(hosts=2)
def a_rank_that_is_blocked_ends_the_job():
    expect_hangs("", probe("patterns.ompi4"), {"read": ["is blocked outside MPI", "read_empty_pipe"], "stop": ["stopped by a signal"], "stuck-child": []})
    expect_clean()


@case(hosts=2, slow=True)
def a_rank_in_another_call_ends_the_job():
    expect_hangs("", probe("patterns.ompi5"), {"recv": ["MPI_Recv"], "finalize": ["MPI_Finalize"]})
    expect_hangs("", probe("patterns.mpich5"), {"mismatch": ["MPI_Allreduce"]})
    expect_hangs("", PYTHON, {"lock": ["is blocked outside MPI"]})


@case(hosts=2, slow=True)
def no_rank_is_blamed_if_all_wait_alike():
    mpirun(f"{JOB} --record job.json --mca errmgr_hang_timeout 3 {probe('patterns.ompi4')} all-recv").expect(124, names=["no rank stands out"])
    record = json.loads(Path("job.json").read_text())
    assert (record["failure"]["kind"], record["failure"]["rank"], record["failure"]["host"]) == ("hang", None, None), record
    assert [(group["ranks"], group["frames"][0]["function"]) for group in record["stacks"]] == [([0, 1, 2], "MPI_Recv")], record


@case(hosts=1, slow=True)
def a_loop_of_collectives_is_healthy():
    expect_health("", ["loop"])


@case(hosts=1, slow=True)
def work_on_one_rank_is_healthy():
    expect_health("", ["compute", "thread", "write", "sleep"])


@case(hosts=2, slow=True)
def without_perf_events():
    if os.uname().machine != "x86_64":
        skip("only x86-64 has another way to set a breakpoint")
    expect_hangs(probe("no_perf"), probe("patterns.ompi4"), {"recv": ["MPI_Recv"]})
    expect_health(probe("no_perf"), ["timer", "compute"])


@case(hosts=2, slow=True)
def stacks_can_be_taken_during_a_watch():
    job = Running(f"exec {probe('no_perf')} {launcher()} {JOB} --report-hang 8 {probe('patterns.ompi4')} all-recv")
    wait_for(lambda: "ranks 0-2 on n[1-2]:\n    MPI_Recv" in stacks(), "the deadlock")
    wait_for(lambda: shell("grep -s 'TracerPid:.[1-9]' /proc/[0-9]*/status").out, "a watch to trace a rank")
    assert "debugger" not in stacks()
    job.process.terminate()
    job.finish().expect(143)


@case(hosts=1)
def doubt_is_reported_and_no_write_is_cut_short():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDWR)
    writer = "import os; assert os.write(os.open('pipe', os.O_WRONLY), bytes(1 << 20)) == 1 << 20"
    job = start(f'-H n1 --hang-timeout 1 /usr/bin/python3 -c "{writer}"').await_error("waits for a write")
    left = 1 << 20
    while left > 0:
        left -= len(os.read(reader, left))
    job.finish().expect(0, names=["rank 0 on n1", "The job goes on"])


@case(hosts=1, slow=True)
def a_watch_gives_no_eintr_and_waits_for_a_timeout():
    Path("rank.py").write_text("import ctypes, select, sys\nepoll, wait = select.epoll(), ctypes.CDLL(None).epoll_wait\n"
                               "for _ in range(int(sys.argv[1])):\n    assert wait(epoll.fileno(), bytes(64), 1, int(sys.argv[2])) == 0\n")
    for result in all_at_once(f"{launcher()} -H n1 --hang-timeout 1 /usr/bin/python3 rank.py {waits}" for waits in ("3 2000", "1 6000")):
        result.expect()


@case(hosts=2, slow=True)
def a_pipeline_does_not_wait_for_input():
    rank = sh(f"{probe('patterns.ompi4')} recv | cat")
    mpirun(f"{JOB} --hang-timeout 3 {rank}").expect(124, names=["the likely cause is rank 1 on n2"])


@case(hosts=2, slow=True)
def each_hang_is_reported_once():
    shell("mkfifo 1 2").expect()
    job = start(f"-H n1,n2 -n 1 --report-hang 0.2 {sh('read -r line <1; echo next; read -r line <2')}")
    for count in (1, 2):
        wait_for(lambda: job.text(job.err).count("The job goes on") == count, "a report")
        Path(str(count)).write_text("\n")
    assert job.finish().expect(0, ["next"]).err.count("mpirun:") == 2


@case(hosts=1, slow=True)
def a_hang_counts_for_restarts():
    mpirun(f"-H n1 --restarts 1 --hang-timeout 0.5 {sh('[ $ROLLCALL_RESTART_COUNT = 1 ] || exec sleep 1000')}").expect(0, names=["restart 1 of 1"])
    mpirun("--hang-timeout soon true").expect(2, names=["soon"])


@case(hosts=2)
def python_frames():
    Path("train.py").write_text("from mpi4py import MPI\nworld = MPI.COMM_WORLD\ndef save_checkpoint():\n    world.Dup()\n"
                                "def train_step():\n    world.Barrier()\nsave_checkpoint() if world.rank == 1 else train_step()\n")
    job = start(f"{JOB} --job-name plain /usr/bin/python3 train.py", {"PATH": "/usr/bin:/bin"})
    wait_for(lambda: "MPI_Comm_dup" in shell(f"{tool('rollcall')} stacks").out, "the deadlock")
    assert stacks().count("py-spy") == 1
    job.process.terminate()
    job.finish()
    job = start(f"{JOB} /usr/bin/python3 train.py", with_py_spy())
    wanted = r"rank 1 on n2:\n +MPI_Comm_dup .*\n +save_checkpoint at \S*train.py:4\n +<module> .*\n +ranks 0,2 .*\n +MPI_Barrier .*\n +train_step "
    wait_for(lambda: re.search(wanted, shell(f"{tool('rollcall')} stacks").out), "Python's frames")
    job.process.terminate()
    job.finish()


@case(hosts=1)
def threads_workers_and_stopped_ranks():
    Path("rank.py").write_text("import os, signal, subprocess, threading\ndef load(): threading.Event().wait()\n"
                               "for _ in range(3): threading.Thread(target=load, daemon=True).start()\n"
                               "subprocess.Popen(['sleep', '1000'])\nos.kill(os.getpid(), signal.SIGSTOP)\n")
    job = start("-H n1 /usr/bin/python3 rank.py", with_py_spy())
    wait_for(lambda: "rank 0 on n1, stopped by a signal:" in stacks(), "the rank to stop")
    assert "named" not in stacks()
    (group,) = json.loads(stacks("--threads --json"))["jobs"][0]["stacks"]
    counts = {kind: sum(part["count"] for part in group["threads"] if part["kind"] == kind) for kind in ("thread", "process")}
    assert group["stopped"] and counts == {"thread": 3, "process": 1}, group
    assert "and 1 process named sleep:" in stacks("--threads")
    job.process.terminate()
    job.finish()


@case(hosts=2, slow=True)
def sampling_names_the_rank_that_others_wait_for():
    job = start(f"{JOB} {probe('patterns.ompi4')} compute 1000")
    wait_for(lambda: "compute" in stacks().partition("\n")[2] and "ranks 0,2" in stacks(), "the ranks' work")
    assert json.loads(stacks("--sample 8 --json"))["jobs"][0]["waited_for"] == [1]
    job.process.terminate()
    job.finish()
    job = start(f"{JOB} {probe('patterns.ompi4')} all-recv")
    wait_for(lambda: "ranks 0-2 on n[1-2]:\n    MPI_Recv" in stacks(), "the deadlock")
    assert "no rank stands out" in stacks("--sample 1")
    shell(f"{tool('rollcall')} stacks --sample 0").expect(2, names=["--sample"])
    job.process.terminate()
    job.finish()


@case(hosts=2, under="with-slurm", slow=True)
def a_job_at_its_time_limit_leaves_its_stacks():
    """Slurm's shortest limit is a minute, and it looks at limits every 30 s. So the limit is only said to be near."""
    os.mkdir("bin")
    script_file("bin/squeue", '/usr/bin/squeue "$@" | if [ -e near ]; then sed "s/ [0-9:]*$/ 0:10/"; else sed "s/ [0-9:]*$/ 0:16/"; fi')
    rank = sh("touch up.$OMPI_COMM_WORLD_RANK; exec sleep 1000")
    result = sbatch("-N2 --time=5", f"""({until('up.0')}; {until('up.1')}; touch near
until grep -q 'limit is near' err; do sleep 0.05; done; scancel $SLURM_JOB_ID) &
PATH=$PWD/bin:$PATH exec {launcher(None)} --get-stack-traces --record job.json {rank}""")
    assert "Slurm's time limit is near" in result.err, result.err
    wait_for(lambda: Path("job.json").exists() and Path("job.json").stat().st_size, "the record")
    assert sorted(rank for group in json.loads(Path("job.json").read_text())["stacks"] for rank in group["ranks"]) == [0, 1]
