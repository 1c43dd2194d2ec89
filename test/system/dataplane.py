"""Collectives take the best route that there is, as the site has set it up, and strangers get no word in."""
import csv
import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

from grpcomm import compile_component
from harness import (Running, case, expect_clean, firewall, hosts, job_processes, mpirun, on, probe, sh, shell, start, tool, until, wait_for)

PORTS = "--mca dataplane_ucx_port_range 21000-21099"  # below the ports that the kernel hands out, so no control link has one
AGENT = "--mca plm_rsh_agent $CLUSTER_RSH"
AWAIT_UCX = "--mca dataplane_link_timeout 30"  # by default, a job is relayed if UCX takes 2 s to start


def ucx_sockets(host, state="established"):
    return on(host, f"ss -Htin state {state} '( sport >= 21000 and sport <= 21099 ) or ( dport >= 21000 and dport <= 21099 )'")


def received_by_ucx(host):
    """By connection, since one that an outage has broken may vanish between two looks."""
    return {(own, peer): int(count) for own, peer, count in re.findall(r"(\S+) +(\S+) *\n.*bytes_received:(\d+)", ucx_sockets(host))}


def goes_by_ucx():
    """Runs a job on standing daemons."""
    before = received_by_ucx("n2")
    mpirun(f"--dvm {probe('wireup')} 65536 1").expect()
    return sum(count - before.get(ends, 0) for ends, count in received_by_ucx("n2").items()) >= 65536


def cut_ucx():
    firewall("n2", "ip saddr 10.77.0.1 ip protocol tcp reject with tcp reset")  # the control links go to the head


@case(hosts=2)
def ucx_is_used_again_after_each_outage():
    shell(f"{tool('rollcall')} dvm start {AGENT} {hosts(2)} {PORTS} --mca dataplane_link_timeout 0.5").expect()
    for _ in range(2):
        wait_for(goes_by_ucx, "UCX to be used")
        cut_ucx()
        assert not goes_by_ucx()
        on("n2", "nft flush ruleset")
    wait_for(goes_by_ucx, "UCX to be used again")
    shell(f"{tool('rollcall')} dvm stop").expect()


@case(hosts=2)
def an_outage_of_demanded_ucx_fails_only_the_jobs_that_meet_it():
    shell(f"{tool('rollcall')} dvm start {AGENT} {hosts(2)} {PORTS} --mca dataplane ucx --mca dataplane_link_timeout 0.5").expect()
    assert goes_by_ucx()
    cut_ucx()
    mpirun(f"--dvm {probe('wireup')} 65536 1").expect(125, names=["no ucx link"])
    on("n2", "nft flush ruleset")
    assert goes_by_ucx()
    shell(f"{tool('rollcall')} dvm stop").expect()


STRANGER = """import socket, struct, sys
link = socket.create_connection(("n1", int(sys.argv[1])))
try:
    link.sendall(struct.pack("<QBI", 0xCAFEBABE12345678, 1, 0xFFFFFFF0) + bytes(1 << 20))  # UCX's constant, and a length past its buffer
    assert not link.recv(1)
except ConnectionError:
    pass
"""


@case(hosts=3)
def a_strangers_bytes_do_not_reach_ucx():
    Path("stranger.py").write_text(STRANGER)
    rank = sh(f"{probe('wireup')} 100 1; {until('go')}; {probe('wireup')} 100 1")
    job = start(f"{hosts(2)} {PORTS} --mca dataplane ucx {rank}").await_lines(1)
    port = re.search(r":(210\d\d)", ucx_sockets("n1", "listening"))[1]
    for _ in range(3):
        on("n3", f"/usr/bin/python3 {Path('stranger.py').resolve()} {port}")
    Path("go").touch()
    assert job.finish().expect().out.count("wireup ok") == 2


