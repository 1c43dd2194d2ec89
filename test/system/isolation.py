"""One job's trouble is that job's alone: its hung files, its limits and its warnings."""
import os
import signal
from contextlib import contextmanager
from pathlib import Path

from harness import OVER_OFI, Running, case, job_processes, launcher, probe, ps, sh, shell, skip, tool, until, wait_for

QUICK = "--mca errmgr_warn_after 1 --mca errmgr_heartbeat_timeout 20"
STUCK, GUESS = "cannot start until {} answers", "{} does not answer"


def standing(options, before=""):
    """Returns the command that submits a job. BEFORE goes in front of each command."""
    shell(f"{before} {tool('rollcall')} dvm start --mca plm_rsh_agent $CLUSTER_RSH {options}").expect()
    return f"exec {launcher(None)} --dvm"


def stop_standing():
    shell(f"{tool('rollcall')} dvm stop").expect()
    wait_for(lambda: "rollcalld" not in job_processes().values(), "the daemons' exit")


@contextmanager
def file_server(host):
    """Mounts nfs/ on HOST, with the program `true` in it. Yields that folder, and a function that makes it hang."""
    shell("mkdir source nfs; cp /bin/true source").expect()
    if not Path(os.environ["TEST_PROGRAMS"], "file_server").exists():
        skip("libfuse3 is not installed")
    mount = f"{probe('file_server')} {Path.cwd()}/source {Path.cwd()}/nfs"
    if shell(mount if host == "head" else f"$CLUSTER_RSH {host} {mount}").status != 0:
        skip("FUSE is not allowed here")
    server, = (pid for pid, name in job_processes(host).items() if name == "file_server")
    try:
        yield Path("nfs").absolute(), lambda: os.kill(server, signal.SIGSTOP)
    finally:
        os.kill(server, signal.SIGKILL)


def is_under_tsan():
    return "libtsan" in shell(f"ldd {tool('mpirun')}").out


def stuck_requests(nfs):
    """Each request, and the path for which its ranks must wait."""
    yield f"{nfs}/true", f"{nfs}/true"
    yield f"-wdir {nfs}/folder true", f"{nfs}/folder"
    yield f"-x PATH={nfs}/bin:/usr/bin true", f"{nfs}/bin/true"
    if not is_under_tsan():  # which turns vfork into fork, so that a child can tell its daemon nothing
        Path("script").write_text(f"#!{nfs}/true\n")  # only exec comes to the interpreter
        Path("script").chmod(0o755)
        yield "./script", "./script"


def end_stuck_jobs(submit, nfs):
    jobs = [(Running(f"{submit} -n 3 {request}"), path) for request, path in stuck_requests(nfs)]
    for job, path in jobs:
        job.await_error(STUCK.format(path))
    listing = shell(f"{tool('rollcall')} ps").expect().out
    assert all(f" is stuck on {path}\n" in listing for _, path in jobs), listing
    assert {stuck["path"] for entry in ps() for stuck in entry["stuck"]} == {path for _, path in jobs}
    for job, _ in jobs:
        job.process.send_signal(signal.SIGINT)
        assert "lost" not in job.finish().expect(130).err


def run_without_guesses(submit, nfs):
    word = Running(f"{submit} -n 1 echo {nfs}/word")
    home = Running(f"{submit} -n 1 -x HOME={nfs} echo up")
    word.finish().expect(0, [f"{nfs}/word"], names=[GUESS.format(f"{nfs}/word")])
    home.finish().expect(0, ["up"], names=[GUESS.format(f"{nfs}/.openmpi/mca-params.conf")])


def hang_under_standing_daemons(host):
    with file_server(host) as (nfs, hang):
        submit = standing(f"{QUICK} -H {host}:20,n2:1") + f" -H {host}:20"
        bystander = Running(f"{submit},n2 --map-by node -n 2 {sh('echo up; ' + until('go'))}").await_lines(2)
        hang()
        end_stuck_jobs(submit, nfs)
        run_without_guesses(submit, nfs)
        shell(f"{submit} -n 1 --timeout 3 {nfs}/true").expect(124, names=[host, STUCK.format(f"{nfs}/true")])
        Path("go").touch()
        assert bystander.finish().expect(0).err == ""
        stop_standing()


