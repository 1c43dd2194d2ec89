"""Programs start here that start under srun or under their own library's launcher."""
import os
import signal
from pathlib import Path

from harness import OFI, Running, case, expect_clean, hosts, mpirun, probe, ps, script_file, shell, start, tool, wait_for

RING = [f"{rank} of 4: {name}{(rank - 1) % 4} {name}{rank} {name}{(rank + 1) % 4}" for name in "ab" for rank in range(4)]
# What pmi2probe prints for each action, with two ranks on each of two hosts.
PMI2_LINES = {
    "job": ["PMI_process_mapping (vector,(0,2,2))", "universeSize 4", "Absent -"],
    "node": [f"rank {rank} is with {rank // 2 * 2}" for rank in range(4)],
    "ring": RING,
    "names": ["found port;1"],
}


def by_hand(body):
    """A rank in bash. `ask LINE` prints PMI-1's answer, and `ask2 FIELDS` prints PMI-2's."""
    return script_file("rank", """
ask() { echo "$1" >&$PMI_FD; read -r line <&$PMI_FD; echo "$line"; }
ask2() { printf '%-6d%s' ${#1} "$1" >&$PMI_FD; read -rN6 length <&$PMI_FD; read -rN$length line <&$PMI_FD; echo "$line"; }
""" + body)


def singleton(command, env=None):
    """Starts a program with no launcher, and Rollcall first on PATH."""
    return Running(f"exec {command}", {"PATH": f"{tool('')}:{os.environ['PATH']}", **(env or {})})


@case(hosts=2)
def libpmi2_is_served():
    client = probe("pmi2probe")
    for action, lines in PMI2_LINES.items():
        assert not mpirun(f"{hosts(2, 2)} {client} {action}").expect(0, lines).err
    for way in ("", "-pmi-port"):
        mpirun(f"{way} {hosts(2, 2)} -n 3 {client} keys : -n 1 {client} keys").expect(
            0, [f"rank {rank} of 4, program {rank // 3}" for rank in range(4)])
    expect_clean()


@case(hosts=2, under="with-slurm")
def libpmi2_prints_the_same_under_srun():
    for action in ("job", "node", "ring"):
        for launch in ("srun --mpi=pmi2", tool("mpirun")):
            shell(f"salloc -Q -N 2 --ntasks-per-node 2 -O {launch} {probe('pmi2probe')} {action}").expect(0, PMI2_LINES[action])


@case(hosts=3)
def the_ring_goes_host_by_host():
    lines = mpirun(f"-H n2:2,n1:2,n3:1 --map-by node {probe('pmi2probe')} ring").expect().lines
    assert [line for line in lines if " a" in line] == [
        "0 of 5: a2 a0 a3", "1 of 5: a0 a3 a1", "2 of 5: a3 a1 a4", "3 of 5: a1 a4 a2", "4 of 5: a4 a2 a0"], lines
    mpirun(f"-n 1 {probe('pmi2probe')} ring").expect(0, ["0 of 1: a0 a0 a0", "0 of 1: b0 b0 b0"])


@case(hosts=2)
def libpmi2_spawns_and_aborts():
    mpirun(f"{hosts(2, 2)} -n 1 {probe('pmi2probe')} spawn").expect(0, [
        "child 0 of 3, program 0, a;b, from the parent",
        "child 1 of 3, program 1, c d, from the parent",
        "child 2 of 3, program 1, c d, from the parent"])
    mpirun(f"-H n1 {probe('pmi2probe')} spawn").expect(3, names=["rank 0 cannot spawn"])
    mpirun(f"{hosts(2, 2)} {probe('pmi2probe')} abort").expect(1, names=["rank 3", "out of luck"])
    expect_clean()


@case(hosts=2)
def pmi2_waits_say_who_is_missing():
    attribute = 'PMI-2 get of the node attribute "segment"'
    for where, wait, kind in ((hosts(2), "fence", "PMI-2 fence"), (hosts(2), "ring", "PMI-2 ring"),
                              (hosts(1, 2), "fence", "PMI-2 fence"), (hosts(1, 2), "node", attribute)):
        job = start(f"{where} {probe('pmi2probe')} late {wait} go")
        wait_for(lambda: f"{kind}: waiting for rank 1 on" in shell(f"{tool('rollcall')} ps").out, f"a {kind}")
        Path("go").touch()
        job.finish().expect()
        Path("go").unlink()
        mpirun(f"{where} {probe('pmi2probe')} gone {wait}").expect(1, names=["rank 1", kind])