@case(hosts=2)
def a_sites_devices_and_transports_hold():
    on("n1", f"ip link add eth1 type veth peer name eth1 netns {Path('/run/cluster/n2').read_text().strip()}")
    for number in (1, 2):
        on(f"n{number}", f"ip addr add 10.88.0.{number}/24 dev eth1; ip link set eth1 up")
    wait_for(lambda: all("state UP" in on(host, "ip link show eth1") for host in ("n1", "n2")), "the second network")

    def run(options="", **env):
        result = mpirun(f"-v {hosts(2)} {AWAIT_UCX} {options} {probe('wireup')} 100 1", {"UCX_TLS": "all", **env}).expect()
        assert result.err.count("is up, over TCP") == 2, result.err
        return set(re.findall(r"TCP is open on (\S+)", result.err)), [line for line in result.err.splitlines() if "no way" in line]

    assert run(UCX_NET_DEVICES="all") == ({"eth0"}, [])
    assert run(UCX_NET_DEVICES="mlx5_0:1,eth1", UCX_TLS="rc,tcp,sm") == ({"eth1"}, [])
    assert run("--launch-agent 'env UCX_NET_DEVICES=eth1'") == ({"eth1"}, [])
    assert run("--mca dataplane_ucx_net_devices eth0", UCX_NET_DEVICES="eth1") == ({"eth0"}, [])
    assert run("--mca dataplane_ucx_net_devices mlx5_0:1,eth1", UCX_NET_DEVICES="all") == ({"eth1"}, [])
    assert run("--mca dataplane_ucx_net_devices mlx5_0:1", UCX_NET_DEVICES="all") == ({"eth0"}, [])
    Path("ucx.conf").write_text("UCX_NET_DEVICES=eth1\n")
    assert run(f"--mca odls_forward_env none --launch-agent 'env UCX_CONFIG_DIR={os.getcwd()}'") == ({"eth1"}, [])
    os.remove("ucx.conf")
    for name, value in (("UCX_NET_DEVICES", "mlx5_9:1"), ("UCX_NET_DEVICES", "lo"), ("UCX_TLS", "sm,self"), ("UCX_TLS", "^tcp")):
        devices, (line,) = run(**{"UCX_NET_DEVICES": "all", name: value})
        assert devices == {"eth0"} and line.startswith(f"mpirun: n[1-2]: {name}={value} "), line


@case(hosts=1)
def a_switch_takes_away_only_what_it_names():
    show = sh("echo $UCX_TLS")
    for switch, given, wanted in (("cuda_copy", "all", "all"), ("infiniband", "all", "all"), ("tcp", "all", "^ib"),
                                  ("nvlink", "rc,sm,rocm", "rc,sm,rocm,cuda_copy,cuda_ipc"), ("rdmacm", "^ud,knem", "^knem")):
        mpirun(f"-H n1 --mca dataplane_ucx_{switch} 1 {show}", {"UCX_TLS": given}).expect(0, [wanted])
    for given, wanted in (("mlx5_0:1,mlx5_1:1", "all"), ("mlx5_0:1,eth0", "mlx5_0:1,eth0")):
        mpirun("-H n1 --mca dataplane_ucx_tcp 1 printenv UCX_NET_DEVICES", {"UCX_NET_DEVICES": given}).expect(0, [wanted])
    mpirun(f"-H n1 --mca dataplane_ucx_tcp 1 -x UCX_TLS=mine {show}").expect(0, ["mine"])


def pretend_rdma(host):
    """An active port that the kernel does not have."""
    on(host, """cp -a /sys/class /tmp/class; port=/tmp/class/infiniband/mlx5_0/ports/1; rm -rf /tmp/class/infiniband; mkdir -p $port
                echo '4: ACTIVE' >$port/state; mount --bind /tmp/class /sys/class""")


@case(hosts=4)
def hosts_that_cannot_have_their_rdma_are_named_once():
    for host in ("n1", "n2", "n3"):
        pretend_rdma(host)
    limited = f"{AWAIT_UCX} --launch-agent 'setpriv --bounding-set -ipc_lock prlimit --memlock=16384:65536'"
    job = f"--bind-to none {sh(f'''{probe('wireup')} 100 1 >/dev/null; ulimit -l''')}"
    line, = mpirun(f"{hosts(4, 2)} {limited} {job}").expect(0, ["64"] * 8, ["locked memory", "64 kB", "limits.conf"]).err.splitlines()
    assert line.startswith("mpirun: n[1-3]: RDMA is not used"), line
    assert mpirun(f"{hosts(4)} {limited} --mca dataplane_ucx_tcp 1 {job}").expect().err == ""
    shell(f"{tool('rollcall')} dvm start {AGENT} {hosts(4)} {limited}").expect()
    for _ in range(2):
        assert mpirun(f"--dvm -H n2,n4 {job}").expect().err == line.replace("n[1-3]", "n2") + "\n"
    assert mpirun("--dvm true").expect().err == ""
    shell(f"{tool('rollcall')} dvm stop").expect()
    report = shell(f"{tool('rollcall')} doctor {AGENT} {hosts(4)} {limited}").expect(1).out
    for pattern in (r"PROBLEM +transport +n\[1-3\]: .*64 kB.*\n.*memlock", r"ok +transport +n\[1-4\]: TCP on eth0$", r"PROBLEM +limits +n\[1-3\]: 64 kB"):
        assert re.search(pattern, report, re.MULTILINE), report