@case(hosts=2)
def a_hung_mount_on_another_host():
    hang_under_standing_daemons("n1")


@case(hosts=2)
def a_hung_mount_on_the_launch_host():
    hang_under_standing_daemons("head")


@case(hosts=1)
def a_hung_mount_without_standing_daemons():
    with file_server("n1") as (nfs, hang):
        hang()
        submit = f"exec {launcher()} {QUICK} -H n1:3"
        end_stuck_jobs(submit, nfs)
        run_without_guesses(submit, nfs)


@case()
def mpirun_names_a_hung_file_that_it_needs():
    with file_server("head") as (nfs, hang):
        hang()
        shell(f"{launcher()} -n 1 echo {nfs}/word").expect(0, [f"{nfs}/word"], names=[GUESS.format(f"{nfs}/word")])
        for words, path in ((f"HOME={nfs} exec {launcher()}", nfs), (f"exec {launcher()} --hostfile {nfs}/hosts", f"{nfs}/hosts")):
            job = Running(f"{words} true").await_error(f"cannot start until {path}")
            job.process.terminate()
            job.finish().expect(-signal.SIGTERM)


@case()
def mpirun_names_the_hung_file_of_each_option():
    with file_server("head") as (nfs, hang):
        hang()
        options = ("--preload-files {} true", "--preload-binary {}", "--record {} true", "--map-by seq:file={} true",
                   "--mca mca_base_component_path {} true")
        jobs = [Running(f"exec {launcher()} {option.format(nfs / 'file')}") for option in options]
        for job in jobs:
            job.await_error(STUCK.format(nfs / "file"))
            job.process.terminate()
            job.finish().expect(-signal.SIGTERM)


@case(hosts=2)
def a_hung_file_to_preload_stops_no_other_job():
    """The jobs wait for a slot until the server hangs, so mpirun has found the file and only the head's reading is stuck."""
    with file_server("head") as (nfs, hang):
        submit = standing(f"{QUICK} -H n1:2,n2:2")
        bystander = Running(f"{submit} -H n2:2 -n 1 {sh('echo up; ' + until('go'))}").await_lines(1)
        blocker = Running(f"{submit} -H n1:2 {sh('echo up; ' + until('hung'))}").await_lines(2)
        interrupted, killed = jobs = [Running(f"{submit} --mca errmgr_warn_after 1 -H n1:2 -n 1 --preload-files {nfs}/true true") for _ in range(2)]
        wait_for(lambda: len(ps()) == 4, "the queued jobs")
        hang()
        Path("hung").touch()
        blocker.finish().expect(0)
        for job in jobs:
            job.await_error(f"head: the job is stuck on {nfs}/true")
        shell(f"{submit} -H n2:2 -n 1 --preload-files source/true echo free").expect(0, ["free"])
        interrupted.process.send_signal(signal.SIGINT)
        interrupted.finish().expect(130)
        shell(f"{tool('rollcall')} kill {killed.process.pid}").expect()
        assert killed.finish().status != 0
        shell(f"{submit} -H n1:2 echo free").expect(0, ["free"] * 2)
        Path("go").touch()
        assert bystander.finish().expect(0).err == ""
        stop_standing()


@case(hosts=1)
def a_spawns_slow_file_of_keys_stops_no_other_job():
    submit, program = standing(f"{QUICK} -H n1:3"), probe("mpiprobe.mpich5")
    os.mkfifo("keys")
    job = Running(f"{submit} -n 1 --bind-to none {OVER_OFI} {program} launch file keys 1 {program} child")
    with open("keys", "w") as keys:  # which returns when the daemon has begun to read
        shell(f"{submit} -n 1 echo free").expect(0, ["free"])
        keys.write("env = GREETING=late\n")
    job.finish().expect(0, ["child late", "launched 1"])
    stop_standing()


