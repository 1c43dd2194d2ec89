"""The data plane over verbs. test/rdma runs this on n1 of three emulated hosts, one case after another. Nothing here judges speed."""
import contextlib
import json
import os
import re
import sys
from pathlib import Path

from harness import CASES, PATIENCE, SKIPPED, Running, case, mpirun, on, probe, sh, shell, skip, start, tool, wait_for

ALL = "-H n1,n2,n3"
OVER_UCX = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any"  # Open MPI does not choose Soft-RoCE by itself
DATAGRAMS = {"UCX_NUM_EPS": "1000"}  # so many expected endpoints make UCX choose ud over rc
AS_TESTER = "setpriv --reuid 4242 --regid 100 --clear-groups env HOME=/tmp"  # root has no limit on locked memory
PATIENT = {"plm_launch_timeout": 200, "errmgr_heartbeat_timeout": 200, "errmgr_warn_after": 0, "oob_tcp_connect_timeout": 30,
           "oob_tcp_if_include": "eth0", "dataplane_link_timeout": 10}


def packets(host="n2"):
    return int(on(host, "cat /sys/class/infiniband/rxe0/ports/1/hw_counters/rcvd_pkts"))


def routes_of(result):
    """Of the links of a job that ran with -v."""
    assert "relaying" not in result.err, result.err
    return sorted(re.findall(r"link to \w+ is up, over (\w+)", result.err))


def uses_rdma(arguments, env=None):
    before = packets()
    mpirun(f"{arguments} {probe('wireup')} 65536 1", env).expect()
    return packets() - before >= 64


@contextlib.contextmanager
def changed(host, change, undo):
    on(host, change)
    try:
        yield
    finally:
        on(host, undo)


@contextlib.contextmanager
def current_ucx():
    prefix = os.environ["TEST_PREFIX"]
    os.environ["TEST_PREFIX"] = os.environ["TEST_CURRENT_UCX"] or skip("PMIX5 names no prefix with a current UCX")
    try:
        yield
    finally:
        os.environ["TEST_PREFIX"] = prefix


@case()
def an_mpi_job_with_each_algorithm():
    for component in ("direct", "rcd", "brks"):
        result = mpirun(f"-v {ALL} --mca grpcomm {component} {OVER_UCX} {probe('mpiprobe.ompi4')}").expect(0, ["size=3 sum=3 hosts=3"])
        assert set(routes_of(result)) == {"RDMA"}, result.err


@case()
def open_mpi_5_over_ucx():
    assert set(routes_of(mpirun(f"-v {ALL} {OVER_UCX} {probe('mpiprobe.ompi5')}").expect(0, ["size=3 sum=3 hosts=3"]))) == {"RDMA"}


@case()
def mpich_over_ucx():
    """The job is ended once it has its result: here a rank of MPICH often spins in MPI_Finalize, under Hydra too."""
    job = start(f"-v {ALL} -x MPIR_CVAR_CH4_NETMOD=ucx -x UCX_NET_DEVICES=rxe0:1 {probe('mpiprobe.mpich5')}").await_lines(1)
    job.process.terminate()
    result = job.finish()
    assert result.lines == ["size=3 sum=3 hosts=3"] and set(routes_of(result)) == {"RDMA"}, result


@case()
def an_ordinary_user_caches_a_folder():
    """Its ranks share memory, use RDMA and show their stacks, from inside a user namespace."""
    shell(f"mkdir -p /shared/soft; cp {probe('mpiprobe.ompi4')} /shared/soft/app; head -c 3M /dev/urandom >/shared/soft/data").expect()
    launch = f"{AS_TESTER} {tool('mpirun')} -H n1:2,n2:2,n3:2 --bind-to none --cache /shared/soft"
    before = packets()
    look = sh("cksum </shared/soft/data; id -u; stat -f -c %T /shared/soft")
    assert shell(f"{launch} {look}").expect(0, [shell("cksum </shared/soft/data").out.strip(), "4242", "fuseblk"] * 6).err == ""
    assert packets() - before > 3000, "the data did not go by RDMA"
    shell(f"{launch} {OVER_UCX} /shared/soft/app").expect(0, ["size=6 sum=15 hosts=3"])
    job = Running(f"{launch} /shared/soft/app await /shared/go").await_lines(6)
    assert "main" in shell(f"{AS_TESTER} {tool('rollcall')} stacks").expect().out
    assert " in main " in shell(f"echo backtrace | {AS_TESTER} {tool('rollcall')} attach 3").expect().out
    shell("touch /shared/go").expect()
    job.finish().expect()


