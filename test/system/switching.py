"""What a site relies on still works when Rollcall is first on PATH."""
import os
import re
import shutil
from pathlib import Path

from harness import SOURCE, case, hosts, launcher, mpirun, probe, sh, shell, skip, tool

WHERE = sh("echo $OMPI_COMM_WORLD_RANK $(hostname)")


def open_mpi_5(name):
    return f"{os.environ.get('OMPI5') or skip('OMPI5 names no Open MPI 5')}/bin/{name}"


def site_with(library):
    """The environment of a user who has loaded that library's module, and then ours. Its prefix is ./LIBRARY."""
    folder = Path(library, "bin").resolve()
    folder.mkdir(parents=True)
    for name in ("mpicc", "mpiexec"):
        (folder / name).symlink_to(f"/usr/bin/{name}.{library}")
    return {"PATH": f"{tool('')}:{folder}:/usr/bin:/bin", "ROLLCALL_MCA_plm_rsh_agent": os.environ["CLUSTER_RSH"]}


def output(command, env=None):
    return shell(command, env).expect().out


def cmake_finds(options, env):
    """Builds the example, and returns the launcher that CMake chose and the library that it linked."""
    shutil.rmtree("build", ignore_errors=True)
    shell(f"cmake -S {SOURCE}/contrib/examples -B build {options} && cmake --build build", env).expect()
    chosen = re.search(r"(?m)^MPIEXEC_EXECUTABLE:\w+=(.*)", Path("build/CMakeCache.txt").read_text())[1]
    return os.path.normpath(chosen), "mpich" if "libmpich" in output("ldd build/hello") else "openmpi"


@case(slow=True)
def cmake_keeps_the_library_on_path():
    assert cmake_finds("", site_with("mpich")) == (tool("mpiexec"), "mpich")


@case(slow=True)
def cmake_with_a_library_that_is_not_on_path():
    site_with("mpich")
    env, ours = site_with("openmpi"), f"-DMPIEXEC_EXECUTABLE={tool('mpiexec')}"
    assert cmake_finds(f"-DMPI_HOME=$PWD/mpich {ours}", env)[1] == "openmpi", "the manual warns of this, but CMake has changed"
    assert cmake_finds(f"-DMPI_C_COMPILER=$PWD/mpich/bin/mpicc {ours}", env) == (tool("mpiexec"), "mpich")
    assert "100% tests passed" in output("ctest --test-dir build")


@case()
def version_follows_the_compiler_wrapper():
    """Horovod, Accelerate, mdb and OpenCoarrays each search for these names, in an order of their own."""
    names = {"openmpi": ["Open MPI", "OpenRTE"], "mpich": ["MPICH", "HYDRA"]}

    def named_by(command, env):
        version = output(f"{command} --version", env)
        assert "(Rollcall)" in version and not re.search("(?i)intel|spectrum", version), version
        return [name for name in ("Open MPI", "OpenRTE", "MPICH", "HYDRA") if name in version]

    open_mpi = site_with("openmpi")
    assert named_by("mpirun", open_mpi) == names["openmpi"]
    assert named_by("mpirun", site_with("mpich")) == names["mpich"]
    assert named_by(f"PATH=/nonexistent {tool('mpirun')}", None) == names["openmpi"]
    Path("mpiexec.hydra").symlink_to(tool("mpirun"))
    assert named_by("./mpiexec.hydra", open_mpi) == names["mpich"]


@case()
def help_names_the_options_that_work_and_no_others():
    """PETSc and many scripts search the help for an option, and pass it if it is there."""
    def options_in(text):
        return set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", text))

    refused = options_in(" ".join(re.findall(r"(?m)^  -\S+(?: -\S+)*", output(f"{tool('mpirun')} --help=refused"))))
    assert {"--xterm", "-disable-auto-cleanup"} <= refused, refused
    for asked in ("-h", "--help", "-help all", "--help binding", "--help=all"):
        found = options_in(output(f"{tool('mpiexec')} {asked}"))
        assert {"--oversubscribe", "--allow-run-as-root", "--cpu-set", "--machinefile", "-outfile-pattern"} <= found, asked
        assert not found & refused, (asked, found & refused)
    assert "--cpu-set" not in output(f"script -qec '{tool('mpirun')} --help' /dev/null"), "a terminal gets the short help"


