"""Seeing into a job while it runs, and learning afterwards what it did."""
import json
import os
import pty
import re
import signal
import subprocess
from pathlib import Path

from harness import (DATA, Running, agent_with, case, expect_clean, hosts, job_processes, launcher, mpirun, on, probe, ps, script_file, sh,
                     shell, skip, start, tool, until, wait_for)

SLEEPER = sh("echo up; exec sleep 600")
UNBOUND = "--bind-to none --mca mpi_yield_when_idle 1"


def rollcall(words, host="head"):
    return shell(f"$CLUSTER_RSH {host} {tool('rollcall')} {words}")


def stacks(words=""):
    return json.loads(rollcall(f"stacks --json {words}").expect().out)["jobs"][0]["stacks"]


def innermost():
    return [(group["ranks"], group["frames"][0]["function"] if group["frames"] else group["reason"]) for group in stacks()]


def start_dvm(count, slots):
    shell(f"{tool('rollcall')} dvm start --mca plm_rsh_agent $CLUSTER_RSH {hosts(count, slots)}").expect()


def submit(arguments):
    return start(f"--dvm {arguments}", agent=None)


@case(hosts=3)
def stacks_single_out_the_odd_rank():
    for program in (probe("deadlock.ompi4"), sh(probe("deadlock.mpich4") + "; true")):
        job = start(f"{hosts(3, 2)} --mca routed_radix 2 {UNBOUND} {program}").await_lines(6)
        wait_for(lambda: innermost() == [([1], "MPI_Recv"), ([0, 2, 3, 4, 5], "MPI_Barrier")], "the deadlock")
        assert [(frame["function"], Path(frame["file"]).name) for frame in stacks()[0]["frames"][1:]] == \
            [("exchange_halo", "deadlock.c"), ("main", "deadlock.c")], stacks()
        text = rollcall("stacks", "n3").expect().out
        assert re.search(r"(?s)rank 1 on n1:\n.*exchange_halo at \S*deadlock.c:13\n.*ranks 0,2-5 on n\[1-3\]:\n", text), text
        job.process.terminate()
        job.finish().expect(143)


