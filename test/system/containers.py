"""Ranks run in containers as they do under their own library's launcher."""
import fcntl
import json
import os
import shutil
import signal
from pathlib import Path

from habits import pbs_job, signal_sessions, write_term_reporter
from harness import (OFI, SOURCE, Running, case, expect_clean, hosts, launcher, mpirun, probe, ps, script_file, sh, shell, skip, start,
                     tool, until, wait_for)

UNBOUND = "--bind-to none"
BWRAP = "bwrap --dev-bind / /"
OWN_TMP = "--tmpfs /tmp"
OWN_PIDS = "--unshare-pid --proc /proc"
OTHER_USER = "--unshare-user --uid 1234 --gid 1234"
ONE_HOST, TWO_HOSTS = ("n1:2", "size=2 sum=1 hosts=1"), ("n1:2,n2:2", "size=4 sum=6 hosts=2")
ONE_ON_EACH = ("n1:1,n2:1", "size=2 sum=1 hosts=2")
STORES = ("", "--mca pmi_share_from 1")
# Ranks in different user or pid namespaces cannot read each other's memory.
MPICH_APART = {**OFI, "MPIR_CVAR_NOLOCAL": "1"}
ALONE = "size=1 sum=0 hosts=1"
DEADLOCK = ["MPI_Barrier", "main"], ["MPI_Recv", "exchange_halo", "main"]


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            skip(f"{program} is not installed")


def charliecloud(options=""):
    """The image is a skeleton, into which the host's software is bound."""
    needs("ch-run")
    os.environ["USER"] = "tester"
    software = {Path("/", Path(path).parts[1]) for path in ("/usr", "/etc", os.getcwd(), os.environ["TEST_PROGRAMS"],
                                                            os.environ.get("OMPI5", "/usr"), os.environ.get("MPICH5", "/usr"))}
    shell(f"mkdir -p image; cd image; mkdir -p dev proc sys tmp {' '.join(path.name for path in software)}; touch etc/{{passwd,group,hosts}};"
          "for name in bin lib lib64; do ln -sfn usr/$name $name; done").expect()
    return f"ch-run {' '.join(f'-b {path}' for path in software)} {options} {Path('image').resolve()} --"


def own_launcher(library, placement):
    agent = os.environ["CLUSTER_RSH"]
    if library == "ompi4":
        return f"mpirun.openmpi --allow-run-as-root {UNBOUND} --mca plm_rsh_agent {agent} -H {placement}"
    if library == "ompi5":
        return f"{os.environ['OMPI5']}/bin/mpirun --allow-run-as-root {UNBOUND} --prtemca plm_ssh_agent {agent} -H {placement}"
    hydra = "mpiexec.mpich" if library == "mpich4" else f"{os.environ['MPICH5']}/bin/mpiexec"
    return f"{hydra} -launcher ssh -launcher-exec {agent} -hosts {placement}"


def runs(library, wrapper, layout, env=None, beside_its_own=False):
    """With and without the shared store, if the library uses PMIx."""
    placement, line = layout
    command = f"{wrapper} {probe('mpiprobe.' + library)}"
    for store in STORES if library.startswith("ompi") else [""]:
        mpirun(f"{UNBOUND} {store} -H {placement} {command}", env).expect(0, [line])
    if beside_its_own:
        shell(f"{own_launcher(library, placement)} {command}", env).expect(0, [line])


def stacks_of_deadlock(arguments, before=lambda: None):
    """The frames of ranks 0 and 1, once both are inside MPI. `before` runs when they have started."""
    job = start(f"{UNBOUND} -H n1:2 {arguments}").await_lines(2)
    before()
    found = {}

    def are_waiting():
        for group in json.loads(shell(f"{tool('rollcall')} stacks --json").expect().out)["jobs"][0]["stacks"]:
            found.update({rank: group["frames"] for rank in group["ranks"]})
        return [frames[0]["function"] for _, frames in sorted(found.items()) if frames] == ["MPI_Barrier", "MPI_Recv"]
    wait_for(are_waiting, "the deadlock")
    job.process.terminate()
    job.finish().expect(143)
    return found[0], found[1]