@case(hosts=2)
def gasnets_probe_and_command_line():
    """It asks for a layout only if -h shows an Open MPI of at least 1.8, and takes these other words for other launchers."""
    text = output(f"{tool('mpirun')} -h")
    assert re.search(r"\(Open MPI\) 4\.1", text) and not re.search("mpiexec|MPICH|MVAPICH|-universe_size", text), text
    mpirun(f"{hosts(2, 2)} -np 2 --bind-to none -map-by ppr:1:node {WHERE}").expect(0, ["0 n1", "1 n2"])


@case()
def petscs_probes():
    """Its configure stops unless the ranks' variables show the launcher to be the library's."""
    for library in ("openmpi", "mpich"):
        variables = output("mpiexec --oversubscribe -n 1 printenv", site_with(library))
        assert "OMPI_COMM_WORLD_SIZE" in variables and ("MPIR_CVAR_CH3" in variables) == (library == "mpich"), library


@case(hosts=2)
def command_lines_of_tools():
    """Each is what the tool builds, once it has chosen between Open MPI's options and Hydra's."""
    Path("hosts").write_text("n1 slots=1\nn2 slots=1\n")
    Path("counts").write_text("n1:1\nn2:1\n")
    Path("segments").write_text(f"-n 1 -host n1 {WHERE}\n-n 1 -host n2 {WHERE}")
    commands = {
        "Horovod, Hydra": f"-np 2 -ppn 1 -hosts n1,n2 -bind-to none -map-by slot -bootstrap=ssh -bootstrap-exec-args '-p 22' -iface eth0 {WHERE}",
        "Accelerate, Open MPI": f"--hostfile hosts -n 2 --npernode 1 --bind-to socket {WHERE}",
        "Accelerate, Hydra": f"-f counts -n 2 -ppn 1 {WHERE}",
        "DeepSpeed, Open MPI": f"-n 2 -hostfile hosts --mca btl ^openib --mca btl_tcp_if_include eth0 -x A=b {WHERE}",
        "DeepSpeed, MPICH": f"-n 2 -ppn 1 -genv A=b -genv WORLD_SIZE 2 -hosts n1,n2 {WHERE}",
        "DeepSpeed, Intel MPI": f"-ppn 1 -genv I_MPI_PIN 0 -hosts n1,n2 -n 1 -env RANK 0 {WHERE} : -n 1 -env RANK 1 {WHERE}",
        "OpenFOAM": f"-np 2 -hostfile hosts -x FOAM_SETTINGS {WHERE}",
        "mdb, Open MPI": "--app segments",
        "mdb, Hydra": "--pmi-port --configfile segments"}
    for name, command in commands.items():
        result = mpirun(command, {"FOAM_SETTINGS": ""})
        assert (result.status, result.lines, result.err) == (0, ["0 n1", "1 n2"], ""), (name, result)


def ring(first):
    """What four processes print, if they are numbered from FIRST."""
    return [f"{first + i} of 4 got {first + (i - 1) % 4}" for i in range(4)]


def check_openshmem(program, options=""):
    oshrun = f"{tool('oshrun')} --mca plm_rsh_agent $CLUSTER_RSH {hosts(2, 2)} {options} {program}"
    shell(oshrun).expect(0, ring(0))
    shell(f"{oshrun} 7").expect(7, [], names=["oshrun"])
    shell(f"{oshrun} 0").expect(0, [])


@case(hosts=2)
def openshmem_of_open_mpi_4():
    """Under any launcher, its PEs ignore SIGTERM, and with Open MPI's memory hooks they crash in shmem_finalize."""
    check_openshmem(probe("shmem_ring.ompi4"), "--mca memory ^patcher --mca odls_base_sigkill_timeout 0.2")


@case(hosts=2)
def openshmem_of_open_mpi_5():
    check_openshmem(probe("shmem_ring.ompi5"))


def check_coarrays(command, status):
    """UCX writes its warnings to stdout."""
    result = shell(command).expect(status)
    assert [line for line in result.lines if " got " in line] == ring(1), result.out


@case(hosts=2)
def coarrays_on_open_mpi():
    """Debian turns off every one-sided component that works over TCP."""
    for ending, status in (("", 0), ("error", 7), ("stop", 3)):
        check_coarrays(f"{launcher()} {hosts(2, 2)} --mca osc pt2pt {probe('coarray_ring.ompi4')} {ending}", status)