@case(hosts=1)
def a_rank_without_a_stack_has_a_reason_and_none_is_left_stopped():
    job = start("-H n1:4 " + sh("echo up; [ $PMIX_RANK = 0 ] || exec sleep 600")).await_lines(4)
    wait_for(lambda: list(job_processes("n1").values()).count("sleep") == 3, "the ranks to sleep")
    pids = [rank["pid"] for rank in ps()[0]["ranks"]]
    os.kill(pids[1], signal.SIGSTOP)
    debugger = subprocess.Popen(["gdb", "-q", "-nx", "-p", str(pids[2])], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    # A process can have one tracer, so taking stacks meanwhile could make gdb's attach fail.
    wait_for(lambda: f"TracerPid:\t{debugger.pid}\n" in Path(f"/proc/{pids[2]}/status").read_text(), "gdb to attach")
    assert ([2], "it is in a debugger already") in innermost(), innermost()
    assert ([0], "it has ended") in innermost(), innermost()
    assert [(group["ranks"], group["stopped"]) for group in stacks() if group["frames"]] == [([1], True), ([3], False)], stacks()
    debugger.communicate(b"detach\n")
    assert [rank["activity"] for rank in ps()[0]["ranks"]] == [None, "stopped", "sleeping", "sleeping"], ps()
    job.process.terminate()
    job.finish().expect(143)


@case(hosts=2)
def ps_fits_a_large_job_on_a_screen():
    odd = "import time; data = b'x' * (100 << 20); print('up', flush=True); any(iter(int, 1))"
    job = start(f'{hosts(2, 40)} --bind-to none -n 50 {SLEEPER} : -n 1 /usr/bin/python3 -c "{odd}" : -n 29 {SLEEPER}').await_lines(80)
    wait_for(lambda: "1 running: rank 50 on n2" in rollcall("ps").out, "the others to sleep")
    text = rollcall("ps").expect().out
    assert len(text.splitlines()) < 10 and re.search(r"memory: .*; high: rank 50 on n2\n", text), text
    assert len(re.findall(r"rank \d+ on n\d, pid \d+: started, \w+, \d+% CPU, \d+ MB", rollcall("ps --all").out)) == 80
    assert ps()[0]["ranks"][50]["rss_kb"] > 100_000 and ps()[0]["ranks"][50]["cpu_seconds"] > 0
    job.process.terminate()
    job.finish().expect(143)


@case(hosts=3)
def a_rank_that_has_run_ahead_is_named_and_nobody_blamed():
    """ps waits only a second for the stack that shows MPI_Finalize, so any one report may lack it."""
    def is_named():
        text = rollcall("ps").out
        has_name = "rank 1 on n2 has run ahead into MPI_Finalize" in text
        assert not (has_name and "waiting for" in text), text
        return has_name
    job = start(f"{hosts(3)} {UNBOUND} {probe('deadlock.ompi4')} ahead").await_lines(3)
    wait_for(is_named, "the report")
    wait_for(lambda: [rank["in_finalize"] for rank in ps()[0]["ranks"]] == [False, True, False], "the same as JSON")
    job.process.terminate()
    job.finish().expect(143)


@case()
def only_root_sees_other_users_jobs():
    def as_user(number, command):
        return f"exec env HOME=/ setpriv --reuid {number} --regid {number} --clear-groups {command}"
    if shell(as_user(54321, f"test -x {tool('rollcall')}")).status != 0:  # setpriv itself could run it even from a closed folder
        skip("it takes real root, and an installation that other users can read")
    os.chmod(".", 0o755)
    job = Running(as_user(54321, f"{launcher(None)} --job-name theirs -n 1 {SLEEPER}")).await_lines(1)
    assert [(found["user"], found["name"]) for found in ps()] == [("54321", "theirs")]
    shell(as_user(54322, f"{tool('rollcall')} ps")).expect(0, ["no jobs"])
    shell(as_user(54322, f"{tool('rollcall')} kill theirs")).expect(2)
    shell(as_user(54321, f"{tool('rollcall')} kill theirs")).expect()
    job.finish().expect(143)


def record():
    found = json.loads(Path("record.json").read_text())
    os.remove("record.json")
    assert not list(Path().glob("record.json*"))
    return found


def has_shape(value, sample):
    if isinstance(sample, dict) and isinstance(value, dict):
        return all(key in value and has_shape(value[key], sample[key]) for key in sample)
    if isinstance(sample, list) and isinstance(value, list):
        return all(has_shape(item, sample[0]) for item in value)
    return None in (value, sample) or type(value) is type(sample)


@case(hosts=2)
def the_record_has_each_ranks_usage_and_the_shape_of_version_1():
    hungry = "import os; data = b'x' * (200 << 20) if os.environ['PMIX_RANK'] == '1' else 0; exit(3 if data else 0)"
    result = mpirun(f'{hosts(2)} --record record.json --summary --job-name hungry -x TOKEN=a-value --bind-to core '
                    f'--mca errmgr_abort_on_nonzero_status 0 /usr/bin/python3 -c "{hungry}"').expect(3)
    assert re.search(r"summary: peak memory: .*high: rank 1 on n2\n", result.err), result.err
    assert "a-value" not in Path("record.json").read_text()
    found = record()
    assert has_shape(found, json.loads((DATA / "record-v1.json").read_text())) and found["version"] == 1, found
    assert [(rank["rank"], rank["host"], rank["status"]) for rank in found["ranks"]] == [(0, "n1", 0), (1, "n2", 3)], found
    assert found["ranks"][1]["max_rss_kb"] > 200_000 and found["ranks"][1]["cpu_seconds"] > 0 and found["hosts"] == ["n1", "n2"], found
    assert found["command"][0] == "/usr/bin/python3" and "run" in [phase["name"] for phase in found["phases"]], found


@case(hosts=2)
def every_ending_has_a_record():
    def check(result, status, **failure):
        result.expect(status)
        found = record()
        assert found["status"] == status and (found["failure"] or {}).items() >= failure.items() and bool(found["failure"]) == bool(status), found
    recorded = f"--record record.json {hosts(2)}"
    check(mpirun(f"{recorded} true"), 0)
    check(mpirun(f"{recorded} {probe('mpiprobe.ompi4')} segv 1"), 139, kind="signal", rank=1, host="n2", signal=11)
    check(mpirun(f"{recorded} -n 1 nonesuch"), 127, kind="not_started", rank=0)
    check(mpirun(f"{recorded} -n 3 true"), 2, kind="request", rank=None)
    check(mpirun(f"{recorded} --mca routed_radix none true"), 2, kind="request")
    check(mpirun("--record record.json -H n1,typo true"), 125, kind="no_daemon", host="typo")
    check(mpirun(f"{recorded} --timeout 1 {SLEEPER}"), 124, kind="timeout")
    job = start(f"{recorded} {SLEEPER}").await_lines(2)
    job.process.send_signal(signal.SIGINT)
    check(job.finish(), 130, kind="interrupt", signal=2)
    for host, kind in (("n2", "host_lost"), ("head", "launch")):
        job = start(f"{recorded} {SLEEPER}").await_lines(2)
        os.kill(next(pid for pid, name in job_processes(host).items() if name == "rollcalld"), signal.SIGKILL)
        check(job.finish(), 125, kind=kind)
        expect_clean()
    start(f"{recorded} {SLEEPER}").await_lines(2).process.kill()
    wait_for(Path("record.json").exists, "the head to write it")
    assert record()["failure"]["kind"] == "mpirun_gone"


@case()
def a_site_names_records_and_a_bad_place_is_refused_first():
    mpirun("--job-name sweep -n 1 true", {"ROLLCALL_MCA_record_file": "%n.%h.%p.%j.json"}).expect()
    assert re.fullmatch(r"sweep\.head\.\d+\.none\.json", os.listdir()[0]), os.listdir()
    mpirun("--mca routed_radix 0 true", {"ROLLCALL_MCA_record_file": "refused.json"}).expect(2, names=["routed_radix"])
    assert json.loads(Path("refused.json").read_text())["status"] == 2
    for place in ("no/such/folder/record.json", "."):
        mpirun(f"--record {place} -n 1 echo ran").expect(2, [], names=["cannot write the record"])
    mpirun("--record /dev/full -n 1 true").expect(125, names=["No space left on device"])
    assert json.loads(mpirun("--record /dev/stdout -n 1 true").expect().out)["status"] == 0


@case(hosts=1, slow=True)
def limits_reach_other_hosts_and_a_crash_tells_of_its_core():
    """Not for --quick: ASan sets its own limit on cores."""
    def run(login, own, arguments):
        return shell(f"{own}; {launcher(agent_with(login))} -H n1:2 {arguments}")
    limits, crash = "bash -c 'echo $(ulimit -Sc) $(ulimit -Ss)'", "-n 1 " + sh("kill -SEGV $$")
    assert run("ulimit -Sc 0; ulimit -Ss 8192", "ulimit -Sc 1234; ulimit -Ss 20000", limits).expect(0, ["1234 20000"] * 2).err == ""
    run("ulimit -Sc 0; ulimit -Ss 8192", "ulimit -Sc 1234", f"--mca odls_propagate_limits 0 {limits}").expect(0, ["0 8192"] * 2)
    assert run("ulimit -s 9000", "ulimit -Sc 0; ulimit -Ss 20000", limits).expect(0, ["0 9000"] * 2, names=["9000 kB", "n1"]).err.count("\n") == 1
    run("true", "ulimit -Sc 0", crash).expect(139, names=["no core was dumped"])
    said = run("ulimit -Sc 0", "ulimit -Sc unlimited", crash).expect(139).err
    where = re.search(r"its core (?:is (.*)|was handed to)", said)
    assert where and (not where[1] or Path(where[1]).read_bytes()[:4] == b"\x7fELF"), said


@case(hosts=2, slow=True)
def a_debugger_finds_the_ranks_before_they_run():
    commands = ["set breakpoint pending on", "tbreak __libc_start_main", "run", "break MPIR_Breakpoint",
                "set var *(int *) &MPIR_being_debugged = 1", "continue", 'printf "size=%d\\n", MPIR_proctable_size',
                'printf "host=%s\\n", MPIR_proctable[1].host_name', 'eval "shell grep State /proc/%d/status", MPIR_proctable[1].pid', "delete", "continue"]
    Path("commands").write_text("\n".join(commands) + "\n")
    lines = shell(f"gdb -q -batch -x commands --args {launcher()} {hosts(2)} {probe('mpiprobe.ompi4')}").lines
    assert {"size=2", "host=n2", "State:\tT (stopped)", "size=2 sum=1 hosts=2"} <= set(lines), lines


@case(hosts=2, slow=True)
def a_debugger_finds_the_ranks_of_a_running_job():
    job = start(f"{hosts(2)} {SLEEPER}").await_lines(2)
    wanted = f'"n2".*"sh", pid = {ps()[0]["ranks"][1]["pid"]}'
    wait_for(lambda: re.search(wanted, shell(f"gdb -q -batch -p {job.process.pid} -ex 'print MPIR_proctable[1]'").out), "the table")
    job.process.terminate()
    job.finish().expect(143)


@case(hosts=2)
def gdb_is_attached_to_a_rank_and_the_job_goes_on():
    job = start(f"{hosts(2)} {sh('echo up; ' + until('go'))}").await_lines(2)
    assert "n2\n" in shell(f"echo 'shell hostname' | {tool('rollcall')} attach 1").expect().out
    rollcall("attach 2").expect(2, names=["0-1"])
    rollcall("attach 1", "n2").expect(2, names=["head"])
    pid, terminal = pty.fork()
    if not pid:
        os.execv(tool("rollcall"), ["rollcall", "attach", "1"])
    for awaited, keys in ((b"(gdb)", b"continue\r"), (b"Continuing", b"\x03"), (b"SIGINT", b""), (b"", b"quit\r")):
        shown = b""
        while awaited not in shown:
            shown += os.read(terminal, 1)
        os.write(terminal, keys)
    assert os.waitpid(pid, 0)[1] == 0
    left_open = Running(f"{tool('rollcall')} attach 0 < <(echo 'echo here\\\\n'; sleep 600)")
    wait_for(lambda: "here" in left_open.text(left_open.out), "gdb to attach")
    job.process.terminate()
    job.finish().expect(143)
    left_open.finish().expect(125, names=["the job has ended"])


@case(hosts=1)
def a_debugger_that_does_not_keep_up_is_ended():
    job = start(f"-H n1 {sh('echo up; ' + until('go'))}").await_lines(1)
    attach = f"{tool('rollcall')} attach 0"
    shell(f"{attach} < <(echo continue; yes) >/dev/null").expect(125, names=["does not read its input"])
    wait_for(lambda: "gdb" not in job_processes("n1").values(), "gdb to end")
    flood = Running(f"set -o pipefail; {attach} < <(echo 'shell touch flooding; yes'; sleep 600) | ({until('read')}; cat >/dev/null)")
    wait_for(lambda: Path("flooding").exists() and "gdb" not in job_processes("n1").values(), "gdb to be ended")
    Path("read").touch()
    flood.finish().expect(125, names=["output is not being read"])
    Path("go").touch()
    job.finish().expect()


@case(hosts=1)
def a_frozen_head_is_not_taken_for_no_jobs():
    job = start(f"--job-name ice -H n1 {sh('echo up; ' + until('go'))}").await_lines(1)
    head = int(Path(f"/proc/{job.process.pid}/task/{job.process.pid}/children").read_text())
    os.kill(head, signal.SIGSTOP)
    for asking in [Running(f"{tool('rollcall')} {words}") for words in ("ps", "kill ice")]:
        assert "no job" not in asking.finish().expect(125, names=["frozen"]).out
    os.kill(head, signal.SIGCONT)
    Path("go").touch()
    job.finish().expect()


@case(hosts=1)
def kill_stops_and_continues_a_job():
    job = start(f"--job-name paused -H n1 {sh('echo up; exec sleep 600')}").await_lines(1)
    for name, activity in (("TSTP", "stopped"), ("CONT", "sleeping")):
        rollcall(f"kill paused --signal {name}").expect()
        wait_for(lambda: ps()[0]["ranks"][0]["activity"] == activity, f"the rank to be {activity}")
    rollcall("kill paused").expect()
    job.finish().expect(143)


@case(hosts=1)
def a_record_for_a_pipe_does_not_stop_standing_daemons():
    start_dvm(1, 1)
    os.mkfifo("pipe")
    job = submit(f"--record pipe {SLEEPER}").await_lines(1)
    job.process.kill()
    submit("echo next").finish().expect(0, ["next"])
    rollcall("dvm stop").expect()


@case()
def the_records_phases_are_those_of_the_last_attempt():
    mpirun("-n 1 --restarts 1 --record record.json " + sh("[ $ROLLCALL_RESTART_COUNT = 1 ] || { sleep 1; exit 3; }")).expect()
    found = record()
    assert sum(phase["seconds"] for phase in found["phases"]) <= found["seconds"] - 1, found


@case(hosts=2)
def a_sweep_is_named_watched_and_ended():
    start_dvm(2, 2)
    slow = submit("--job-name slow -n 3 " + sh("trap 'echo usr' USR1; echo up; while :; do sleep 0.1; done 2>/dev/null")).await_lines(3)
    queued, doomed = submit("--timeout 5 -n 2 echo ran"), submit("--job-name doomed -n 4 true")
    wait_for(lambda: sum(job["state"] == "queued" and job["seconds"] > 6 for job in ps()) == 2, "time to pass in the queue")
    status = rollcall("dvm status").expect().out
    assert "1 of 4 slots free, on n2; 1 job running, 2 queued" in status and "named slow" in status, status
    assert json.loads(rollcall("dvm status --json").out)["dvms"][0]["slots"][1] == {"host": "n2", "total": 2, "free": 1}
    rollcall("kill 1").expect(2, names=["3 jobs"])
    rollcall("kill nonesuch").expect(2, names=["nonesuch"])
    rollcall("kill slow --signal nonesuch").expect(2, names=["--signal"])
    rollcall(f"kill {doomed.process.pid}").expect()
    doomed.finish().expect(143)
    rollcall("kill slow --signal usr1").expect()
    slow.await_lines(6)
    rollcall("kill slow").expect()
    slow.finish().expect(143)
    queued.finish().expect(0, ["ran"] * 2)
    assert "mpirun: mpirun" not in submit(f"--timeout 1 -n 1 {SLEEPER}").finish().expect(124).err
    rollcall("dvm stop").expect()


@case(hosts=1)
def jobs_do_not_silently_overwrite_each_others_output():
    first = start(f"-H n1 --output-filename out {sh('echo first; ' + until('go'))}").await_lines(1)
    mpirun("-H n1 --output-filename ./out/ echo second").expect(2, [], names=["another job"])
    Path("go").touch()
    assert first.finish().expect().err == "" and Path("out/1/rank.0/stdout").read_text() == "first\n"
    mpirun("-H n1 --output-filename out echo third").expect(0, names=["moved to"])
    assert Path("out/earlier.1/1/rank.0/stdout").read_text() == "first\n"


@case(hosts=2, under="with-slurm")
def the_manuals_sweep_reruns_only_its_failures():
    recipe = re.search(r"(?s)## A sweep.*?```sh\n(.*?)```", (DATA / "../../docs/dynamic.md").read_text())[1]
    script_file("app", '[ $PMIX_RANK != 0 ] || { echo $1 >>runs; [ $1 != b ] || [ -e fixed ]; }')
    Path("cases").write_text("a\nb\nc\n")
    Path("job").write_text(recipe)
    submit_job = f"PATH={tool('')}:$PATH sbatch --wait -o out -N2 --ntasks-per-node=2 job"
    assert shell(submit_job).status != 0
    Path("fixed").touch()
    shell(submit_job).expect()
    assert sorted(Path("runs").read_text().split()) == ["a", "b", "b", "c"], Path("out").read_text()
    assert on("n1", f"{tool('rollcall')} ps") == "no jobs\n"
