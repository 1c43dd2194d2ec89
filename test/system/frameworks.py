"""JAX finds its job, with nothing from the user."""
import os
from pathlib import Path

from harness import agent_with, case, hosts, launcher, mpirun, probe, sh, skip

RANK = """import jax, numpy
jax.distributed.initialize(cluster_detection_method="ompi")
from jax.experimental import multihost_utils
print("process", jax.process_index(), "has", multihost_utils.process_allgather(numpy.array(jax.process_index())).tolist())
"""
URI = "printenv OMPI_MCA_orte_hnp_uri"


def address_in(uri):
    return uri.split("://")[1].rsplit(":", 1)[0]


@case(hosts=2, slow=True)
def jax_finds_its_job():
    if not os.environ.get("PYTHON_TOOLS"):
        skip("PYTHON_TOOLS names no prefix with JAX")
    Path("rank.py").write_text(RANK)
    lines = mpirun(f"-H n2,localhost {os.environ['PYTHON_TOOLS']}/bin/python rank.py").expect().lines
    assert {"process 0 has [0, 1]", "process 1 has [0, 1]"} <= set(lines), lines


@case(hosts=3)
def the_uri_names_the_host_of_rank_0():
    alias = agent_with('[[ $host ]] || { shift; set -- n3 "$@"; }')
    for options, address in (("-H n2,n1", "10.77.0.2"), ("-H localhost,n1", "10.77.0.254"), ("-H only-ssh-knows,n1", "10.77.0.3"),
                             (f"{hosts(3)} --mca routed_radix 1", "10.77.0.1"), ("-H n1:2", "127.0.0.1")):
        (uri,) = set(mpirun(f"{options} {URI}", agent=alias).expect().lines)
        assert address_in(uri) == address, (options, uri)


@case(hosts=1)
def each_attempt_and_each_nested_job_has_a_uri_of_its_own():
    assert len(set(mpirun(f"--restarts 1 -H n1 {sh(URI + '; exit 3')}").expect(3).lines)) == 2
    result = mpirun(f"-H localhost,n1 {sh(f'{launcher(None)} -n 1 {URI}')}").expect()
    assert [address_in(uri) for uri in result.lines] == ["127.0.0.1"] * 2 and result.err == "", result
    mpirun(f"-H n1 -x OMPI_MCA_orte_hnp_uri='4096.0;tcp://mine:1' {URI}").expect(0, ["4096.0;tcp://mine:1"])


@case(hosts=2)
def open_mpi_ignores_the_uri():
    mpirun(f"{hosts(2, 2)} -n 1 --bind-to none -x OMPI_MCA_orte_hnp_uri=nonsense {probe('mpiprobe.ompi4')} spawn").expect(0, ["merged=3 sum=3"])


@case()
def jax_counts_a_ranks_own_gpus():
    show = sh("echo $CUDA_VISIBLE_DEVICES ${JAX_LOCAL_DEVICE_IDS-unset}")
    gpus = {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}
    mpirun(f"-n 2 --gpus-per-rank 2 {show}", gpus).expect(0, ["0,1 0,1", "2,3 0,1"])
    mpirun(f"-n 1 {show}", gpus).expect(0, ["0,1,2,3 unset"])
