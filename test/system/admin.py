"""What a cluster's administrator does before the first job."""
import glob
import os
import re

from harness import agent_with, case, expect_clean, firewall, hosts, launcher, on, probe, sh, shell, skip, tool


def doctor(arguments, agent="$CLUSTER_RSH"):
    return shell(f"{tool('rollcall')} doctor --mca plm_rsh_agent {agent} {arguments}")


def expect_line(result, pattern):
    assert re.search(pattern, result.out, re.MULTILINE), f"no {pattern!r} in\n{result.out}"


@case(hosts=3)
def doctor_puts_hosts_that_agree_on_one_line():
    result = doctor(f"{hosts(3)} --mca routed_radix 2").expect(0)
    for topic in ("login", "version", "folder", "scratch", "limits", "clock", "control link", "data link", "MPI"):
        expect_line(result, rf"^ok +{topic} +n\[1-3\]: ")
    expect_line(result, r"^ok +transport +n\[1-3\]: (TCP on eth0|RDMA on .*)$")
    expect_line(result, r"UCX gets through$")
    expect_line(result, r"Open MPI in /\S+/libmpi")
    shell("mkdir module && touch module/libmpi.so.12").expect()
    loaded = shell(f"LD_LIBRARY_PATH=$PWD/module {tool('rollcall')} doctor --mca plm_rsh_agent $CLUSTER_RSH {hosts(3)}").expect()
    expect_line(loaded, r"^ok +MPI +n\[1-3\]: .*/module/libmpi.so.12")
    expect_line(doctor("").expect(0), r"^ok +login +head: ")
    doctor("-n 2").expect(2, names=["-n", "doctor"])
    expect_clean()


@case(hosts=4)
def doctor_gives_each_problem_its_cure():
    os.mkdir("/tmp/only-here")
    os.chdir("/tmp/only-here")
    on("n1", "mount -o remount,size=64m /dev/shm")
    firewall("head", "ip saddr 10.77.0.2 ip protocol tcp drop")
    on("n4", "mkdir /tmp/lib && touch /tmp/lib/libmpi.so.12")
    os.chdir("/run")
    agent = agent_with('''[[ $host != n3 ]] || ulimit -n 512
[[ $host != n4 ]] || set -- "$host" "LD_LIBRARY_PATH=/tmp/lib; export LD_LIBRARY_PATH; ${*: -1}"''')
    os.chdir("/tmp/only-here")
    result = doctor(f"{hosts(4)} --mca odls_forward_env none", agent).expect(1)  # n4's login has the library path
    for problem, cure in ((r"folder +n\[1-4\]: /tmp/only-here", "-wdir"), ("scratch +n1: /dev/shm", "--shm-size"), ("limits +n3: 512 open", "nofile"),
                          ("control link +n2: ", "oob_tcp_port"), ("data link +n2: ", "dataplane_ucx_port_range"), ("MPI +all: ", "LD_LIBRARY_PATH")):
        expect_line(result, rf"^PROBLEM +{problem}.*\n +.*{cure}")
    expect_line(result, r"^6 problems$")


@case(hosts=3, slow=True)
def doctor_finds_wrong_clocks():
    """Not for --quick, as ASan must be the first library."""
    libraries = glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1") or skip("libfaketime is not installed")
    agent = agent_with(f'''declare -A skews=([n1]=+0 [n2]=+100 [n3]=-100)
set -- "$host" "export LD_PRELOAD={libraries[0]} DONT_FAKE_MONOTONIC=1 FAKETIME=${{skews[$host]}}; ${{*: -1}}"''')
    result = doctor(hosts(3), agent).expect(1)
    for line in (r"ok +clock +n1: ", r"PROBLEM +clock +n2: \d+ s ahead.*\n.*NTP", r"PROBLEM +clock +n3: \d+ s behind"):
        expect_line(result, f"^{line}")


@case(hosts=1)
def doctor_names_every_host_that_it_cannot_reach():
    doctor("-H n1,typo,gone").expect(125, [], ["typo", "gone", "ssh HOST true"])
    expect_clean()


@case(hosts=2)
def without_the_system_calls_of_newer_kernels():
    old = f"{probe('old_kernel')} {launcher()}"
    shell(f"{old} -H head,n1,n2 {probe('mpiprobe.ompi4')}").expect(0, ["size=3 sum=3 hosts=3"])
    shell(f"{old} -H head,n1 {sh('test ! -e /proc/self/fd/9 && test ! -e /proc/self/fd/200')} 9</dev/null 200</dev/null").expect(0)
    # The head must not keep the pipe open.
    shell(f"{probe('old_kernel')} {tool('rollcall')} dvm start 9>&1 | cat && {tool('rollcall')} dvm stop").expect(0)
    expect_clean()
