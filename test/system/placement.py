"""Ranks land where their options, their library's variables and their site's files say. The values for Intel MPI's variables are those that
its launcher gave on the same topology."""
import json
import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from harness import case, launcher, mpirun, probe, sh, shell

TWO_BY_FOUR = "package:2 [numa] l3:1 l2:4 core:1 pu:2(indexes=2*8:1*2)"


def machine(description=TWO_BY_FOUR, restrict=None, cards=()):
    """Options for a dry run. A card is its package's number, its PCI type, and the attributes and infos of its devices."""
    command = ["lstopo-no-graphics", "-i", description, *(["--restrict", restrict] if restrict else []), "--of", "xml", "-"]
    root = ElementTree.fromstring(subprocess.check_output(command))
    packages = [node for node in root.iter("object") if node.get("type") == "Package"]
    serial = map(str, range(9000, 10000))
    for domain, (package, kind, devices) in enumerate(cards):
        bridge = ElementTree.SubElement(packages[package], "object", type="Bridge", gp_index=next(serial), bridge_type="0-1", depth="0",
                                        bridge_pci=f"{domain:04x}:[02-02]")
        card = ElementTree.SubElement(bridge, "object", type="PCIDev", gp_index=next(serial), pci_busid=f"{domain:04x}:02:00.0",
                                      pci_type=f"{kind} [0000:0000] 00", pci_link_speed="0")
        for attributes, infos in devices:
            device = ElementTree.SubElement(card, "object", type="OSDev", gp_index=next(serial), **attributes)
            for name, value in infos.items():
                ElementTree.SubElement(device, "info", name=name, value=value)
    Path("machine.xml").write_text('<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
                                   + ElementTree.tostring(root, encoding="unicode"))
    return "--dry-run=json --topology machine.xml"


def column(field, arguments, env=None, err=""):
    result = mpirun(arguments, env).expect()
    assert err in result.err and bool(err) == bool(result.err), result.err
    return [json.loads(line)[field] for line in result.out.splitlines()]


def cpus(arguments, env=None, err=""):
    return " ".join(mask or "all" for mask in column("cpus", f"{arguments} true", env, err))


def places(arguments, env=None):
    return "".join(column("host", f"{machine()} {arguments}", env))


@case()
def shares_on_common_machines():
    assert cpus(f"{machine('package:2 [numa] l3:12 core:8 pu:1')} -n 16") == " ".join(f"{first}-{first + 11}" for first in range(0, 192, 12))
    assert cpus(f"{machine('package:2 [numa] core:8 pu:1', '0x7fff')} -n 2") == "0-7 8-14"
    assert cpus(f"{machine('package:2 numa:2 core:6 pu:1')} -n 6") == "0-2 3-5 6-11 12-14 15-17 18-23"


@case()
def a_binding_is_never_dropped_in_silence():
    host, off = machine("package:1 [numa] core:4 pu:1"), {"OMPI_MCA_hwloc_base_binding_policy": "none"}
    assert cpus(f"{host} -n 2 -bind-to user:3", err="no item for it") == "3 all"
    assert cpus(f"{host} -n 2 --cpus-per-rank 2", off) == "0-1 2-3"
    assert cpus(f"{host} -n 2 --cpu-set 1,2 --bind-to none") == "1-2 1-2"
    Path("ranks").write_text("rank 0=a slot=3\n")
    assert cpus(f"{host} --rankfile ranks", off) == "3"


@case()
def hydras_options_hold_for_the_whole_job():
    one = "-n 1 true"
    assert places("-ppn 2 -hosts a,b " + " : ".join([one] * 6)) == "aabbaa"
    assert places("-hosts a,b " + " : ".join([one] * 4)) == "abab"
    assert places("-hosts a:2,b:1 -n 2 true : -n 2 true : -n 2 true") == "aabaab"
    assert places(f"-hosts a,b {one} : -ppn 2 -n 3 true") == places(f"-ppn 2 {one} : -hosts a,b -n 3 true") == "aabb"
    Path("hosts").write_text("a:2 binding=user:3,1\nb:1 Binding=none\n")
    assert places(f"-ppn 1 {one} : -f hosts -n 2 true") == "aba"
    assert cpus(f"{machine()} -hosts a:2 {one} : -bind-to core -n 1") == "0,8 1,9"
    assert cpus(f"{machine()} -f hosts -n 3") == "3 1 all"
    Path("hosts").write_text("a gpus=2\n")
    assert column("gpus", f"{machine()} -f hosts -gpus-per-proc 1 {one} : {one}") == [["0"], ["1"]]