def try_every_size():
    """Between two daemons, a message of `brks` is its block and 184 bytes. Each size is near a limit: our head's, a short send's, UCX's
    header's on ud, a datagram's, our copying of a frame, an rc segment's, that of a window of segments, and TCP's rendezvous."""
    sizes = [0, 1, *range(4, 60, 8), *range(730, 1050, 20), *range(3900, 4200, 60), 130000, 140000, 270000]
    for env, transport in (({}, "rc_verbs"), (DATAGRAMS, "ud_verbs")):
        result = shell(f"{tool('rollcall')} bench -v -H n1,n2 --mca dataplane ucx --component brks --bytes {','.join(map(str, sizes))} --json",
                       {**env, "UCX_LOG_LEVEL": "info"}, timeout=900).expect()
        rows = [json.loads(line) for line in result.out.splitlines()]
        assert [(row["bytes_per_daemon"], row["verified"], row["transport"]) for row in rows] == [(size, True, "rdma") for size in sizes], rows
        assert f"am({transport}/" in result.err, result.err


@case()
def sizes_on_both_sides_of_each_limit():
    try_every_size()


@case()
def the_same_with_a_current_ucx():
    with current_ucx():
        try_every_size()


@case()
def no_wake_up_is_lost():
    for env in ({}, DATAGRAMS):
        assert routes_of(mpirun(f"-v -H n1,n2 {probe('wireup')} 16384 600", env).expect()) == ["RDMA"] * 2


@case()
def a_daemon_pins_little_also_after_large_fences():
    rank = sh(f"{probe('wireup')} 1000000 2 >/dev/null; grep VmPin /proc/$PPID/status")
    for env in ({"UCX_RC_RX_QUEUE_LEN": "8192"}, DATAGRAMS):  # the first is meant for the ranks
        pinned = [int(line.split()[1]) for line in mpirun(f"{ALL} {rank}", env).expect().lines]
        assert len(pinned) == 3 and all(0 < kb < 4096 for kb in pinned), pinned


def as_tester(limits, command, program=""):
    limit = f"prlimit --memlock={limits}"
    return shell(f"{AS_TESTER} {limit} {command} --launch-agent '{limit}' {ALL} {program}")


def job_as_tester(limits, options=""):
    return as_tester(limits, f"{tool('mpirun')} {options}", f"{probe('wireup')} 300000 1")


@case()
def little_memory_may_be_locked():
    for limits in ("8388608", "65536:8388608"):
        assert set(routes_of(job_as_tester(limits, "-v").expect())) == {"RDMA"}
    for limits in ("65536", "0"):
        line, = job_as_tester(limits).expect(names=["locked memory", "limits.conf"]).err.splitlines()
        assert line.startswith("mpirun: n[1-3]: RDMA is not used"), line
    assert as_tester("65536", f"env UCX_TLS=tcp,sm {tool('mpirun')}", f"{probe('wireup')} 100 1").expect().err == ""
    report = as_tester("65536", f"{tool('rollcall')} doctor").expect(1).out
    assert re.search(r"PROBLEM +transport +n\[1-3\]: .*64 kB", report), report


@case()
def a_device_that_may_not_be_opened_is_named():
    with changed("n2", "chmod 600 /dev/infiniband/*", "chmod 666 /dev/infiniband/*"):
        line, = job_as_tester("8388608").expect().err.splitlines()
    assert line.startswith("mpirun: n2: RDMA is not used, as UCX cannot open rxe0:1"), line


@case()
def hosts_with_and_without_rdma_in_one_job():
    with changed("n3", "rdma link delete rxe0", "rdma link add rxe0 type rxe netdev eth1; chmod 666 /dev/infiniband/*"):
        assert routes_of(mpirun(f"-v {ALL} --mca grpcomm brks {probe('wireup')} 65536 2").expect()) == ["RDMA"] * 2 + ["TCP"] * 4
        assert mpirun(f"{ALL} {probe('wireup')} 100 1").expect().err == ""
        report = shell(f"{tool('rollcall')} doctor {ALL}").out
    for pattern in (r"ok +transport +n\[1-2\]: RDMA on rxe0:1", "ok +transport +n3: TCP on eth0", "data link +n2: over RDMA", "data link +n3: over TCP"):
        assert re.search(pattern, report), report


