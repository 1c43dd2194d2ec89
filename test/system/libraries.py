"""What PMIx clients and MPI libraries rely on beyond MPI_Init."""
import json
import os
from pathlib import Path

from harness import OVER_OFI, case, expect_clean, hosts, launcher, mpirun, probe, sh, shell, start, tool, until, wait_for

SPREAD = f"{hosts(2, 2)} --bind-to none"
SHARED = "--mca pmi_share_from 2"
TABLE = ["0 on n1", "1 on n1", "2 on n2", "3 on n2", "ocean has 3"]


@case(hosts=2)
def keys_of_every_rank():
    view = "1/0/0/0/0/0 1/1/1/1/0/1 2/0/0/1/1/2"
    for store in ("", SHARED):
        mpirun(f"{SPREAD} {store} -n 1 {probe('standard')} keys : -n 2 {probe('standard')} keys").expect(
            0, [f"0 of 2 here: {view}", f"1 of 2 here: {view}", f"2 of 1 here: {view}"])
    expect_clean()


@case(hosts=2)
def events_in_every_range():
    mpirun(f"{SPREAD} {probe('standard')} events").expect(0, ["1: 10111", "2: 00111", "3: 01111"])


@case(hosts=2)
def timeouts():
    group = "" if os.environ.get("TEST_NEW_PMIX") else "group"  # see a_group_has_one_context
    job = start(f"{hosts(2)} {probe('standard')} timeouts {group}").await_lines(1)
    Path("late").touch()
    job.finish().expect(0, ["timed out"])


@case(hosts=2)
def queries():
    rank = sh(f"echo up; {until('go')}; exec {probe('standard')} queries")  # a rank has no pid until it is started
    job = start(f"{SPREAD} -n 1 {rank} : -n 3 --pset ocean {rank}").await_lines(4)
    Path("go").touch()
    job.finish().expect(0, ["up"] * 4 + TABLE)


@case(hosts=2)
def a_tool_attaches():
    rank = sh(f"echo up; {until('done')}")
    job = start(f"{SPREAD} -n 1 {rank} : -n 3 --pset ocean {rank}").await_lines(4)
    wait_for(lambda: list(Path("/tmp").glob("*/pmix.*.tool.*")), "the contact file")
    shell(f"{probe('standard')} tool {job.process.pid}").expect(0, TABLE)
    Path("done").touch()
    job.finish().expect(0)
    expect_clean()


@case(hosts=2)
def a_group_has_one_context():
    if os.environ.get("TEST_NEW_PMIX"):
        mpirun(f"{SPREAD} {probe('standard')} group").expect(125, names=["4.2.3"])
    else:
        lines = mpirun(f"{SPREAD} {probe('standard')} group").expect(0).lines
        assert len(lines) == 4 and len(set(lines)) == 1, lines


@case(hosts=2)
def shared_store():
    show = sh("echo $PMIX_GDS_MODULE")
    assert mpirun(f"-n 2 {SHARED} {show}").expect(0).lines != ["hash"] * 2
    mpirun(f"-n 2 {SHARED} {show}", {"PMIX_MCA_gds": "hash"}).expect(0, ["hash"] * 2)
    for library in ("ompi4", "ompi5"):
        mpirun(f"{SPREAD} {SHARED} {probe('mpiprobe.' + library)}").expect(0, ["size=4 sum=6 hosts=2"])
        mpirun(f"{hosts(2, 3)} -n 3 --bind-to none {SHARED} {probe('mpiprobe.' + library)} spawn").expect(0, ["merged=5 sum=10"])
    mpirun(f"{SPREAD} {SHARED} {probe('mpiprobe.ompi4')} segv 1").expect(139)
    expect_clean()


@case(hosts=2)
def shared_store_under_standing_daemons():
    shell(f"{tool('rollcall')} dvm start --mca plm_rsh_agent $CLUSTER_RSH {hosts(2, 2)}").expect()
    for store in (SHARED, "", SHARED):
        mpirun(f"--dvm --bind-to none {store} {probe('mpiprobe.ompi4')}").expect(0, ["size=4 sum=6 hosts=2"])
    mpirun(f"--dvm --bind-to none {probe('standard')} events").expect(0, ["1: 10111", "2: 00111", "3: 01111"])
    shell(f"{tool('rollcall')} dvm stop").expect()
    expect_clean()


@case(hosts=2)
def reordered_graph():
    assert mpirun(f"{SPREAD} {probe('graph.ompi5')}").expect().out.startswith("graph sum=6 ")


@case(hosts=2)
def settings_that_are_meant_for_ranks():
    for setting in ({"PMIX_MCA_psec": "none"}, {"PMIX_MCA_psec": "munge"}, {"UCX_UNIFIED_MODE": "y"}):
        mpirun(f"{SPREAD} --mca dataplane ucx --mca pml ob1 {probe('mpiprobe.ompi4')}", setting).expect(0, ["size=4 sum=6 hosts=2"])


@case()
def no_name_and_no_home():
    shell(f"env -u HOME unshare --map-user=54321 {launcher(None)} -n 2 {probe('wireup')} 10 0").expect(0)