def functions(stacks):
    return tuple([frame["function"] for frame in frames] for frames in stacks)


@case(hosts=2)
def open_mpi_4_under_bubblewrap():
    needs("bwrap")
    for layout in (ONE_HOST, TWO_HOSTS):
        runs("ompi4", f"{BWRAP} {OWN_TMP}", layout)
    runs("ompi4", f"{BWRAP} --unshare-user", TWO_HOSTS, beside_its_own=True)
    runs("ompi4", f"{BWRAP} {OWN_PIDS}", ONE_ON_EACH, beside_its_own=True)
    runs("ompi4", f"{BWRAP} {OWN_PIDS} {OWN_TMP}", TWO_HOSTS, {"OMPI_MCA_btl": "self,tcp"})


@case(hosts=2)
def open_mpi_5_under_bubblewrap():
    """It brings a libpmix of its own."""
    needs("bwrap")
    runs("ompi5", f"{BWRAP} --unshare-user", TWO_HOSTS, beside_its_own=True)
    runs("ompi5", f"{BWRAP} {OWN_TMP}", ONE_HOST)
    runs("ompi5", f"{BWRAP} {OWN_PIDS} {OWN_TMP}", TWO_HOSTS, {"OMPI_MCA_btl": "self,tcp"})


@case(hosts=2)
def mpich_under_bubblewrap():
    needs("bwrap")
    runs("mpich4", f"{BWRAP} {OWN_TMP} {OWN_PIDS} {OTHER_USER}", ONE_HOST, beside_its_own=True)
    runs("mpich5", f"{BWRAP} {OWN_TMP}", ONE_HOST, beside_its_own=True)
    runs("mpich5", f"{BWRAP} {OWN_TMP} {OWN_PIDS} {OTHER_USER}", ("n1:2,n2:2", "size=4 sum=6 hosts=4"), MPICH_APART, beside_its_own=True)


@case(hosts=2)
def ranks_under_charliecloud():
    runs("ompi4", charliecloud("--join"), TWO_HOSTS, beside_its_own=True)
    runs("mpich4", charliecloud("--join-ct=2"), ONE_HOST, beside_its_own=True)
    runs("ompi5", charliecloud("--join --private-tmp"), TWO_HOSTS)
    runs("mpich5", charliecloud("--join"), ONE_HOST)


@case(hosts=2)
def a_rank_with_another_user_id_joins():
    needs("bwrap")
    runs("ompi4", charliecloud("--join --uid 1234 --gid 1234"), TWO_HOSTS)
    shell(f"{tool('rollcall')} dvm start --mca plm_rsh_agent $CLUSTER_RSH {hosts(2, 2)}").expect()
    mpirun(f"--dvm {UNBOUND} {BWRAP} {OTHER_USER} {probe('mpiprobe.ompi4')}").expect(0, [TWO_HOSTS[1]])
    shell(f"{tool('rollcall')} dvm stop").expect()
    runs("ompi5", f"{BWRAP} {OTHER_USER} {OWN_TMP}", TWO_HOSTS)


@case(hosts=1)
def the_images_settings_hold():
    """Ranks with their own pids crash in Open MPI's shared memory, which this image has turned off."""
    needs("bwrap")
    Path("settings").write_text("btl = self,tcp\npml = ob1\n")
    enter = script_file("enter", f'exec {BWRAP} {OWN_PIDS} --bind {Path("settings").resolve()} /etc/openmpi/openmpi-mca-params.conf "$@"')
    runs("ompi4", enter, ONE_HOST, beside_its_own=True)