@case()
def a_sites_settings_and_our_switches():
    assert uses_rdma(ALL)
    for env in ({"UCX_NET_DEVICES": "eth0"}, {"UCX_TLS": "tcp,sm"}, {"UCX_TLS": "^ib"}):
        assert not uses_rdma(ALL, env), env
    assert uses_rdma(ALL, {"UCX_NET_DEVICES": "rxe0:1", "UCX_TLS": "ud,sm,self"})
    assert uses_rdma(f"{ALL} --mca dataplane_ucx_net_devices rxe0:1", {"UCX_NET_DEVICES": "eth0"})
    assert uses_rdma(f"{ALL} --mca dataplane_ucx_infiniband 1", {"UCX_TLS": "tcp"})
    assert not uses_rdma(f"{ALL} --mca dataplane_ucx_tcp 1")
    mpirun(f"{ALL} --mca dataplane_ucx_cuda_copy 1 {OVER_UCX} {probe('mpiprobe.ompi4')}").expect(0, ["size=3 sum=3 hosts=3"])


def cut_fabric():
    """The port stays active, but nothing that n2 sends arrives."""
    return changed("n2", "for peer in 1 3; do ip neigh replace 10.2.0.$peer lladdr 02:00:00:00:00:99 dev eth1; done",
                   "ip neigh flush dev eth1 nud all")


@case()
def tcp_takes_over_where_rdma_does_not_get_through():
    with cut_fabric():
        job = f"-H n1,n2 --mca dataplane ucx --mca dataplane_link_timeout 0.5 {probe('wireup')} 100 1"
        for devices in ("''", "rxe0:1", "rxe0:1,eth0"):
            mpirun(f"--mca dataplane_ucx_net_devices {devices} {job}").expect(names=["RDMA does not get through", "dataplane_ucx_net_devices"])


@case()
def standing_daemons_return_to_rdma_after_an_outage():
    for env in ({}, DATAGRAMS):
        shell(f"{tool('rollcall')} dvm start {ALL} --mca dataplane_link_timeout 2", env).expect()
        try:
            wait_for(lambda: uses_rdma("--dvm"), "RDMA to be used")
            with cut_fabric():
                mpirun(f"--dvm {probe('wireup')} 65536 2").expect()
            for _ in range(3):  # packets may be of the old link's
                wait_for(lambda: uses_rdma("--dvm"), "RDMA to be used again")
        finally:
            stopped = shell(f"{tool('rollcall')} dvm stop")
        stopped.expect()


@case()
def a_daemon_that_dies_takes_no_other_along():
    rank = sh(f"{probe('wireup')} 100 1 >/dev/null; [ $(hostname) = n3 ] && kill -9 $PPID; {probe('wireup')} 65536 1")
    for env in ({}, DATAGRAMS):
        assert "n2" not in mpirun(f"{ALL} {rank}", env).expect(125, names=["lost the daemon on n3"]).err


def apptainer(options=""):
    """For the tester, who so gets a user namespace and a FUSE mount. The image has the programs, and the host's libraries are bound into it."""
    prefix = os.environ.get("APPTAINER") or skip("APPTAINER names no prefix with Apptainer")
    libraries = [path for path in (os.environ.get("OMPI5"), os.environ.get("MPICH5")) if path]
    command = f"env PATH={prefix}/bin:/usr/bin apptainer --silent"
    if not Path("/shared/image.sif").exists():
        for host in ("n1", "n2"):
            on(host, f"chmod o+x {' '.join({str(folder) for path in (prefix, *libraries) for folder in Path(path).parents})}")
        shell("mkdir -p image/opt; cd image; mkdir -p dev etc proc sys tmp usr; for name in bin lib lib64; do ln -s usr/$name; done;"
              f"cp $TEST_PROGRAMS/{{mpiprobe,deadlock}}.* opt; cd ..; {command} build /shared/image.sif image").expect()
    binds = ",".join(["/usr", "/etc/alternatives", "/etc/ld.so.cache", "/etc/openmpi", *libraries])
    return f"{command} exec --bind {binds} {options} /shared/image.sif"