@case()
def what_pmi2_cannot_serve_is_refused():
    def send(text):
        return mpirun(f"-n 1 {by_hand(f'{text} >&$PMI_FD; read -r <&$PMI_FD')}")
    mpirun(f"-n 1 {probe('pmi2probe')} connect").expect(0, ["failed"], ["job-connect", "not supported"])
    mpirun(f"-n 3 --oversubscribe {probe('pmi2probe')} stuck").expect(0, ["refused"], ["segment"])
    result = mpirun("-n 1 " + by_hand("""
ask2 "cmd=kvs-put;key=k;value=$(printf %20000d 0);"
ask2 'cmd=kvs-get;jobid=kvs_x_9;key=k;'"""))
    assert result.expect(0, names=["20000", "another job's keys"]).out.count("rc=1;") == 2, result.out
    send("printf '9     cmd=a;bcd'").expect(125, names=["rank 0", "no PMI-2 command"])
    send("echo cmd=init pmi_version=3").expect(125, names=["rank 0", "only 1 and 2"])
    send("head -c 1060000 /dev/zero").expect(125, names=["rank 0", "1 MB"])


@case(hosts=2)
def both_protocols_share_their_keys():
    rank = by_hand("""
if ((PMI_RANK == 0)); then ask 'cmd=put key=k value=a;b' >/dev/null; fi
ask cmd=barrier_in >/dev/null
if ((PMI_RANK == 1)); then ask2 'cmd=kvs-get;thrid=7;key=k;'; fi""")
    mpirun(f"{hosts(2)} {rank}").expect(0, ["cmd=kvs-get-response;thrid=7;found=TRUE;value=a;;b;rc=0;"])


@case(hosts=2, slow=True)
def mvapich_speaks_pmi2():
    """MVAPICH has MPICH's own client, which conda-forge's MPICH is built without."""
    program, env = probe("mpiprobe.mvapich"), {**OFI, "MPIR_CVAR_PMI_VERSION": "2"}
    mpirun(f"{hosts(2, 2)} {program}", {**env, "PMI_DEBUG": "1"}).expect(0, ["size=4 sum=6 hosts=2"], ["kvs-fence-response"])
    mpirun(f"-pmi-port {hosts(2)} {program}", env).expect(0, ["size=2 sum=1 hosts=2"])
    mpirun(f"{hosts(2, 2)} -n 1 {program} spawn", env).expect(0, ["merged=3 sum=3"])


@case()
def only_a_client_that_can_take_it_is_offered_pmi_1_2():
    for asked in (1, 2):
        rank = by_hand(f"ask 'cmd=init pmi_version=1 pmi_subversion={asked}'; ask cmd=finalize >/dev/null")
        mpirun(f"-n 1 {rank}").expect(0, [f"cmd=response_to_init pmi_version=1 pmi_subversion={asked} rc=0"])
    result = mpirun(f"-n 2 --oversubscribe {probe('mpiprobe.mpich5')}", {"PMI_DEBUG": "1"}).expect(0)
    assert "cmd=response_to_init pmi_version=1 pmi_subversion=2" in result.out + result.err, result


@case(hosts=3)
def group_barriers_carry_keys_and_tags():
    """Rank 0 is in two barriers at once, as with two threads. Rank 2 enters only when the later one has ended."""
    rank = by_hand("""
ask "cmd=put key=k$PMI_RANK value=v$PMI_RANK" >/dev/null
case $PMI_RANK in
0) echo 'cmd=barrier_in group=2,0:5' >&$PMI_FD; ask 'cmd=barrier_in group=0,1:6'; touch go; head -n 1 <&$PMI_FD ;;
1) ask 'cmd=barrier_in group=0,1:6' >/dev/null; ask 'cmd=barrier_in group=NODE:8' ;;
2) until [ -e go ]; do sleep 0.05; done; ask 'cmd=barrier_in group=0,2:5' >/dev/null; ask 'cmd=get key=k0' ;;
esac
ask 'cmd=barrier_in group=WORLD:9' >/dev/null
if ((PMI_RANK == 1)); then ask 'cmd=get key=k2'; fi""")
    mpirun(f"{hosts(3)} {rank}").expect(0, [f"cmd=barrier_out rc=0 tag={tag}" for tag in (5, 6, 8)] +
                                        [f"cmd=get_result rc=0 msg=success value=v{rank}" for rank in (0, 2)])
    for group, words in (("0,7:1", "no group of ranks below 2"), ("1:1", "not in that group")):
        rank = by_hand(f"ask 'cmd=barrier_in group={group}'")
        mpirun(f"-H n1:2 -n 1 {rank} : -n 1 true").expect(125, names=["rank 0", words])