@case(hosts=1)
def a_hung_stdin_stops_no_other_job():
    with file_server("head") as (nfs, hang):
        submit = standing("-H n1:3") + " -n 1"
        rank = sh(f"echo up; {until('hung')}; touch ended")
        Running(f"{submit} --restarts 1 --stdin none {rank} <{nfs}/true").await_lines(1)  # the head keeps the file until the end
        hang()
        Path("hung").touch()
        wait_for(lambda: Path("ended").exists() and not ps(), "the job's end")
        shell(f"{submit} echo free").expect(0, ["free"])


@case(hosts=1)
def a_hung_path_delays_the_choice_of_an_agent_only_briefly():
    with file_server("head") as (nfs, hang):
        hang()
        agents = f"'{nfs}/true : false'"
        shell(f"{launcher(agents)} --timeout 3 -H n1 true").expect(124)


@case(hosts=1)
def a_rank_that_hangs_on_its_libraries_can_be_ended():
    with file_server("n1") as (nfs, hang):
        submit = standing("-H n1:2")
        hang()
        job = Running(f"{submit} -n 1 -x LD_LIBRARY_PATH={nfs} {probe('wireup')} 1 1")
        wait_for(lambda: "wireup" in job_processes("n1").values(), "the rank")
        assert len(ps()) == 1
        shell(f"{tool('rollcall')} kill {job.process.pid}").expect()
        assert job.finish().status != 0
        shell(f"{submit} -n 2 true").expect()


STRAY = """import ctypes, mmap, os, sys, time
libc = ctypes.CDLL(None)
libc.getenv.restype = ctypes.c_size_t
page = (libc.getenv(b"PADDING") // mmap.PAGESIZE + 1) * mmap.PAGESIZE
MAP_FIXED = 0x10
libc.mmap(ctypes.c_size_t(page), mmap.PAGESIZE, mmap.PROT_READ, mmap.MAP_PRIVATE | MAP_FIXED, os.open(sys.argv[1], os.O_RDONLY), 0)
print("mapped", flush=True)
time.sleep(1000)
"""


@case(hosts=1)
def a_process_whose_memory_hangs_stops_no_daemon():
    """A part of the stray's environment is a page of a file, so reading /proc/PID/environ waits for the server."""
    with file_server("n1") as (nfs, hang):
        submit = standing(f"{QUICK} -H n1:3") + " -n 1"
        bystander = Running(f"{submit} {sh('echo up; ' + until('go'))}").await_lines(1)
        Path("stray.py").write_text(STRAY)
        job = Running(f"{submit} -x PADDING=$(printf %0100000d 0) " + sh(f"setsid /usr/bin/python3 stray.py {nfs}/true & {until('hung')}")).await_lines(1)
        hang()
        Path("hung").touch()
        job.finish().expect(0)
        shell(f"{submit} echo free").expect(0, ["free"])
    Path("go").touch()
    bystander.finish().expect(0, ["up"])


@case()
def hung_output_stops_no_other_rank():
    if is_under_tsan():
        skip("under TSan a writer has no descriptors of its own")
    with file_server("head") as (nfs, hang):
        submit = standing("-H head:4")
        rank = sh(f"touch up.$$; {until('hung')}; echo more; touch printed.$$; {until('go')}")
        jobs = [Running(f"{submit} -n 1 {rank} >{nfs}/log"), Running(f"{submit} -n 1 --output-filename {nfs}/out {rank}")]
        wait_for(lambda: len(list(Path().glob("up.*"))) == 2, "both jobs")
        hang()
        Path("hung").touch()
        wait_for(lambda: len(list(Path().glob("printed.*"))) == 2, "their output")
        shell(f"{submit} -n 2 echo free").expect(0, ["free"] * 2)
    Path("go").touch()
    for job in jobs:
        job.finish()