@case(hosts=2)
def coarrays_on_mpich():
    """Over TCP this MPICH often hangs in MPI_Finalize, under Hydra too, so the normal ending is on one host."""
    for where, ending, status in (("-H n1:4", "", 0), (hosts(2, 2), "error", 7), (hosts(2, 2), "stop", 3)):
        check_coarrays(f"{launcher()} {where} {probe('coarray_ring.mpich4')} {ending}", status)


@case(hosts=2)
def cafrun_follows_debians_alternatives():
    """It runs /usr/bin/mpiexec, whatever PATH says."""
    program = probe("coarray_ring.ompi4")
    Path("hosts").write_text("n1 slots=2\nn2 slots=2\n")
    shell(f"cp -a /etc/alternatives . && ln -sf {tool('mpiexec')} alternatives/mpiexec && mount --bind alternatives /etc/alternatives").expect()
    settings = "OMPI_MCA_osc=pt2pt ROLLCALL_MCA_ras_default_hostfile=hosts ROLLCALL_MCA_plm_rsh_agent=$CLUSTER_RSH"
    check_coarrays(f"{settings} cafrun.openmpi -n 4 {program}", 0)
    check_coarrays(f"{settings} cafrun.openmpi -n 4 {program} error", 7)


@case(hosts=2)
def open_mpi_5_runs_us():
    env = {"OMPI_PRTERUN": tool("mpirun"), "PATH": f"{open_mpi_5('')}:{os.environ['PATH']}"}
    for name in ("mpirun", open_mpi_5("mpiexec"), "oshrun"):
        result = shell(f"{name} --mca plm_rsh_agent $CLUSTER_RSH {hosts(2, 2)} {probe('shmem_ring.ompi5')}", env).expect(0, ring(0))
        assert not result.err, result.err
        own = output(f"env -u OMPI_PRTERUN {name} --version", env).splitlines()[0]
        first, second = output(f"{name} --version", env).splitlines()
        assert first == own and "Rollcall" in second, (own, first, second)
        assert output(f"{name} --help", env).startswith(f"usage: {Path(name).name} ")
    shell("mpiexec -n 1 false", env).expect(1, names=["mpiexec: rank 0"])
    assert "(Rollcall)" in output(f"oshrun -n 1 {tool('mpirun')} --version", env), "a rank's own mpirun was not started by Open MPI"


@case(hosts=1)
def a_moved_open_mpi_keeps_its_libpmix_to_itself():
    """These are the variables of an Open MPI 6 that bundles libpmix. Our libpmix must load no plugin from its prefix."""
    moved = os.path.abspath("moved")
    env = {"OPAL_PREFIX": moved, "PMIX_PREFIX": moved, "OMPI_TOOL_NAME": "mpirun", "OMPI_VERSION": "6.0.0",
           "PRTE_MCA_schizo_proxy": "ompi", "PRTE_MCA_personality": "ompi"}
    rank = sh(f"echo $PMIX_PREFIX; env -u PMIX_PREFIX {probe('wireup')} 0 0 >/dev/null && grep -c 'pmix_mca_' /proc/$PPID/maps")
    usual = mpirun(f"-H head,n1 {rank}").expect().lines
    result = mpirun(f"-H head,n1 {rank}", env).expect(0, [line or moved for line in usual])
    assert not result.err, result.err


@case()
def a_singleton_of_open_mpi_6_is_told_what_to_do():
    """To spawn, it runs what OMPI_PRTERUN names as if that were PRRTE's daemon."""
    shell(f"exec -a prte {tool('mpirun')} --prtemca schizo prte --no-ready-msg --report-uri 5").expect(2, names=["OMPI_PRTERUN", "-n 1"])


@case()
def the_module_switches_open_mpi_5():
    """The RPM puts a link to the module file where the site's modules are."""
    Path("modules").mkdir()
    Path("modules/rollcall").symlink_to(f"{os.environ['TEST_PREFIX']}/share/modulefiles/rollcall")
    load = "source /usr/share/modules/init/bash; module use $PWD/modules; module load rollcall"
    shell(f"{load}; command -v oshrun").expect(0, [tool("oshrun")])
    assert "Rollcall" in output(f"{load}; {open_mpi_5('mpirun')} --version")
    assert "Rollcall" not in output(f"{load}; module unload rollcall; {open_mpi_5('mpirun')} --version")