def in_apptainer(library, options="", settings="", own_launcher=None):
    """Two ranks on n1, and one on n2."""
    probe(f"mpiprobe.{library}")
    command = f"{apptainer(options)} /opt/mpiprobe.{library}"
    for launch in filter(None, (f"{tool('mpirun')} --bind-to none -H n1:2,n2:1 {settings}", own_launcher)):
        assert "size=3 sum=3 " in shell(f"{AS_TESTER} {launch} {command}").expect().out, launch


@case()
def open_mpi_4_under_apptainer():
    in_apptainer("ompi4", own_launcher="mpirun.openmpi --bind-to none -H n1:2,n2:1")
    in_apptainer("ompi4", "--fakeroot --no-mount tmp --writable-tmpfs --pid", "--mca pmi_share_from 1 --mca btl self,tcp")


@case()
def open_mpi_5_under_apptainer():
    in_apptainer("ompi5", own_launcher=f"{os.environ.get('OMPI5')}/bin/mpirun --bind-to none -H n1:2,n2:1")
    in_apptainer("ompi5", "--fakeroot --no-mount tmp --writable-tmpfs --pid", "--mca pmi_share_from 1 --mca btl self,tcp")


@case()
def mpich_under_apptainer():
    apart = "-genv MPIR_CVAR_CH4_NETMOD ofi -genv FI_PROVIDER tcp -genv MPIR_CVAR_NOLOCAL 1"
    in_apptainer("mpich5", "--pid", apart, f"{os.environ.get('MPICH5')}/bin/mpiexec -hosts n1:2,n2:1 {apart}")


@case()
def stacks_read_an_apptainer_image():
    job = Running(f"exec {AS_TESTER} {tool('mpirun')} --bind-to none -H n1,n2 {apptainer('--pid')} /opt/deadlock.ompi4").await_lines(2)
    try:
        wait_for(lambda: re.search(r"MPI_Recv in libmpi.*\n.*exchange_halo at \S*deadlock.c:13\n",
                                   shell(f"{AS_TESTER} {tool('rollcall')} stacks").expect().out), "the stack of rank 1")
    finally:
        job.process.terminate()
    job.finish().expect(143)


@case()
def apptainer_as_the_launch_agent():
    agent = apptainer(f"--bind {os.environ['TEST_PREFIX']} --no-mount tmp --writable-tmpfs")
    result = shell(f"{AS_TESTER} {tool('mpirun')} --launch-agent '{agent}' --bind-to none -H n1:2,n2:1 -wdir /opt ./mpiprobe.ompi4")
    result.expect(0, ["size=3 sum=3 hosts=2"])


@case()
def apptainers_cleanenv_is_named():
    job = Running(f"{AS_TESTER} {tool('mpirun')} -H n1,n2 {apptainer('--cleanenv --bind /shared')} /opt/mpiprobe.mpich4 await /shared/named")
    job.await_error("job of size 1")
    Path("/shared/named").touch()
    job.finish().expect(0, ["up"] * 2)


def main():
    os.environ.update({f"ROLLCALL_MCA_{name}": str(value) for name, value in PATIENT.items()}, CLUSTER_RSH="ssh", OMPI_MCA_mpi_yield_when_idle="1",
                      MPIEXEC_TIMEOUT=str(PATIENCE))  # so that a job that hangs does not slow the later cases
    os.chdir("/tmp")
    tally = {"passed": 0, "failed": 0, "skipped": 0}
    for name in sys.argv[1:] or [name.split(".")[1] for name in CASES]:
        verdict, said = "passed", ""
        try:
            CASES[f"__main__.{name}"][0]()
        except SystemExit as leaving:
            verdict = "skipped" if leaving.code == SKIPPED else "failed"
        except (AssertionError, ValueError) as failure:
            verdict, said = "failed", f": {str(failure)[-1500:]}"
        tally[verdict] += 1
        print(f"{verdict:8}rdma.{name}{said}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in tally.items()))
    return tally["failed"] > 0


if __name__ == "__main__":
    sys.exit(main())