@case(hosts=2)
def a_warning_goes_to_its_own_job_every_time():
    submit = standing("-H n1:1,n2:1")
    bystander = Running(f"{submit} -H n2 {sh('echo up; ' + until('go'))}").await_lines(1)
    for _ in range(2):
        shell(f"mkdir -p /tmp/only-here; cd /tmp/only-here; {submit} -H n1 -x PMIX_MCA_psec=munge true").expect(names=["only-here", "munge"])
    Path("go").touch()
    assert bystander.finish().expect().err == ""


def as_nobody():
    """Root has no limit on processes. Each case has a user of its own, as the kernel counts by user."""
    Path.cwd().chmod(0o777)
    uid = 50000 + Path.cwd().stat().st_ino % 10000
    user = f"setpriv --reuid {uid} --regid {uid} --clear-groups env HOME={Path.cwd()}"
    if shell(f"{user} {tool('mpirun')} --version").status != 0:
        skip("there is no other user who can run this installation")
    return user


GREEDY = """import os, threading, time
try:
    while True:
        threading.Thread(target=time.sleep, args=(1000,), daemon=True).start()
except RuntimeError:
    print("full", flush=True)
while not os.path.exists("go"):
    time.sleep(0.05)
"""


@case()
def the_limit_on_processes_fails_only_new_jobs():
    user = as_nobody()
    shell(f"{user} prlimit --nproc=40 {tool('rollcall')} dvm start -H head:8").expect()
    submit = f"{user} {launcher(None)} --dvm -n 1"
    Path("greedy.py").write_text(GREEDY)
    Path("quiet.py").write_text("import os, time\nopen('up', 'w')\nwhile not os.path.exists('speak'):\n    time.sleep(0.05)\nprint('late')\n")
    quiet = Running(f"set -o pipefail; {submit} /usr/bin/python3 quiet.py 2>&1 | cat")
    wait_for(Path("up").exists, "the quiet job")
    greedy = Running(f"{submit} /usr/bin/python3 greedy.py").await_lines(1)
    for command in ("true", f"{probe('wireup')} 1 1"):
        shell(f"set -o pipefail; {submit} {command} 2>&1 | cat >&2").expect(125, names=["ulimit -u"])
    Path("speak").touch()
    quiet.finish().expect(0, ["late"])
    Path("go").touch()
    greedy.finish().expect(0, ["full"])
    shell(f"{submit} {probe('wireup')} 1 1").expect()


def expect_success_or_the_limit(result):
    is_ranks_own = "wireup: init" in result.err  # its libpmix could not make a thread, and has said so
    assert result.status == 0 or "ulimit -u" in result.err or is_ranks_own, result
    assert "lost" not in result.err, result
    return result


@case(hosts=1)
def every_limit_on_processes_is_named():
    """Each limit leaves a different thread unmade: a writer's, the pool's, libpmix's or UCX's."""
    user, wireup = as_nobody(), f"{probe('wireup')} 1 1"
    for limit in range(1, 16):
        limited = f"{user} prlimit --nproc={limit}"
        for command in ("echo up", wireup):
            result = expect_success_or_the_limit(shell(f"{limited} {launcher()} --oversubscribe -n 2 {command}"))
        if limit > 1 and not is_under_tsan():  # which reports UCX's opening thread, as only exit joins that
            expect_success_or_the_limit(shell(f"{launcher()} --launch-agent '{limited} {tool('rollcalld')}' -H n1,head {wireup}"))
    result.expect(0)


@case()
def the_limit_on_descriptors_turns_new_jobs_away():
    submit = standing("-H head:1", "ulimit -n 128;") + " -n 1"
    first = Running(f"{submit} {sh('echo up; ' + until('go'))}").await_lines(1)
    jobs = [Running(f"{submit} true") for _ in range(30)]
    wait_for(lambda: any(job.process.poll() is not None for job in jobs), "a refusal")
    assert ps()
    Path("go").touch()
    first.finish().expect(0, ["up"])
    results = [job.finish() for job in jobs]
    assert any(result.status == 0 for result in results)
    for result in results:
        assert result.status == 0 or result.expect(125, names=["ulimit -Hn"])
    stop_standing()
