"""What users bring from other launchers, other schedulers and PyTorch."""
import contextlib
import json
import os
import pty
import re
import select
import shutil
import signal
import time
from pathlib import Path

from harness import (PATIENCE, Running, agent_with, case, expect_clean, hosts, job_processes, launcher, mpirun, on, peak_kb, probe,
                     runtime_on, script_file, sh, shell, skip, start, tool, until, wait_for)

PLAN = '--dry-run=json --topology "package:2 core:4 pu:1"'
WHERE = sh("echo $OMPI_COMM_WORLD_RANK $(hostname)")


def planned(request, field="host", env=None, program="true"):
    result = mpirun(f"{PLAN} {request} {program}", env).expect()
    return " ".join(json.loads(line)[field] or "-" for line in result.out.splitlines())


@case(hosts=2)
def repeated_hosts_keep_their_order():
    Path("hf").write_text("a\nb\na\nb\n")
    Path("limited").write_text("a max_slots=1\nb\na max_slots=1\n")
    Path("counted").write_text("a:2\nb\na\n")
    for request, wanted in {"-f hf": "a b a b", "-hosts a,b,a -n 5": "a b a a b", "-f counted -n 6": "a a b a a a",
                            "-hosts a,b,a -ppn 2": "a a b b a a", "-hosts a,b,b,a -n 1 true : -n 3": "a b b a",
                            "--hostfile hf --map-by seq": "a b a b", "--hostfile hf --mca rmaps seq -n 3": "a b a",
                            "--map-by seq:file=hf": "a b a b", "-H b,a,a,b --map-by seq": "b a a b",
                            "--hostfile hf --map-by seq -n 1 true : -n 2": "a b a", "--default-hostfile hf --map-by seq": "a b a b",
                            "-hosts a,a,a,b,b,b -ppn 1": "a b", "-f limited -n 6": "a b a b b b",
                            "--hostfile hf --mca rmaps seq --map-by :oversubscribe": "a b a b",
                            "--hostfile counted --map-by seq:file=hf:oversubscribe": "a b a b",
                            "-H a:2,b:2 -n 2 --map-by node -bind-to core:1": "a b",
                            "--hostfile hf": "a a b b", "-H a,b,a": "a a b"}.items():
        assert planned(request) == wanted, (request, planned(request))
    mpirun(f"{PLAN} --hostfile hf --map-by seq -n 5 true").expect(2, names=["4", "5"])
    mpirun(f"-hosts n1,n2,n1,n2 {probe('mpiprobe.ompi4')}").expect(0, ["size=4 sum=6 hosts=2"])
    shell(f"{tool('rollcall')} dvm start --mca plm_rsh_agent $CLUSTER_RSH {hosts(2, 2)}").expect()
    mpirun(f"--dvm -H n2,n1,n2 --map-by seq {WHERE}").expect(0, ["0 n2", "1 n1", "2 n2"])


@case(hosts=1)
def every_way_of_using_hydra_brings_its_habits():
    Path("hf").write_text("n1\n")
    Path("apps").write_text("-n 3 printenv MINE\n")
    os.symlink(tool("mpiexec"), "mpiexec.hydra")
    job = "--hostfile hf -n 3 printenv MINE"
    for request, env in (("-n 3 printenv MINE", {"HYDRA_HOST_FILE": "hf"}), (job, {"HYDRA_LAUNCHER": "ssh"}), (job, {"HYDRA_BINDING": "none"}),
                         (f"-genvall {job}", {}), (f"-disable-x {job}", {}), (f"-bind-to core:1 {job}", {}), ("--hostfile hf -configfile apps", {})):
        mpirun(request, {"MINE": "x", **env}).expect(0, ["x"] * 3)
    shell(f"MINE=x ./mpiexec.hydra --mca plm_rsh_agent $CLUSTER_RSH {job}").expect(0, ["x"] * 3)
    mpirun("-f hf printenv MINE", {"MINE": "x", "HYDRA_ENV": "none"}).expect(1)
    mpirun("-n 1 true", {"MPIEXEC_PORT_RANGE": "1:2"}).expect(0, names=["MPIEXEC_PORT_RANGE"])