@case()
def an_mpich_singleton_spawns():
    assert not singleton(f"{probe('mpiprobe.mpich5')} spawn").finish().expect(0, ["merged=3 sum=3"]).err
    expect_clean()
    parent = singleton(f"{probe('family.mpich5')} leave stay")
    parent.finish().expect(0, [])
    Path("go").touch()
    assert not parent.await_lines(1).finish().expect(0, ["stayed"]).err
    expect_clean()


@case(slow=True)
def singletons_of_mpichs_relatives_spawn():
    script_file("mpiexec", f'echo ours; exec {tool("mpiexec")} "$@"')
    for library in ("mvapich", "intel"):
        env = {"PATH": f"{Path.cwd()}:{os.environ['PATH']}", "FI_PROVIDER": "tcp", "I_MPI_ROOT": os.environ.get("INTEL_MPI", "")}
        singleton(f"{probe('mpiprobe.' + library)} spawn", env).finish().expect(0, ["ours", "merged=3 sum=3"])
        expect_clean()


@case(hosts=1, under="with-slurm")
def a_singleton_spawns_in_a_slurm_job():
    command = f"env PATH={tool('')}:$PATH {probe('mpiprobe.mpich5')} spawn"
    shell(f"sbatch -Q --wait -N 1 -n 3 -O -o out --wrap '{command} | cat'").expect()
    assert Path("out").read_text() == "merged=3 sum=3\n", Path("out").read_text()


@case()
def an_mpich_4_singleton_learns_the_universe_size():
    """Debian's MPICH 4 cannot spawn, but this too makes it run mpiexec."""
    Path("hosts").write_text("localhost:5\n")
    assert not singleton(f"{probe('mpiprobe.mpich4')} universe", {"HYDRA_HOST_FILE": "hosts"}).finish().expect(0, ["5"]).err
    expect_clean()


@case(hosts=1)
def a_singleton_spawns_on_the_hosts_of_its_file():
    env = {**OFI, "HYDRA_HOST_FILE": "hosts", "ROLLCALL_MCA_plm_rsh_agent": os.environ["CLUSTER_RSH"]}
    child = script_file("child", f"hostname; exec {probe('mpiprobe.mpich5')} child")
    command = f"{probe('mpiprobe.mpich5')} launch host n1 1 {child}"
    Path("hosts").write_text("n1:1\nhead:1\n")
    assert {"n1", "child -", "launched 1"} <= set(singleton(command, env).await_lines(3).finish().expect().lines)
    expect_clean()
    Path("hosts").write_text("n1:2\n")
    singleton(command, env).finish().expect(-signal.SIGTERM, names=["head", "mpirun -n 1"])
    expect_clean()


@case()
def a_singleton_and_its_children_end_together():
    family = probe("family.mpich5")
    # The second status is that of a singleton which has not got to exit within its second of grace.
    assert singleton(f"{family} abort wait").finish().status in (7, -signal.SIGTERM)
    expect_clean()
    job = singleton(f"{family} wait wait").await_lines(2)
    job.process.kill()
    job.await_error("without calling MPI_Finalize")
    expect_clean()
    job = singleton(f"{family} wait wait").await_lines(2)
    os.kill(ps()[0]["pid"], signal.SIGKILL)
    job.finish().expect(-signal.SIGTERM)
    expect_clean()
    singleton(f"{family} wait abort").finish().expect(-signal.SIGTERM, names=["spawned job 2", "status 7"])
    expect_clean(files=False)  # a rank of MPICH that exits by itself leaves its shared memory


@case()
def a_singleton_never_waits_for_a_launcher_that_has_failed():
    script_file("mpiexec", f'{tool("mpiexec")} "$@"; echo "mpiexec $?"')
    job = singleton(f"{probe('mpiprobe.mpich5')} spawn", {"MPIEXEC_TIMEOUT": "soon", "PATH": f"{Path.cwd()}:{os.environ['PATH']}"})
    job.await_lines(1).finish().expect(-signal.SIGTERM, ["mpiexec 2"], ["MPIEXEC_TIMEOUT"])
    assert singleton(f"{probe('mpiprobe.mpich5')} launch a b 1 ./absent").await_error("cannot spawn").finish().status != 0
    shell(f"{tool('mpiexec')} -pmi_args 1 a b $$; exit").expect(2, names=["-pmi_args"])
    expect_clean()