@case(hosts=2)
def spawn_keys():
    mpich = f"{hosts(2, 2)} -n 1 --bind-to none {OVER_OFI} {probe('mpiprobe.mpich5')} launch"
    child = f"{probe('mpiprobe.mpich5')} child"
    mpirun(f"{mpich} path {os.environ['TEST_PROGRAMS']} 1 mpiprobe.mpich5 child").expect(0, ["child -", "launched 1"])
    mpirun(f"{mpich} soft 1:2,8 8 {child}").expect(0, ["child -", "child -", "launched 2"])
    Path("keys").write_bytes(b"\xef\xbb\xbf# more keys\r\nEnv = GREETING=hello\r\n")
    mpirun(f"{mpich} file keys 1 {child}").expect(0, ["child hello", "launched 1"])
    mpirun(f"{SPREAD} -n 1 {probe('mpiprobe.ompi4')} launch env GREETING=hello 1 {probe('mpiprobe.ompi4')} child").expect(0, ["child hello", "launched 1"])
    mpirun(f"{SPREAD} -n 1 {probe('spawner')} pmix.preloadfiles x true").expect(1, names=["pmix.preloadfiles"])
    mpirun(f"{SPREAD} -n 1 {probe('spawner')} colour blue {probe('wireup')} 10 0").expect(0, names=["colour"])


@case(hosts=2)
def hydra_spawns_past_its_slots():
    program = probe("mpiprobe.mpich5")
    mpirun(f"-hosts n1,n2 -n 1 {OVER_OFI} {program} launch colour blue 3 {program} child").expect(0, ["child -"] * 3 + ["launched 3"])


@case(hosts=2)
def mpich_leaves_at_once():
    mpirun(f"{hosts(2)} {OVER_OFI} {probe('mpiprobe.mpich5')} leave").expect(0)
    mpirun(f"{hosts(2)} {probe('mpiprobe.mpich5')} quit 1 0").expect(1, names=["rank 1", "MPI_Finalize"])


@case(hosts=2)
def hydra_options():
    for library, where, count in (("mpich4", "-hosts n1:2", 1), ("mpich5", f"-hosts n1,n2 {OVER_OFI}", 2)):  # MPICH 4 has only UCX
        closing = f"/usr/bin/python3 -c 'import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))' {probe('mpiprobe.' + library)}"
        mpirun(f"-pmi-port {where} -n 2 {closing}").expect(0, [f"size=2 sum=1 hosts={count}"])
    mpirun(f"-usize INFINITE -n 1 {probe('mpiprobe.mpich4')} universe").expect(0, ["unset"])
    mpirun(f"-usize 7 -n 1 {probe('mpiprobe.mpich4')} universe").expect(0, ["7"])


def run_relative_of_mpich(name, env):
    for placement in ("", "--map-by node"):
        mpirun(f"{hosts(2, 3)} -n 5 --bind-to none {placement} {env} {probe('mpiprobe.' + name)}").expect(0, ["size=5 sum=10 hosts=2"])


@case(hosts=2, slow=True)
def intel_mpi():
    run_relative_of_mpich("intel", f"-x FI_PROVIDER=tcp -x I_MPI_ROOT={os.environ.get('INTEL_MPI')}")


@case(hosts=2, slow=True)
def mvapich():
    run_relative_of_mpich("mvapich", OVER_OFI)


@case(hosts=2)
def last_words_reach_the_log():
    for library in ("ompi4", "ompi5"):
        crash = f"{probe('mpiprobe.' + library)} segv 1 1"
        for command in (crash, f"env {crash}", sh(f"exec {crash}")):
            mpirun(f"{hosts(2)} {command}").expect(139, ["last words"])
    mpirun(f"{hosts(2)} --output pipe {probe('mpiprobe.ompi4')} segv 1 1").expect(139, [])
    Path("noise").write_bytes(os.urandom(1 << 20))
    shell(f"{launcher()} -H n1 --output terminal {sh('test -t 1 && cat noise')} | cmp - noise").expect(0)
    mpirun(f"-H n1 {sh('test -t 1')}").expect(1)


@case()
def files_beat_our_defaults():
    Path(".openmpi").mkdir()
    Path("etc").mkdir()
    crowded = f"env -u OMPI_MCA_mpi_yield_when_idle {launcher(None)} --oversubscribe -n {os.cpu_count() + 1} {sh('echo ${OMPI_MCA_mpi_yield_when_idle-unset}')}"
    env = {"HOME": os.getcwd(), "OPAL_SYSCONFDIR": os.path.abspath("etc")}
    assert set(shell(crowded, env).expect(0).lines) == {"1"}
    for file in map(Path, (".openmpi/mca-params.conf", "etc/openmpi-mca-params.conf", "etc/openmpi-mca-params-override.conf")):
        file.write_text("mpi_yield_when_idle = 0\n")
        assert set(shell(crowded, env).expect(0).lines) == {"unset"}, file
        file.unlink()


@case()
def the_users_file_beats_the_sites():
    shell(f"cp -a {os.environ['TEST_PREFIX']} site && mkdir -p site/etc/rollcall .openmpi").expect()
    Path("site/etc/rollcall/mca-params.conf").write_text("btl = site\npml = site\nrouted_radix = 3\n")
    Path(".openmpi/mca-params.conf").write_text("btl = mine\n")
    env = {"HOME": os.getcwd()}
    shell(f"site/bin/mpirun -n 1 {sh('echo ${OMPI_MCA_btl-unset} $OMPI_MCA_pml')}", env).expect(0, ["unset site"])
    param, = json.loads(shell("site/bin/rollcall info routed_radix --json", env).out)["params"]
    assert param["file"].endswith("site/etc/rollcall/mca-params.conf:3"), param
