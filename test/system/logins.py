"""A login script or a wrapper shares the daemon's stdin, and may read from it."""
from pathlib import Path

from harness import agent_with, case, firewall, hosts, launcher, mpirun, script_file
from sites import sbatch

READERS = ("read -r answer", "read first; read second; read third", "read -r -n 1 key", "head -n 1 >/dev/null", "read -r answer; head -n 1 >/dev/null")


@case(hosts=3)
def a_login_may_read_lines():
    for reader in READERS:
        mpirun(f"{hosts(3)} --mca routed_radix 2 hostname", agent=agent_with(reader)).expect(0, ["n1", "n2", "n3"])


@case(hosts=1)
def a_login_that_reads_lines_gets_no_secret():
    agent = agent_with("read -r first; for _ in {1..20}; do read -r line; echo \"[$line]\"; done >answers")
    mpirun("-H n1 true", agent=agent).expect()
    assert Path("answers").read_text() == "[]\n" * 20


@case(hosts=1)
def a_login_may_read_lines_where_only_ssh_gets_through():
    firewall("head", "ip saddr 10.77.0.1 ip protocol tcp reject with tcp reset")
    for reader in ("read -r answer", "head -n 1 >/dev/null"):
        mpirun("-v -H n1 hostname", agent=agent_with(reader)).expect(0, ["n1"], names=["the agent's stdin and stdout"])


@case(hosts=1)
def a_login_that_reads_everything_is_a_named_cause():
    mpirun("--mca plm_launch_timeout 1 -H n1 true", agent=agent_with("cat >/dev/null")).expect(125, names=["n1", "login script", "stdin"])


@case(hosts=3, under="with-slurm")
def a_wrapper_under_slurm_may_read_a_line():
    wrapper = script_file("wrapper", '[[ $SLURMD_NODENAME == n2 ]] || read -r answer; exec "$@"')
    sbatch("-N3", f"{launcher(None)} --launch-agent {wrapper} --mca routed_radix 1 -N 1 hostname").expect(0, ["n1", "n2", "n3"])