@case(hosts=2)
def settings_that_change_placement_are_honoured():
    Path("hf").write_text("a\nb slots=3\n")
    for value, count in (("1", 1), ("none", 1), ("sockets", 2), ("hwthreads", 8), ("numas", 1)):
        assert planned("--hostfile hf", env={"OMPI_MCA_orte_set_default_slots": value}) == " ".join("a" * count + "bbb"), value
    mpirun("hostname", {"OMPI_MCA_orte_set_default_slots": "3"}).expect(0, ["head"] * 3)
    mpirun("--mca orte_set_default_slots many true").expect(2, names=["many"])
    assert planned("-H a.example,a,10.0.0.1 --mca orte_keep_fqdn_hostnames 0") == "a a 10.0.0.1"
    assert planned("-H a.example,a --mca orte_keep_fqdn_hostnames 1") == "a.example a"
    spawn = f"-H head:2,n1:2 --nolocal --bind-to none --display-map -n 1 {probe('respawn.ompi4')} 1"
    for option, wanted in (("", True), ("--mca rmaps_base_inherit 1", False)):
        assert ("head" in mpirun(f"{option} {spawn}").expect().out) == wanted, option


@case(hosts=1)
def every_rank_gets_mpiruns_environment():
    Path("module").mkdir()
    script_file("module/solver", 'echo "[$OMP_NUM_THREADS|$MODE|$NCCL_HOME]"')
    env = {"PATH": f"{Path('module').resolve()}:{os.environ['PATH']}", "OMP_NUM_THREADS": "3", "MODE": "a 'b' $c", "NCCL_HOME": "/opt"}
    everything = "[3|a 'b' $c|/opt]"
    assert mpirun("-H head,n1 solver", env).expect(0, [everything] * 2).err == ""
    for request, line in (("-H n1 --mca odls_forward_env tuning", "[3||]"), ("-H n1 --mca odls_forward_env none", "[||]"),
                          ("-hosts n1 --mca odls_forward_env tuning", "[3||]"), ("-hosts n1 -genvnone", "[||]"),
                          ("-H n1 --mca odls_forward_env none -x MODE", "[|a 'b' $c|]"), ("-H n1 --mca odls_forward_env none -genvall", everything)):
        assert mpirun(f"{request} module/solver", env).expect(0, [line]).err == "", request
    of_one_host = dict.fromkeys(("KRB5CCNAME", "SSH_AUTH_SOCK", "DISPLAY", "CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "TMP"), "the-heads")
    assert "the-heads" not in mpirun("-H n1 env", of_one_host).expect().out
    mpirun("--mca odls_forward_env some true").expect(2, names=["some", "tuning"])


@case()
def unbound_ranks_are_explained():
    mpirun("-H head:1 -n 2 --oversubscribe --map-by core true").expect(0, names=["head", "not bound", "slots"])
    assert mpirun("-H head:1 -n 2 --oversubscribe true").expect().err == ""
    for request, why in (("-H head:1 -n 2 --oversubscribe", "slots"), ("-n 1 --bind-to none", "--bind-to none"), ("-n 1", "whole host"),
                         (f"-H head:{os.cpu_count() + 1}", "cores")):
        mpirun(f"--report-bindings {request} true").expect(0, names=["not bound", why])


@case()
def hydras_bindings():
    for request, wanted in {"-n 5 -bind-to core:2": "0-1 2-3 4-5 6-7 0-1", "-n 2 -binding core:3": "0-2 3-5", "-n 3 -bind-to rr": "0 1 2",
                            "-n 4 -bind-to core:2 -map-by socket": "0-1 4-5 2-3 6-7", "-n 3 -bind-to core -map-by core:4": "0 4 1",
                            "-n 2 -bind-to socket:1": "0-3 4-7", "-n 5 -bind-to user:5,0+2,6-7x2": "5 0,2 6-7 6-7 -",
                            "-n 9 -bind-to core": "0 1 2 3 4 5 6 7 0", "-n 2 --map-by SOCK --bind-to hwt": "0 4"}.items():
        assert planned(f"-hosts a {request}", "cpus") == wanted, (request, planned(f"-hosts a {request}", "cpus"))
    for request, wanted in {"--mca rmaps_default_mapping_policy core -n 2 -bind-to core:2": "0-1 2-3", "-n 2 --bind-to no": "- -",
                            "--mca rmaps_default_mapping_policy core -n 2 -bind-to user:3,1": "3 1",
                            "-n 2 true : -n 2 -bind-to user:0,0,4-5,6-7": "0 0 4-5 6-7"}.items():
        assert planned(f"-hosts a {request}", "cpus") == wanted, (request, planned(f"-hosts a {request}", "cpus"))
    for form, name in (("user:9", "0-7"), ("user:1,,2", "user"), ("core:9", "core:9"), ("core:0", "core:0"), ("gpu", "--map-by")):
        mpirun(f"{PLAN} -hosts a -n 1 -bind-to {form} true").expect(2, names=[name])


@case()
def memory_binding():
    if not Path("/proc/self/numa_maps").exists():
        skip("the kernel has no NUMA support")
    policy = "awk '{ print $2; exit }' /proc/self/numa_maps"
    for request, wanted in (("", "default"), ("-membind bind:0", "bind:0"), ("--membind interleave:0", "interleave:0"), ("-membind firsttouch", "local"),
                            ("--bind-to core --mca hwloc_base_mem_alloc_policy local_only", "bind:0")):
        mpirun(f"-n 1 {request} {policy}").expect(0, [wanted])
    for bad, name in (("bind:999", "NUMA"), ("nexttouch", "Linux"), ("near", "near")):
        mpirun(f"-n 1 -membind {bad} true").expect(2, names=[name])


@case(hosts=1)
def tune_files():
    Path("a").write_bytes(b"\xef\xbb\xbf# ours\r\n-x A=1 -x 'B=two words' --mca pml ob1\r\n\r\n-x FROM_HERE\r\nbtl = self\r\n")
    Path("b").write_text("-mca odls_forward_env tuning\n-x A=2\n")
    show = sh("echo $A/$B/$FROM_HERE/$OMPI_MCA_pml/$OMPI_MCA_btl/$OMP_X")
    env = {"FROM_HERE": "h", "OMP_X": "o"}
    for request in ("--tune a,b", "-tune a -am b"):
        mpirun(f"-H n1 {request} {show}", env).expect(0, ["2/two words/h/ob1/self/o"])
    mpirun(f"-H n1 -x A=3 --mca pml ucx --tune a,b {show}", {**env, "OMPI_MCA_btl": "tcp"}).expect(0, ["3/two words/h/ucx/tcp/o"])
    Path("bad").write_text("-x A=1\n--mca pml\n")
    mpirun("--tune bad true").expect(2, names=["bad:2"])
    mpirun("--tune missing true").expect(2, names=["missing"])


@case(hosts=1)
def launch_agent_wraps_the_daemon():
    wrapper = script_file("wrap it", 'export WRAPPED=$1; shift; exec "$@"')
    for agent in (f"'{wrapper}' yes", f"'{wrapper}' yes orted", "WRAPPED=yes prted", "export WRAPPED=yes; orted",
                  f"env WRAPPED=yes {tool('rollcalld')}"):
        mpirun(f'-H n1 --launch-agent "{agent}" printenv WRAPPED').expect(0, ["yes"])
    mpirun("-H n1 --launch-agent /opt/bin/orted true").expect(2, names=["/opt/bin/orted"])
    mpirun("-H n1 --launch-agent no-such-wrapper true").expect(125, names=["n1", "no-such-wrapper"])


@case(hosts=4)
def preloading():
    os.chdir("/tmp")  # each host has its own
    shutil.copy(probe("mpiprobe.ompi4"), "app")
    mpirun(f"{hosts(4)} --mca routed_radix 2 --preload-binary ./app").expect(0, ["size=4 sum=6 hosts=4"])
    Path("in/empty").mkdir(parents=True)
    Path("in/a b").write_text("text\n")
    Path("in/a b").chmod(0o640)
    Path("none").touch()
    script_file("run", "echo $(cat 'in/a b') $(stat -c %a 'in/a b' run) $(ls -d in/empty none)")
    assert mpirun("-H head,n2 --preload-files in,/tmp/none,run ./run").expect(0, ["text 640 755 in/empty none"] * 2).err == ""
    for files, name in (("absent", "absent"), ("/dev/null", "/dev/null"), ("none,in/gone", "gone")):
        mpirun(f"-H n1 --preload-files {files} echo started").expect(2, [], [name])
    Path("in/none").touch()
    mpirun("-H n1 --preload-files none,/tmp/in/none true").expect(2, names=["both"])
    script_file("local", "cat none")
    mpirun("-n 1 --preload-files none local").expect(0)
    shell("rm -r local app in none run").expect()
    expect_clean()


@case(hosts=1)
def what_ranks_write_beside_preloaded_files_is_kept():
    Path("a").write_text("1\n")
    Path("b").write_text("2\n")
    shell(f"{tool('rollcall')} dvm start --mca plm_rsh_agent $CLUSTER_RSH -H n1").expect()
    result = mpirun(f"--dvm --preload-files a,b {sh('echo more >>a; echo 3 >c')}").expect()
    folder = re.search(r"kept in n1:(\S+)", result.err)[1]
    assert on("n1", f"cd {folder}; ls; cat a c").split() == ["a", "c", "1", "more", "3"]
    job = start(f"--dvm --preload-files a {sh('echo 4 >d; echo $PPID $PWD; exec sleep 1000')}").await_lines(1)
    daemon, folder = job.text(job.out).split()
    os.kill(int(daemon), 9)
    job.finish().expect(125)
    wait_for(lambda: on("n1", f"ls {folder}") == "d\n", "the copy to go, and the rank's file to stay")


@case(hosts=3, slow=True)
def preloading_takes_little_memory_and_stops_at_a_full_disk():
    shell("head -c 200M /dev/urandom >big").expect()
    rank = sh(f"echo $(cksum <big); cd {os.getcwd()}; {until('go')}")  # by the time of the line, cksum has gone
    job = start(f"{hosts(3)} --mca routed_radix 1 --preload-files big {rank}").await_lines(3)
    assert max(peak_kb([pid]) for host in ("n1", "n2") for pid in runtime_on(host)) < 100_000
    Path("go").touch()
    job.finish().expect(0, shell("cksum <big").lines * 3)
    for host in ("n1", "n3"):
        on(host, "mount -o remount,size=1m /tmp")
    mpirun(f"{hosts(3)} --preload-files big echo started").expect(125, [], ["n[1,3]", "big", "No space left on device"])
    mpirun("-H n2,n1 -n 1 --preload-files big ls").expect(0, ["big"])
    expect_clean()


STORE = """
import os, socket, sys
rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
if rank == 0:
    server = socket.create_server(("", address[1]))
    peers = [server.accept() for _ in range(size - 1)]
else:
    while socket.socket().connect_ex(address):
        pass
attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
if attempt == "0":
    sys.exit(rank == 0)
print(*(os.environ[name] for name in ("RANK", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "GROUP_RANK")), attempt)
"""


@case(hosts=2)
def torch_ranks_meet():
    Path("store.py").write_text(STORE)
    alias = agent_with('set -- "${@/#alias/n1}"')
    for where in ("n1:2,n2", "localhost:2,n2", "alias:2,n2"):
        mpirun(f"--torch --restarts 1 -H {where} /usr/bin/python3 store.py", agent=alias).expect(0, ["0 0 2 0 1", "1 1 2 0 1", "2 0 1 1 1"])
    mpirun("--torch -H n1 -x MASTER_PORT=1234 printenv MASTER_PORT").expect(0, ["1234"])


@case()
def typing_after_fg():
    pid, terminal = pty.fork()
    if not pid:
        os.execvp("bash", ["bash", "--norc", "-i"])
    shown = b""

    def await_text(text):
        nonlocal shown
        while text not in shown:
            assert select.select([terminal], [], [], PATIENCE)[0], shown
            shown += os.read(terminal, 1 << 16)

    os.write(terminal, f"{launcher(None)} -n 1 {sh('echo $((1+1))ready; read x; echo got=$x')} &\n".encode())
    await_text(b"2ready")
    os.write(terminal, b"fg\n")
    wait_for(lambda: job_processes().get(os.tcgetpgrp(terminal)) == "mpirun", "fg")
    os.write(terminal, b"typed\n")
    await_text(b"got=typed")


@case(hosts=2)
def every_bad_host_is_named():
    mpirun("-H n1,typo,n2,gone true").expect(125, names=["typo", "gone"])
    mpirun("--mca routed_radix 1 -H typo,n1 true").expect(125, names=["typo", "n1 was not tried"])
    named = mpirun("-H n1,x[1-20] true").expect(125).err
    assert named.count("\n") == 9 and "either" in named, named
    shutil.copy("/bin/true", "/tmp/only-here")
    mpirun("-H head,n1,n2 /tmp/only-here").expect(127, names=["n1", "n2"])


# The stand-ins for PBS and LSF follow their manuals.

def stand_in(name, body):
    Path("bin").mkdir(exist_ok=True)
    script_file(f"bin/{name}", f'echo "$*" >>{os.getcwd()}/commands\n{body}')
    return {"PATH": f"{Path('bin').resolve()}:{os.environ['PATH']}", "HOME": os.getcwd()}


def pbs_job(nodes):
    """As the real one, it goes by the number of the host's line, has no shell and no stdin, and starts a session."""
    for name in ("nodes", "granted"):
        Path(name).write_text(nodes)
    agent = f"""line=$(grep -nxFm1 -- "$1" "$PBS_NODEFILE") || exit 255
node=$(sed -n "${{line%%:*}}p" {os.path.abspath('granted')})
exec $CLUSTER_RSH "${{node%%.*}}" "exec setsid -w $(printf "%q " "${{@:2}}")" </dev/null"""
    return {**stand_in("pbs_tmrsh", agent), "PBS_ENVIRONMENT": "PBS_BATCH", "PBS_JOBID": "7.server", "PBS_NODEFILE": os.path.abspath("nodes")}


@case(hosts=2)
def pbs_with_an_edited_node_file():
    job = pbs_job("head\nn1\nn2\n")
    Path("nodes").write_text("head\nn2\n")
    mpirun("hostname", job, agent=None).expect(125, [], ["on n2", "on n1", "PBS_NODEFILE"])
    shell("mkdir aux; cp granted aux/7.server").expect()
    mpirun("hostname", {**job, "PBS_HOME": os.getcwd()}, agent=None).expect(0, ["head", "n2"])
    expect_clean()


def write_term_reporter(first_line):
    """Writes rank.py, which prints the Python expression FIRST_LINE, and then a line for each SIGTERM."""
    Path("rank.py").write_text("import os, signal, time\n"
                               "signal.signal(15, lambda *_: os.write(1, b'term\\n'))  # print fails if it interrupts another print\n"
                               f"os.write(1, {first_line} + b'\\n')\n"
                               "while not os.path.exists('go'): time.sleep(0.01)\n")


def signal_sessions(sessions, number):
    """The ranks come before mpirun, which passes the signal on if they are slow to get it."""
    for pid in sorted(job_processes(), reverse=True):
        with contextlib.suppress(ProcessLookupError):
            if os.getsid(pid) in sessions:
                os.kill(pid, number)


@case(hosts=1, slow=True)
def pbs_finds_every_process_by_its_session():
    write_term_reporter("b'up'")
    job = Running(f"exec setsid {launcher(None)} --mca errmgr_heartbeat_timeout 2 python3 rank.py", pbs_job("head\nn1\n")).await_lines(2)
    sessions = {os.getsid(pid) for pid, name in job_processes().items() if name.startswith(("python3", "rollcall", "mpirun"))}
    assert len(sessions) == 2 and job.process.pid in sessions, sessions
    signal_sessions(sessions, signal.SIGSTOP)
    time.sleep(3)
    signal_sessions(sessions, signal.SIGCONT)
    signal_sessions({job.process.pid}, signal.SIGTERM)
    job.await_error("waiting up to 30 s")
    Path("go").touch()
    job.finish().expect(143, ["up", "term"] * 2)


@case(hosts=2)
def pbs():
    job = pbs_job("head.example\nn1.example\nn1.example\nn2.example\n")
    mpirun(f"--mca routed_radix 1 --bind-to none {probe('mpiprobe.ompi4')}", job, agent=None).expect(0, ["size=4 sum=6 hosts=3"])
    commands = Path("commands").read_text().splitlines()
    assert sorted(line.split()[0] for line in commands) == ["n1.example", "n2.example"], commands
    assert all(re.fullmatch(r"\S+ \S+/rollcalld --bootstrap=\S+", line) for line in commands), commands
    mpirun(f"-H n2 {sh('echo $(hostname) $MINE $PBS_NODENUM')}", {**job, "MINE": "x", "PBS_NODENUM": "0"}, agent=None).expect(0, ["n2 x"])
    mpirun("-H n1,a,b true", job, agent=None).expect(2, names=["a,b", "PBS"])
    mpirun("-n 5 true", job, agent=None).expect(2, names=["PBS"])
    mpirun("--mca plm_invitation_dir /tmp true", job, agent=None).expect(125, names=["plm_invitation_dir"])
    mpirun("true", {**job, "PBS_NODEFILE": "/absent"}).expect(2, names=["/absent", "^pbs"])
    assert not list(Path().glob(".rollcall*"))
    Path("commands").unlink()
    mpirun("hostname", pbs_job("n1\nn2\n")).expect(0, ["n1", "n2"])
    assert not Path("commands").exists(), "the user's own agent was passed over"
    mpirun("--mca ras ^tm -n 1 hostname", job).expect(0, ["head"])
    expect_clean()


@case(hosts=2)
def lsf():
    job = {**stand_in("blaunch", '[[ $1 == -n ]] && shift; exec $CLUSTER_RSH "$@" </dev/null'), "LSB_JOBID": "7"}
    Path("slots").write_text("n2\nn1\nn2\n")
    Path("with_launch_node").write_text("head\nn1\nn1\n")
    for more, wanted in (({"LSB_MCPU_HOSTS": "head 1 n2 2 "}, ["head", "n2", "n2"]), ({"LSB_DJOB_HOSTFILE": "slots"}, ["n1", "n2", "n2"]),
                         ({"LSB_MCPU_HOSTS": "head 1 n1 2", "CSM_ALLOCATION_ID": "1"}, ["n1", "n1"]),
                         ({"LSB_DJOB_HOSTFILE": "with_launch_node", "CSM_ALLOCATION_ID": "1"}, ["n1", "n1"])):
        mpirun("hostname", {**job, **more}, agent=None).expect(0, wanted)
    mpirun("true", {**job, "LSB_MCPU_HOSTS": "n1 2 n2"}).expect(2, names=["LSB_MCPU_HOSTS", "n2"])
    expect_clean()


@case(hosts=1)
def qrsh_does_not_carry_the_launch_hosts_gpus():
    Path("hosts").write_text("head 1 all.q UNDEFINED\nn1 1 all.q UNDEFINED\n")
    job = {**stand_in("qrsh", 'exec $CLUSTER_RSH "$3" "export $(env | grep -e VISIBLE -e CARRIED | xargs); $4"'), "PE_HOSTFILE": os.path.abspath("hosts"),
           "SGE_ROOT": "/none", "ARC": "lx", "JOB_ID": "7", "CARRIED": "yes", "CUDA_VISIBLE_DEVICES": "3"}
    rank = sh("echo $(hostname) $CARRIED ${CUDA_VISIBLE_DEVICES-own}")
    mpirun(f"--mca odls_forward_env none {rank}", job, agent=None).expect(0, ["head yes 3", "n1 yes own"])


@case(hosts=3, under="with-gridengine", slow=True)
def grid_engine():
    accounted = sh("echo $(hostname) $JOB_ID $(id -G | grep -c 654)")  # by the group that it adds to its tasks
    Path("job").write_text(f"{tool('mpirun')} --mca routed_radix 1 {accounted} && {tool('mpirun')} {probe('mpiprobe.ompi4')}\n")
    shell("qsub -sync y -cwd -j y -o out -v ASAN_OPTIONS,LSAN_OPTIONS,OMPI_MCA_mpi_yield_when_idle -pe mpi 6 job").expect()
    assert sorted(Path("out").read_text().splitlines()) == [f"n{i} 1 1" for i in (1, 1, 2, 2, 3, 3)] + ["size=6 sum=15 hosts=3"], Path("out").read_text()


@case()
def an_unsupported_scheduler_is_named():
    job = {"FLUX_URI": "local:///run/flux"}
    assert mpirun("-n 1 true", job).expect(0, names=["Flux"]).err.count("\n") == 1
    for named in ("-H head true", "-n 1 true : -H head true"):
        assert mpirun(named, job).expect().err == ""
