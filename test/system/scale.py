"""The way that large jobs start, forced on small ones: it must give what the usual way gives."""
import os
import signal
from pathlib import Path

from harness import OVER_OFI, case, expect_clean, hosts, job_processes, mpirun, peak_kb, probe, sh, shell, start, tool

SPREAD = f"{hosts(2, 2)} --bind-to none"
LAZY = "--mca pmi_lazy_from 1"
EAGER = "--mca pmi_lazy_from 0"


def start_daemons(arguments):
    shell(f"{tool('rollcall')} dvm start --mca plm_rsh_agent $CLUSTER_RSH {arguments}").expect()


def signal_host(host, number, but="lazy"):
    for pid, name in job_processes(host).items():
        if name != but:
            os.kill(pid, number)


@case(hosts=3)
def all_to_all_traffic():
    for library in ("ompi4", "ompi5", "mpich5"):
        for way in (EAGER, LAZY):
            mpirun(f"{hosts(3, 2)} --bind-to none {way} {OVER_OFI} {probe('mpiprobe.' + library)} alltoall").expect(0, ["alltoall sum=630"])
            mpirun(f"{SPREAD} {way} {OVER_OFI} {probe('mpiprobe.' + library)}").expect(0, ["size=4 sum=6 hosts=2"])
    expect_clean()


@case(hosts=2)
def a_graph_is_reordered_alike():
    for version in "45":
        usual = mpirun(f"{SPREAD} {EAGER} {probe('graph.ompi' + version)}").expect()
        assert usual.out.startswith("graph sum=6 "), usual
        mpirun(f"{SPREAD} {LAZY} {probe('graph.ompi' + version)}").expect(0, usual.lines)
        mpirun(f"{SPREAD} {LAZY} {probe('graph.unseen' + version)}").expect(0, ["graph sum=6 order 0 1 2 3"])
    mpirun(f"{SPREAD} {LAZY} --mca topo treematch,basic {probe('graph.unseen5')}").expect(0, usual.lines)


@case(hosts=1)
def a_users_choice_of_topo_components_is_kept():
    for chosen, wanted in (("^basic", "^basic,treematch"), ("basic", "basic"), ("treematch", "treematch")):
        mpirun(f"{hosts(1)} {LAZY} --mca topo {chosen} {sh('echo $OMPI_MCA_topo')}").expect(0, [wanted])


@case(hosts=2)
def spawned_jobs():
    for library in ("ompi4", "ompi5"):
        mpirun(f"{hosts(2, 3)} -n 3 --bind-to none {LAZY} {probe('mpiprobe.' + library)} spawn").expect(0, ["merged=5 sum=10"])
    spawner = probe("mpiprobe.ompi4")
    mpirun(f"{hosts(2, 3)} -n 3 --bind-to none {LAZY} --mca pmi_share_from 2 --pset parents {spawner} spawn").expect(0, ["merged=5 sum=10"])
    expect_clean()


@case(hosts=2)
def sessions():
    def run(way):
        return mpirun(f"{SPREAD} {way} -n 1 --pset left {probe('sessions.ompi5')} : -n 3 --pset right {probe('sessions.ompi5')}")
    mpirun(f"{SPREAD} {LAZY} -n 1 --pset left {probe('psets')} : -n 3 --pset right {probe('psets')}").expect(0, ["left right right right"] * 4)
    if os.environ.get("TEST_NEW_PMIX"):  # see dynamic.sessions_across_hosts
        run(LAZY).expect(0, run(EAGER).expect().lines)


@case(hosts=3)
def open_mpi_outlives_a_rank():
    for slots, victim in ((2, 3), (1, 0)):
        result = mpirun(f"--with-ft ulfm --bind-to none {LAZY} {hosts(3, slots)} {probe('survivor.ompi5')} {victim}").expect(0)
        assert result.out.count(f"survivors={3 * slots - 1}") == 3 * slots - 1, result
    expect_clean()


@case(hosts=4)
def fences_over_subsets():
    for seed in range(2):
        mpirun(f"{hosts(4, 2)} --bind-to none {LAZY} {probe('fences')} {seed} 30").expect(0, ["fences ok"])


@case(hosts=2)
def data_that_changes_or_comes_late():
    for action in ("replaced", "late", "silent"):
        for way in (EAGER, LAZY):
            mpirun(f"{hosts(2, 3)} --bind-to none {way} {probe('lazy')} {action}").expect(0)


@case(hosts=2)
def collected_data_does_not_hide_a_later_key():
    """In a small job, libpmix has the earlier key already, and fails this without asking us."""
    mpirun(f"{hosts(2, 3)} --bind-to none {LAZY} {probe('lazy')} merged").expect(0)


@case(hosts=2)
def no_get_crosses_the_network():
    """The other host's daemon is stopped while rank 0 reads."""
    start_daemons(f"--mca errmgr_heartbeat_timeout 0 {hosts(2, 2)}")
    job = start(f"--dvm --bind-to none {LAZY} {probe('lazy')} alone read", agent=None).await_lines(4)
    signal_host("n2", signal.SIGSTOP)
    Path("read").touch()
    job.await_lines(8)
    signal_host("n2", signal.SIGCONT)
    Path("done").touch()
    job.finish().expect(0, ["fenced"] * 4 + ["0 on n1", "1 on n1", "2 on n2", "3 on n2"])
    shell(f"{tool('rollcall')} dvm stop").expect()
    expect_clean()


@case(hosts=2)
def only_other_hosts_ranks_are_left_out():
    result = mpirun(f"{SPREAD} {LAZY} --runtime-options error-nonzero-status=false {probe('standard')} keys")
    lacking = {line.split(": ")[1] for line in result.err.splitlines() if line.startswith("rank 0: ")}
    assert lacking == {"pmix.nodeid", "pmix.lrank", "pmix.nrank", "pmix.appnum", "pmix.apprank", "pmix.grank"}, result
    assert "0 of 2 here: 1/0/0/0/0/0 1/1/1/0/1/1 0/0/0/0/0/0 2/0/0/0/0/0" in result.lines, result


@case(hosts=3, slow=True)
def a_hosts_memory_hardly_grows_with_the_job():
    """The other hosts are stopped, so their ranks never start. Describing every rank would take 7 kB for each."""
    start_daemons("--mca errmgr_heartbeat_timeout 0 -H n1:2,n2:30000,n3:30000")
    for host in ("n2", "n3"):
        signal_host(host, signal.SIGSTOP)
    start(f"--dvm --bind-to none {probe('lazy')} join", agent=None).await_lines(2)
    used = peak_kb(pid for pid, name in job_processes("n1").items() if name != "lazy")
    assert used < 60_000, f"{used} kB"