@case(hosts=1)
def stacks_come_from_each_ranks_own_files():
    needs("bwrap")
    shell(f"cp {probe('mpiprobe.ompi4')} app; mkdir hidden").expect()
    inside = f"{BWRAP} {OWN_TMP} {OWN_PIDS} {OTHER_USER} --bind {probe('deadlock.ompi4')} $PWD/app ./app"
    assert functions(stacks_of_deadlock(f"--mca btl self,tcp {inside}")) == DEADLOCK
    assert functions(stacks_of_deadlock(f"{charliecloud('--join')} {probe('deadlock.mpich4')}")) == DEADLOCK
    shell(f"mpicc.openmpi -g -O2 -Dexchange_halo=trade_cells {SOURCE}/test/programs/deadlock.c -o hidden/other").expect()
    two_images = " : ".join(f"-n 1 {BWRAP} --bind {program} $PWD/app ./app" for program in (probe("deadlock.ompi4"), "hidden/other"))
    assert functions(stacks_of_deadlock(two_images)) == (DEADLOCK[0], ["MPI_Recv", "trade_cells", "main"])


@case(hosts=1)
def stacks_pass_over_the_runtime_of_a_program_without_mpi():
    needs("bwrap")
    job = start(f"-H n1 {BWRAP} {OWN_PIDS} {sh('echo up; exec sleep 600')}").await_lines(1)
    wait_for(lambda: "nanosleep" in shell(f"{tool('rollcall')} stacks").expect().out, "the stack of sleep")
    job.process.terminate()
    job.finish().expect(143)
    expect_clean()


@case(hosts=1)
def stacks_outlive_their_files():
    """Without privileges, a library that is gone is read from the rank's memory, which has only the exported names."""
    source = SOURCE / "test/programs/deadlock.c"
    Path("start.c").write_text("int work(int, char **); int main(int argc, char **argv) { return work(argc, argv); }\n")
    shell(f"mpicc.openmpi -g -O2 -shared -fPIC -Dmain=work {source} -o work.so; cc -g start.c $PWD/work.so -o program;"
          f"mpicc.openmpi -g -O2 -shared -fPIC -Dmain=wrong -Dexchange_halo=wrong_too {source} -o wrong.so; cp work.so right.so").expect()

    def replace_both():
        shell("rm app work.so; cp wrong.so work.so; cp wrong.so app").expect()
    unprivileged = "--launch-agent 'setpriv --bounding-set -sys_admin,-checkpoint_restore'"
    for agent, wanted in [(unprivileged, ["MPI_Recv", "work", "main"]), ("", ["MPI_Recv", "exchange_halo", "work", "main"])]:
        shell("cp program app; cp right.so work.so").expect()
        if agent or Path("/proc/self/uid_map").read_text().split()[2] != "1":  # only real root may open map_files
            assert functions(stacks_of_deadlock(f"{agent} ./app", replace_both))[1] == wanted


@case(hosts=1)
def stacks_use_the_containers_debug_files():
    needs("bwrap")
    source = SOURCE / "test/programs/deadlock.c"
    shell(f"""set -e; mkdir image by-id; mpicc.openmpi -g -O2 -Dexchange_halo=wrong {source} -o app.debug
              for style in sha1 none; do
                mpicc.openmpi -g -O2 -Wl,--build-id=$style {source} -o $style
                objcopy --only-keep-debug $style image/app.debug; cp image/app.debug $style.debug
                objcopy --strip-all --add-gnu-debuglink=image/app.debug $style
              done; cp app.debug app
              id=$(readelf -n sha1 | awk '/Build ID/ {{print $3}}'); mkdir -p by-id/.build-id/${{id::2}}
              cp sha1.debug by-id/.build-id/${{id::2}}/${{id:2}}.debug""").expect()
    beside = "--bind {0} $PWD/app --bind {0}.debug $PWD/app.debug"
    by_id = ["--bind sha1 $PWD/app --bind by-id /usr/lib/debug"] * Path("/usr/lib/debug").is_dir()
    for mounts in (beside.format("sha1"), beside.format("none"), *by_id):
        assert functions(stacks_of_deadlock(f"{BWRAP} {mounts} ./app")) == DEADLOCK, mounts
    for program in ("sha1", "none"):  # the debug file beside it is another program's
        assert set(functions(stacks_of_deadlock(f"{BWRAP} --bind {program} $PWD/app ./app"))[1]) == {"MPI_Recv", "??"}, program