@case(hosts=2, slow=True)
def a_ucx_that_never_opens_holds_nothing_up():
    """Not for --quick, as ASan must be the first library."""
    for how in ("sleeping", "spinning", "failing"):
        rank = sh(f"{probe('wireup')} 100 1; exec sleep 600")
        job = start(f"{hosts(2)} --mca dataplane_link_timeout 0.5 --launch-agent 'env LD_PRELOAD={probe('stuck_ucx')} STUCK={how}' {rank}")
        job.await_lines(1)
        if how == "sleeping":
            job.await_error("n[1-2]: collectives are relayed, as UCX is stuck")
        if how == "failing":
            threads = [path for pid, name in job_processes("n1").items() if name == "rollcalld" for path in Path(f"/proc/{pid}/task").glob("*/stat")]
            wait_for(lambda: all(path.read_text().split()[2] == "S" for path in threads), "the daemon to stop spinning")
        job.process.terminate()
        job.finish().expect(143)
        expect_clean()


def bench(arguments):
    return shell(f"{tool('rollcall')} bench {AGENT} {arguments}")


def rows_of(result):
    return [json.loads(line) for line in result.out.splitlines()]


@case(hosts=5)
def bench_counts_what_the_simulator_does():
    request = f"--component brks,direct,{compile_component('wrong.c', 'mine.so')} --bytes 0,20k --json"
    real = rows_of(bench(f"{hosts(5)} {AWAIT_UCX} {request}").expect())
    modelled = rows_of(shell(f"{tool('rollcall')} sim --daemons 5 {request}").expect())
    assert len(real) == len(modelled) == 6
    for row, model in zip(real, modelled):
        assert set(model) < set(row) and row["transport"] == "tcp" and min(row["seconds"], row["modelled_seconds"], row["bound_seconds"]) > 0, row
        counts = ("messages", "bytes", "steps") if row["component"] != "direct" else ()  # its pieces go by the order of arrival
        for field in ("component", "daemons", "operation", "bytes_per_daemon", "verified", *counts):
            assert row[field] == model[field], (row, model)
    expect_clean()


@case(hosts=2)
def bench_writes_what_sim_writes():
    table = bench("-H head,n1,n2 --operation xcast --bytes 1,1k --mca dataplane oob --csv out.csv --plot out.svg").expect().out.splitlines()
    assert len(table) == 4 and "measured time" in table[1], table
    network = table[0].split("over relay: ")[1]
    shell(f"{tool('rollcall')} sim --daemons 3 {network}").expect()
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [(row["daemons"], row["operation"], row["transport"]) for row in rows] == [("3", "xcast", "relay")] * 2, rows
    assert len(ElementTree.parse("out.svg").findall(".//{*}polyline")) == 3  # the bound, the measurement and the model
    on_terminal = shell(f"script -qec '{tool('rollcall')} bench {AGENT} {hosts(2)} --operation barrier' /dev/null").expect().out
    assert "the network, with 0 bytes: trial" in on_terminal and "direct, with 0 bytes: trial" in on_terminal, on_terminal


@case(hosts=3)
def bench_says_what_is_wrong():
    wrong = compile_component("wrong.c", "wrong.so", "-DFAULT=POWERS_OF_TWO")
    result = bench(f"{hosts(3)} --component {wrong},rcd --json --mca dataplane_link_timeout 1").expect(1, names=["on n1, it is stuck, waiting for n3"])
    assert [row["verified"] for row in rows_of(result)] == [False, True]
    for request, words in (("", "two hosts"), (f"{hosts(2)} --component nosuch", "nosuch"), (f"{hosts(2)} --bytes 600M", "1024 MB"),
                           (f"{hosts(2)} --bytes 1x", "1x"), (f"{hosts(2)} --csv /nowhere/a", "/nowhere/a"), (f"{hosts(2)} --operation", "--operation")):
        bench(request).expect(2, [], [words])
    bench("-H n1,typo").expect(125, [], ["typo"])
    running = Running(f"exec {tool('rollcall')} bench {AGENT} {hosts(3)} --bytes {','.join(['1'] * 500)}").await_lines(3)
    running.process.kill()
    running.finish()
    expect_clean()