@case()
def intels_pinning():
    host = machine()
    for count, settings, wanted in (
            (2, "PIN=off PIN_DOMAIN=core", "all all"), (3, "PIN_DOMAIN=auto", "0-1,8-9 2-3,10-11 4-7,12-15"),
            (5, "PIN_DOMAIN=core", "0,8 1,9 2,10 4,12 5,13"), (3, "PIN_DOMAIN=socket", "0-3,8-11 4-7,12-15 0-3,8-11"),
            (3, "PIN_DOMAIN=3", "0-1,8 2,9-10 4-5,12"), (4, "PIN_DOMAIN=1", "0 8 4 12"), (3, "PIN_DOMAIN=omp", "0-1,8-9 2-3,10-11 4-5,12-13"),
            (2, "PIN_DOMAIN=cache2", "0,8 4,12"), (2, "PIN_DOMAIN=[0xc,0x3]", "2-3 0-1"), (2, "PIN_DOMAIN=2 PIN_CELL=core", "0-1 4-5"),
            (4, "PIN_DOMAIN=2 PIN_ORDER=scatter", "0,8 4,12 2,10 6,14"), (4, "PIN_DOMAIN=2 PIN_ORDER=compact", "0,8 1,9 2,10 3,11"),
            (3, "PIN_DOMAIN=core PIN_ORDER=spread", "0,8 2,10 4,12"), (4, "PIN_ORDER=scatter", "0-1,8-9 4-5,12-13 2-3,10-11 6-7,14-15"),
            (4, "PIN_PROCESSOR_LIST=2-4", "2 3 4 2"), (4, "PIN_PROCESSOR_LIST=allcores", "0 1 2 3"), (2, "PIN_CELL=core", "0-3 4-7"),
            (2, "PIN_PROCESSOR_LIST=3,1 PIN_DOMAIN=socket", "1,3 1,3"), (2, "PIN_PROCESSOR_EXCLUDE_LIST=0,1", "2-3,8-11 4-7,12-15")):
        env = dict(f"I_MPI_{setting}".split("=") for setting in settings.split())
        assert cpus(f"{host} -n {count}", {**env, "OMP_NUM_THREADS": "4"}) == wanted, (settings, cpus(f"{host} -n {count}", env))
    assert cpus(f"{host} -n 2 -genv I_MPI_PIN_PROCESSOR_LIST 3,1") == cpus(f"{host} -n 2 -binding map=3,1") == "3 1"  # as its manual says
    assert cpus(f"{host} -n 1 --bind-to core", {"I_MPI_PIN_DOMAIN": "socket"}) == "0,8"
    assert cpus(f"{host} -n 1 --map-by node", {"I_MPI_PIN_PROCESSOR_LIST": "5"}) == "5"
    mpirun(f"{host} -n 9 {probe('mpiprobe.ompi4')}", {"I_MPI_PIN_DOMAIN": "auto"}).expect(2, names=["slots"])
    for name, value in (("I_MPI_PIN_DOMAIN", "4:platform"), ("I_MPI_PIN_RESPECT_HCA", "1"), ("I_MPI_HYDRA_BOOTSTRAP", "pdsh")):
        assert cpus(f"{host} -n 1", {name: value}, f"{name}={value} has no effect") == "all"
    mpirun(f"{host} -n 1 true", {"I_MPI_PIN_PROCESSOR_LIST": "99"}).expect(2, names=["99"])