@case(hosts=2)
def a_cleared_environment_is_named():
    needs("bwrap")
    program = probe("mpiprobe.mpich4")
    wrapper = script_file("clean", 'exec env -i HOME=$HOME "$@"')
    for command, cause in ((f"env -i {program}", "env -i"), (f"{BWRAP} --clearenv {program}", "bwrap --clearenv"),
                           (f"{wrapper} {program}", "env -i"), (sh(f"cd .; env - nice {program}"), "env -"),
                           (f"""{charliecloud("--unset-env='*'")} {program}""", "ch-run --unset-env=*"),
                           (f"env -i PATH=/usr/bin {probe('mpiprobe.ompi4')}", "env -i")):
        mpirun(f"{hosts(2)} {command}").expect(0, [ALONE] * 2, ["job of size 1", f"{cause} clears", "PMIX_*"])


@case()
def a_hidden_clearing_is_noticed_while_the_job_runs():
    Path("wrapper.py").write_text(f"import subprocess\nsubprocess.run(['{probe('mpiprobe.mpich4')}', 'await', 'go'], env={{}})\n")
    job = start("-n 2 --oversubscribe /usr/bin/python3 wrapper.py").await_error("a wrapper or a container clears its environment")
    Path("go").touch()
    assert job.finish().expect(0, ["up"] * 2).err.count("job of size 1") == 1


@case()
def no_alarm_without_evidence():
    program = probe("mpiprobe.mpich4")
    Path("usage.c").write_text("#include <mpi.h>\nint main(int argc, char **argv) { return argc > 1 ? 0 : MPI_Init(0, 0); }\n")
    shell("mpicc.mpich usage.c -o usage").expect()
    passes_on = script_file("pass-on", 'exec env -i $(env | grep -E "^(PMI|PMIX|OMPI|MPIR)_" | grep -v " ") "$@"')
    for command in ("./usage --help", "./usage input", "env -i ./usage --help", "env -i true", f"env -i ldd {program}", f"cksum {program}",
                    f"env -i cksum {program}", f"env LC_ALL=C grep -c -i mpi_init {program}", f"{passes_on} {program}"):
        assert mpirun(f"-n 2 --oversubscribe {command}").expect().err == "", command
    assert mpirun(f"-n 1 env -i {program}").expect(0, [ALONE]).err == ""
    assert mpirun(f"-n 2 --oversubscribe --mca errmgr_allow_exit_without_sync 1 env -i {program}").expect(0, [ALONE] * 2).err == ""


@case(hosts=4)
def a_title_a_usage_message_and_ldd_raise_no_alarm():
    """The ranks on n1 to n3 linger with the MPI library loaded. Only afterwards does the one on n4 start a program that is really cut off."""
    Path("title.c").write_text("""#include <mpi.h>
        #include <stdio.h>
        #include <string.h>
        #include <unistd.h>
        int main(int argc, char **argv, char **env) {
            for (; *env; env++) memset(*env, 0, strlen(*env));
            dprintf(1, "up\\n");
            while (access("go", F_OK) != 0) usleep(10000);
            return MPI_Initialized(&argc);
        }""")
    shell("mpicc.mpich title.c -o title").expect()
    os.mkfifo("full")
    reader = os.open("full", os.O_RDWR)
    os.write(reader, bytes(fcntl.fcntl(reader, fcntl.F_GETPIPE_SZ)))
    ldd = script_file("ldd", "echo up; LD_TRACE_LOADED_OBJECTS=1 exec ./title >full")  # as the real one, but held up as it prints
    job = start(f"-H n1 ./title : -H n2 env -i ./title --help : -H n3 env -i {ldd} : -H n4 {sh(until('ready') + '; exec env -i ./title')}").await_lines(3)
    Path("ready").touch()
    job.await_error("job of size 1")
    Path("go").touch()
    os.read(reader, 1 << 20)
    said = job.finish().expect().err
    assert said.startswith("mpirun: n4: ") and said.count("\n") == 1, said


