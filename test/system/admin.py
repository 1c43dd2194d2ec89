"""What a cluster's administrator does before the first job."""
import glob
import os
import re
from pathlib import Path

from harness import agent_with, case, expect_clean, firewall, hosts, launcher, on, probe, script_file, sh, shell, skip, tool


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


@case(hosts=4)
def doctor_goes_on_without_the_hosts_that_it_cannot_reach():
    for options in ("", "--mca plm_rsh_num_concurrent 1"):
        result = doctor(f"-H typo,n1,gone,n2 {options}").expect(125)
        for line in ("PROBLEM +login +typo: .*\n.*ssh HOST true", "PROBLEM +login +gone: ", r"ok +data link +n\[1-2\]: ", "2 problems$"):
            expect_line(result, f"^{line}")
    result = doctor("-H n1,typo,n2,gone,n3,n4 --mca routed_radix 2").expect(125)
    for line in (r"PROBLEM +login +n\[3-4\]: it was not tried", "PROBLEM +login +gone: ", r"ok +version +n\[1-2\]: "):
        expect_line(result, f"^{line}")
    expect_line(doctor("-H typo").expect(125), "^1 problem$")
    expect_clean()


@case(hosts=2, slow=True)
def doctor_goes_on_without_a_login_that_hangs():
    result = doctor("-H n1,n2 --mca plm_launch_timeout 10", agent_with("[[ $host != n1 ]] || exec sleep 600")).expect(125)
    expect_line(result, "^PROBLEM +login +n1: no answer")
    expect_line(result, "^ok +version +n2: ")
    expect_clean()


@case(hosts=3)
def doctor_compares_what_a_program_would_load():
    Path("library.c").write_text("int version(void) { return VERSION; }")
    Path("app.c").write_text("#include <stdio.h>\nint version(void);\nint main(void) { fopen(\"ran\", \"w\"); return version(); }")
    shell("""for v in 1 2; do mkdir v$v; cc -shared -fPIC -DVERSION=$v -Wl,-soname,libmpi.so.12 library.c -o v$v/libmpi.so.12; done
             cc app.c v1/libmpi.so.12 -Wl,-rpath,/tmp/lib -o app""").expect()

    def install(host, version):
        on(host, f"mkdir -p /tmp/lib && cp {os.getcwd()}/v{version}/libmpi.so.12 /tmp/lib")
    install("n1", 1)
    install("n2", 1)
    expect_line(doctor(f"{hosts(3)} ./app").expect(1), r"^PROBLEM +program +n3: libmpi.so.12 is not found")
    install("n3", 2)
    result = doctor(f"{hosts(3)} ./app").expect(1)
    for line in (r"ok +program +n\[1-2\]: libmpi.so.12 is /tmp/lib/", "ok +program +n3: libmpi.so.12 is /tmp/lib/",
                 "PROBLEM +program +all: .* libmpi.so.12", "1 problem$"):
        expect_line(result, f"^{line}")
    expect_line(shell(f"LD_LIBRARY_PATH=/tmp/lib {tool('rollcall')} doctor --mca plm_rsh_agent $CLUSTER_RSH {hosts(3)}").expect(1), "^PROBLEM +MPI +all")
    install("n3", 1)
    result = doctor(f"{hosts(3)} ./app").expect(0)
    expect_line(result, r"^ok +program +n\[1-3\]: it loads 2 libraries")
    assert "libc.so" not in result.out and not Path("ran").exists(), result.out
    expect_line(doctor(f"{hosts(3)} {script_file('script', 'true')}").expect(0), "static or a script")
    expect_line(doctor(f"{hosts(3)} no-such-program").expect(1), r"^PROBLEM +program +n\[1-3\]: no-such-program is not found")
    doctor("./app input").expect(2, names=["arguments"])


@case(hosts=2)
def without_the_system_calls_of_newer_kernels():
    old = f"{probe('old_kernel')} {launcher()}"
    shell(f"{old} -H head,n1,n2 {probe('mpiprobe.ompi4')}").expect(0, ["size=3 sum=3 hosts=3"])
    shell(f"{old} -H head,n1 {sh('test ! -e /proc/self/fd/9 && test ! -e /proc/self/fd/200')} 9</dev/null 200</dev/null").expect(0)
    # The head must not keep the pipe open.
    shell(f"{probe('old_kernel')} {tool('rollcall')} dvm start 9>&1 | cat && {tool('rollcall')} dvm stop").expect(0)
    expect_clean()