@case(hosts=2)
def intels_hosts_and_bootstrap():
    Path("hosts").write_text("a\nb\n")
    file = {"I_MPI_HYDRA_HOST_FILE": "hosts"}
    assert places("-n 9 true", file) == places("-n 9 -f hosts true", {"I_MPI_PERHOST": "allcores"}) == "aaaaaaaab"
    assert places("-n 3 -hosts a:3,b:3 true", {"I_MPI_PERHOST": "1"}) == places("-n 3 -ppn 1 true", {**file, "I_MPI_PERHOST": "2"}) == "aba"
    Path("hosts").write_text("n1:1\nn2:1\n")
    Path("agent").write_text('#!/bin/sh\necho "$@" >>calls\nexec $CLUSTER_RSH "$@"\n')
    Path("agent").chmod(0o755)
    kubeflow = {**file, "I_MPI_PERHOST": "1", "I_MPI_HYDRA_BOOTSTRAP": "ssh", "I_MPI_HYDRA_BOOTSTRAP_EXEC": f"{os.getcwd()}/agent",
                "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS": "-o ConnectionAttempts=10"}
    assert mpirun("-n 2 hostname", kubeflow, agent=None).expect(0, ["n1", "n2"]).err == ""
    assert Path("calls").read_text().count("ConnectionAttempts=10") == 2
    assert mpirun("-n 1 true", {"I_MPI_HYDRA_BOOTSTRAP": "slurm"}).expect().err == ""
    mpirun("-n 1 sleep 1000", {"I_MPI_JOB_TIMEOUT": "1"}).expect(124)


@case()
def lsfs_affinity_file():
    job = {"LSB_JOBID": "1", "LSB_MCPU_HOSTS": "a 4 b 2", "LSB_AFFINITY_HOSTFILE": "affinity"}
    Path("affinity").write_bytes(b"a 2,3 0 2\r\na 4,12\r\n\r\nb 1,9\r\n")
    assert cpus(machine(), job) == "2-3 4,12 1,9" and places("true", job) == "aab"
    assert cpus(f"{machine()} -n 1 --bind-to core", job) == "0,8"
    Path("affinity").write_text("")
    assert places("true", job) == "aaaabb"


@case()
def the_sites_open_mpi_file():
    Path("etc").mkdir()
    Path("etc/openmpi-mca-params.conf").write_text("btl = self,tcp\nhwloc_base_binding_policy = core\n")
    site, run = {"OPAL_SYSCONFDIR": f"{os.getcwd()}/etc"}, f"{machine()} -n 2"
    assert column("cpus", f"{run} {probe('mpiprobe.ompi4')}", site) == column("cpus", f"{run} python3", site) == ["0,8", "1,9"]
    assert column("cpus", f"{run} {probe('mpiprobe.mpich4')}", site) == ["0-3,8-11", "4-7,12-15"]
    assert cpus(run, {**site, "OMPI_MCA_hwloc_base_binding_policy": "none"}) == "all all"
    for line in ("orte_tmpdir_base = /scratch", "orte_startup_timeout = never"):
        Path("etc/openmpi-mca-params.conf").write_text(line)
        assert cpus(run, site, f"openmpi-mca-params.conf:1: {line.split()[0]} has no effect") == "0-3,8-11 4-7,12-15"


@case()
def modifiers_and_distance():
    Path("ranks").write_text("rank 0=a slot=1\n")
    for modifiers in ("file=ranks:hwtcpus", "HWTCPUS:FILE=ranks"):
        assert cpus(f"{machine()} --map-by rankfile:{modifiers}") == "8"
    host = machine("package:2 [numa] core:2 pu:1", cards=[(1, "0207 [15b3:101b]", [({"name": "mlx5_0", "osdev_type": "3"}, {})])])
    assert cpus(f"{host} -n 3 --map-by dist") == cpus(f"{host} -n 3 --map-by dist:auto") == "2-3 2-3 0-1"
    assert cpus(f"{host} -n 3 --map-by dist:mlx5_0:span --bind-to core") == "2 0 3"
    mpirun(f"{host} --map-by dist:device=mlx5_1 true").expect(2, names=["mlx5_1"])