@case(hosts=3)
def the_launch_agent_wraps_every_rank():
    agent, show = "--launch-agent 'env WRAPPED=yes'", sh("echo $PMIX_RANK $(hostname) $WRAPPED")
    mpirun(f"{agent} -n 1 {show}", agent="false").expect(0, ["0 head yes"])
    logins = script_file("logins", f'echo "$@" >>{Path("logged").resolve()}; exec {os.environ["CLUSTER_RSH"]} "$@"')
    mpirun(f"{agent} --mca routed_radix 2 -H n1,n2,n3,head {show}", agent=logins).expect(0, ["0 n1 yes", "1 n2 yes", "2 n3 yes", "3 head yes"])
    assert sorted(line.split()[0] for line in Path("logged").read_text().splitlines()) == ["n1", "n2", "n3"]
    shell(f"echo typed | {launcher()} {agent} -n 1 cat").expect(0, ["typed"])
    mpirun(f"{agent} -n 1 {sh('exit 7')}").expect(7)
    mpirun("--launch-agent no-such-wrapper -n 1 true").expect(125, names=["head", "no-such-wrapper"])
    shell(f"{tool('rollcall')} dvm start --mca plm_rsh_agent $CLUSTER_RSH {agent} -H head,n1").expect()
    mpirun(f"--dvm {show}").expect(0, ["0 head yes", "1 n1 yes"])
    shell(f"{tool('rollcall')} dvm stop").expect()
    expect_clean()


@case()
def open_mpis_default_launch_agent_costs_no_daemon():
    parent = sh("readlink /proc/$PPID/exe")
    assert mpirun(f"-n 1 {parent}", {"OMPI_MCA_orte_launch_agent": "orted"}).expect().out == mpirun(f"-n 1 {parent}").expect().out
    mpirun(f"-n 1 {parent}", {"OMPI_MCA_orte_launch_agent": "nice orted"}).expect(0, [os.path.realpath(tool("rollcalld"))])


@case(hosts=1)
def a_daemon_in_a_container_on_the_launch_host():
    """All of a host's ranks then share the container, and so their memory."""
    needs("bwrap")
    agent = f"--launch-agent '{BWRAP} {OWN_TMP} {OWN_PIDS} {OTHER_USER}'"
    assert mpirun(f"{agent} {UNBOUND} -H head:2,n1:2 {probe('mpiprobe.ompi4')}").expect(0, [TWO_HOSTS[1]]).err == ""
    job = start(f"{agent} -n 1 {sh('id -u; exec sleep 600')}").await_lines(1)
    job.process.terminate()
    job.finish().expect(143, ["1234"])
    expect_clean()


@case(hosts=1, under="with-slurm")
def the_launch_agent_wraps_once_under_slurm():
    command = f"{launcher(None)} --launch-agent 'nice -n 1' nice"
    shell(f"sbatch --wait -o out -N 1 -n 1 {script_file('job', command)}").expect()
    assert int(Path("out").read_text()) == 1 + int(shell("srun -N 1 -n 1 nice").expect().out)


@case()
def the_launch_agent_misses_daemons_that_others_start():
    shell("umask 077; echo 0123456789abcdef0123456789abcdef >secret").expect()
    job = start("--launch-agent nice --join 1 --secret-file secret true", {"PORT": "31234"}, agent=None).await_error("--launch-agent wraps no rank")
    wait_for(ps, "the job to be submitted")  # mpirun prints the notice before it handles signals
    job.process.terminate()
    job.finish().expect(143)


@case(hosts=1)
def the_launch_agent_wraps_the_launch_host_under_pbs():
    """PBS signals every process of the job's session, and each rank must get that signal once."""
    write_term_reporter("os.environb[b'WRAPPED']")
    job = Running(f"exec setsid {launcher(None)} --launch-agent 'env WRAPPED=yes' --mca odls_base_sigkill_timeout 60 python3 rank.py",
                  pbs_job("head\nn1\n")).await_lines(2)
    signal_sessions({job.process.pid}, signal.SIGTERM)
    job.await_lines(4)
    Path("go").touch()
    job.finish().expect(143, ["yes", "term"] * 2)
    expect_clean()