@case()
def gpus_by_partition_and_by_uuid():
    def device(name, **infos):
        return {"name": name, "osdev_type": "1"}, infos
    shape = "package:2 [numa] core:4 pu:1"
    host = machine(shape, cards=[(i, "1200 [1002:74a0]", [device(f"rsmi{2 * i + j}") for j in range(2)]) for i in range(2)])
    assert column("gpus", f"{host} --map-by gpu true") == [[gpu] for gpu in "0123"] and cpus(f"{host} --map-by gpu") == "0-1 2-3 4-5 6-7"
    host = machine(shape, cards=[(i, "0302 [10de:20b0]", [device(f"nvml{i}", NVIDIAUUID=f"GPU-{i}abc-def")]) for i in range(2)])
    for uuid in ("GPU-1abc-def", "GPU-1a", "MIG-GPU-1abc-def/1/0"):
        assert cpus(f"{host} --map-by gpu -x CUDA_VISIBLE_DEVICES={uuid}") == "4-7"
    host = machine(shape, cards=[(i, "0380 [8086:0bd5]", []) for i in range(2)])
    assert cpus(f"{host} --map-by gpu") == "0-3 4-7" and cpus(f"{host} --map-by gpu -x ZE_AFFINITY_MASK=1.0,1.1") == "4-5 6-7"


def with_drivers(files, command):
    """Runs a dry run on this host, with the cards of machine.xml and these files of their drivers."""
    script = "mount -t tmpfs none /proc/driver && mount -t tmpfs none /sys/class && mkdir -p dev/dri && cp -a /dev/fd dev && touch dev/null"
    for path, text in files.items():
        script += f" && mkdir -p {os.path.dirname(path)} && printf '{text}' >{path}"
    script += " && mount --bind /dev/null dev/null && mount --rbind dev /dev"
    env = {"HWLOC_XMLFILE": "machine.xml", "HWLOC_THISSYSTEM": "1"}
    result = shell(f"unshare -m {sh(f'{script} && exec {launcher()} --dry-run=json --oversubscribe --map-by gpu {command} true')}", env).expect()
    shell("rm -r dev").expect()
    return [(*row["gpus"], row["cpus"]) for row in map(json.loads, result.out.splitlines())]


@case()
def gpus_as_their_drivers_show_them():
    shape = "package:2 [numa] core:1 pu:1"
    machine(shape, cards=[(i, "0302 [10de:20b0]", []) for i in range(2)])
    second = {"/proc/driver/nvidia/gpus/0001:02:00.0/information": r"GPU UUID: \t GPU-77\nDevice Minor: \t 5\n", "dev/nvidia5": ""}
    assert with_drivers(second, "") == [("0", "1")] and with_drivers(second, "-x CUDA_VISIBLE_DEVICES=GPU-77") == [("GPU-77", "1")]
    machine(shape, cards=[(0, "1200 [1002:74a0]", [])])
    nodes = {f"/sys/class/kfd/kfd/topology/nodes/{i}/properties": rf"simd_count 304\nlocation_id {512 + i}\ndomain 0\ndrm_render_minor {128 + i}\n"
             for i in range(3)}
    assert [gpu for gpu, _ in with_drivers({**nodes, "dev/dri/renderD128": "", "dev/dri/renderD130": ""}, "")] == ["0", "1"]


@case(hosts=1)
def intels_gpu_list_is_narrowed():
    show = f"--oversubscribe --map-by gpu {sh('echo $ZE_AFFINITY_MASK ${CUDA_VISIBLE_DEVICES-none}')}"
    mpirun(show, {"ZE_AFFINITY_MASK": "0.0,0.1"}).expect(0, ["0.0 none", "0.1 none"])
    mpirun(show, {"ZE_AFFINITY_MASK": "2,3", "CUDA_VISIBLE_DEVICES": "2,3"}).expect(0, ["2 2", "3 3"])
    mpirun(f"-H n1 {sh('echo ${ZE_AFFINITY_MASK-own}')}", {"ZE_AFFINITY_MASK": "2,3"}).expect(0, ["own"])


@case(hosts=1)
def torch_ranks_get_a_thread_for_each_core():
    os.environ.pop("OMP_NUM_THREADS", None)
    cores = int(shell("hwloc-calc --restrict $(hwloc-bind --get) -N core all").out)
    show = "printenv OMP_NUM_THREADS TORCH_NCCL_ASYNC_ERROR_HANDLING"
    mpirun(f"--torch -H n1 {show}").expect(0, [str(cores), "1"])
    for options in ("", "--bind-to none"):
        mpirun(f"--torch -H n1:{cores} {options} {show}").expect(0, ["1"] * 2 * cores)
    mpirun(f"--torch -H n1 {show}", {"OMP_NUM_THREADS": "7", "TORCH_NCCL_ASYNC_ERROR_HANDLING": "0"}).expect(0, ["7", "0"])
