"""What need not end a job does not, and what does end one leaves nothing behind."""
import os
import re
import select
import signal
import socket
from pathlib import Path

from harness import (OVER_OFI, SOURCE, Running, case, expect_clean, firewall, hosts, job_processes, launcher, mpirun, on, probe,
                     script_file, sh, shell, start, tool, until, wait_for)

ULFM = "--with-ft ulfm --bind-to none --mca mpi_yield_when_idle 1"
TREE = "--mca routed_radix 2"
COUNTER = sh("i=0; while read -r line; do i=$((i + 1)); echo $PMIX_RANK $i $line; done")


def survivors(result):
    return [line for line in result.lines if line != "up"]


def signal_host(host, number=signal.SIGKILL, name=""):
    for pid, found in job_processes(host).items():
        if found == name or not name:
            try:
                os.kill(pid, number)
            except ProcessLookupError:
                pass  # it has died with its daemon


def cut_off(host):
    firewall(host, "iifname eth0 drop; add chain ip t o { type filter hook output priority 0; }; add rule ip t o oifname eth0 drop")


def steady(rounds, doomed):
    """The ranks in DOOMED stop short of the last round, so the job cannot end before their hosts are lost."""
    program = probe("steady")
    return sh(f"case $PMIX_RANK in {'|'.join(map(str, doomed))}) {program} {rounds - 5} 10; exec sleep 600;; esac; exec {program} {rounds} 10")


def uplink_port(host):
    listening = re.findall(r":(\d+) ", on(host, "ss -Htln"))
    return next(port for port in re.findall(r"(?m)^\S+ +\S+ +\S+:(\d+) ", on(host, "ss -Htn state established")) if port not in listening)


def reset_uplink(host):
    """The parent's next packet gets a reset, and the child's end is left half open. A new connection has another port."""
    firewall(host, f"tcp dport {uplink_port(host)} tcp flags ack / ack,rst reject with tcp reset")


class Conversation:
    """A job whose ranks all echo what the test types."""

    def __init__(self, arguments, ranks, **how):
        os.mkfifo("input")
        self.job, self.ranks, self.said = start(f"--stdin all {arguments} {COUNTER} <input", **how), ranks, 0
        self.input = open("input", "w", buffering=1)
        self.say().hear()

    def say(self, count=20):
        for self.said in range(self.said + 1, self.said + count + 1):
            print(f"line{self.said}", file=self.input)
        return self

    def hear(self):
        self.job.await_lines(self.ranks * self.said)

    def end(self):
        self.input.close()
        result = self.job.finish().expect()
        for rank in range(self.ranks):
            assert [line for line in result.out.splitlines() if line.startswith(f"{rank} ")] == \
                [f"{rank} {i} line{i}" for i in range(1, self.said + 1)], result
        return result


@case(hosts=7)
def links_that_are_reset_lose_and_repeat_nothing():
    talk = Conversation(f"{hosts(7)} {TREE}", 7)
    for host in ("n1", "n7", "n1"):
        reset_uplink(host)
        talk.say().hear()
        on(host, "nft delete table ip t")
    assert talk.end().err == ""
    expect_clean()


@case(hosts=2)
def a_named_port_is_opened_again_for_a_link_that_was_reset():
    talk = Conversation(f"{hosts(2)} --mca oob_tcp_port 4567", 2)
    reset_uplink("n1")
    talk.say().hear()
    wait_for(lambda: ":4567" not in on("head", "ss -Htln"), "the port to be free again")
    talk.end()


@case(hosts=3)
def a_link_that_stalls_for_good_is_replaced():
    talk = Conversation(f"{hosts(3)} --mca errmgr_heartbeat_timeout 10", 3)
    firewall("n2", f"tcp dport {uplink_port('n2')} drop")
    talk.say().hear()
    firewall("head", f"tcp sport {uplink_port('n3')} ip length > 52 drop")  # only its acknowledgements get through
    talk.say().hear()
    assert talk.end().err == ""


@case(hosts=3)
def an_outage_loses_no_signal_and_no_relayed_fence():
    rank = sh(f"trap 'echo usr' USR1; (trap '' USR1; exec {probe('steady')} 60 100) & wait; wait; {until('go')} 2>/dev/null")
    job = start(f"{hosts(3)} --mca dataplane oob --mca errmgr_heartbeat_timeout 10 {rank}").await_lines(30)
    cut_off("n2")
    job.process.send_signal(signal.SIGUSR1)
    wait_for(lambda: "SYN-SENT" in on("n2", "ss -Htn"), "n2 to dial again")
    on("n2", "nft delete table ip t")
    job.await_lines(183)
    Path("go").touch()
    job.finish().expect(0, [f"{rank} {i}" for rank in range(3) for i in range(60)] + ["usr"] * 3)


@case(hosts=2, under="with-sshd")
def a_link_over_the_agent_is_made_again():
    for host in ("n1", "n2"):
        firewall(host, "ip saddr 10.77.0.254 tcp flags syn,ack / syn,ack drop")
    talk = Conversation(f"{hosts(2)} --mca oob_tcp_connect_timeout 0.1", 2, agent=None)
    for _ in range(2):
        signal_host("head", name="ssh")
        talk.say().hear()
    talk.end()
    wait_for(lambda: not {"rollcalld", "ssh"} & set(job_processes().values()), "the job to be gone")


@case(hosts=3)
def the_dead_are_known_by_their_agents_and_their_orphans_reached():
    """With no heartbeats and no TCP, only running the agent again can tell."""
    for host in ("n1", "n2", "n3"):
        firewall(host, "iifname eth0 drop")
    job = start(f"{hosts(3)} --mca routed_radix 1 --mca oob_tcp_connect_timeout 0.1 --mca errmgr_heartbeat_timeout 3600 --with-ft ulfm "
                + sh(f"echo up; {until('go')}; hostname")).await_lines(3)
    signal_host("n2")
    job.await_error("goes on with 2 ranks")
    Path("go").touch()
    job.finish().expect(0, ["up"] * 3 + ["n1", "n3"], names=["n2"])
    expect_clean()


@case(hosts=3)
def open_mpi_outlives_a_rank():
    for slots, victim in ((2, 3), (2, 0), (1, 1), (1, 0)):
        result = mpirun(f"{ULFM} {hosts(3, slots)} {probe('survivor.ompi5')} {victim}").expect(0)
        assert survivors(result) == [f"survivors={3 * slots - 1}"] * (3 * slots - 1), result
        assert re.findall(r"mpirun: rank (\d)", result.err) == [str(victim)], result.err
    expect_clean()


@case(hosts=2)
def the_example_outlives_a_rank():
    probe("survivor.ompi5")
    shell(f"OMPI_CC=cc $OMPI5/bin/mpicc {SOURCE}/contrib/examples/survive.c -o survive -Wl,-rpath,$OMPI5/lib").expect()
    assert "3 ranks" in mpirun(f"{ULFM} {hosts(2, 2)} ./survive").expect(0, names=["rank 1"]).out


@case(hosts=2)
def other_spellings_of_ulfm():
    victim = sh("echo $OMPI_MCA_mpi_ft_enable; [ $PMIX_RANK = 0 ] || kill -9 $$")
    for words in ("--with-ft mpi", "--with-ft=ULFM", "--with-ft yes", "--enable-recovery", "--runtime-options recoverable", "--mca mpi_ft_enable true"):
        mpirun(f"{words} {hosts(2)} {victim}").expect(0, ["1", "1"], names=["rank 1"])
    mpirun(f"--with-ft no {hosts(2)} {victim}").expect(137)
    mpirun("--with-ft blcr true").expect(2, names=["blcr", "ulfm"])
    mpirun("-disable-auto-cleanup true").expect(2, names=["MPICH"])
    for library in ("mpich4", "ompi4"):
        mpirun(f"--with-ft ulfm {hosts(2)} {probe('mpiprobe.' + library)} segv 1").expect(139, names=["--with-ft has no effect"])


@case(hosts=7)
def open_mpi_outlives_hosts_inside_the_tree():
    job = start(f"{ULFM} {TREE} {hosts(7)} {probe('survivor.ompi5')} -1").await_lines(7)
    signal_host("n1", name="rollcalld")
    assert survivors(job.finish().expect(0, names=["n1"])) == ["survivors=6"] * 6
    expect_clean()


@case(hosts=7)
def fences_go_on_among_the_hosts_that_are_left():
    shell(f"cc -shared -fPIC -I{os.environ['TEST_PREFIX']}/include {SOURCE}/test/components/wrong.c -o right.so").expect()
    for algorithm in ("direct", "rcd", "brks", "./right.so"):
        job = start(f"--with-ft ulfm {TREE} --mca grpcomm {algorithm} {hosts(7)} {steady(30, doomed=[0, 2])}").await_lines(14)
        for host in ("n1", "n3"):
            signal_host(host, name="rollcalld")
        assert [line for line in job.finish().expect().lines if line.endswith(" 29")] == [f"{rank} 29" for rank in (1, 3, 4, 5, 6)]
    expect_clean()


@case(hosts=3, under="with-slurm")
def a_job_in_an_allocation_outlives_a_node():
    job = Running(f"salloc -Q -N3 {launcher(None)} --with-ft ulfm --mca routed_radix 1 -N 1 {steady(40, doomed=[0])}").await_lines(6)
    signal_host("n1", name="rollcalld")
    assert [line for line in job.finish().expect(0, names=["n1"]).lines if line.endswith(" 39")] == ["1 39", "2 39"]


@case(hosts=4)
def a_host_that_was_given_up_ends_its_ranks_and_disturbs_nobody():
    shell(f"{tool('rollcall')} dvm start --mca plm_rsh_agent $CLUSTER_RSH {TREE} --mca errmgr_heartbeat_timeout 4 {hosts(4)}").expect()
    doomed = start(f"--dvm -H n1 {sh('echo up; exec sleep 600')}", agent=None).await_lines(1)
    below = start(f"--dvm -H n3,n4 {sh('echo up; ' + until('go') + '; exec ' + probe('fences') + ' 1 10')}", agent=None).await_lines(2)
    signal_host("n1", signal.SIGSTOP, "rollcalld")
    doomed.finish().expect(125, names=["n1"])
    signal_host("n1", signal.SIGCONT)
    wait_for(lambda: not job_processes("n1"), "n1 to be empty")
    Path("go").touch()
    assert below.finish().expect(0, ["up", "up", "fences ok"]).err == ""
    shell(f"{tool('rollcall')} dvm stop").expect()
    expect_clean()


@case(hosts=3)
def a_host_without_ranks_is_not_vital():
    job = start(f"{hosts(3)} --mca routed_radix 1 -n 1 {sh('echo up; ' + until('go'))}").await_lines(1)
    signal_host("n2")
    job.await_error("the job goes on")
    Path("go").touch()
    job.finish().expect(0, names=["n2"])
    expect_clean()


@case(hosts=3)
def a_job_starts_again_on_spare_slots():
    rank = sh("echo $ROLLCALL_RESTART_COUNT $(hostname); [ $ROLLCALL_RESTART_COUNT = 1 ] || exec sleep 600")
    job = start(f"--restarts 1 {hosts(3)} -n 2 --output-filename out {rank}").await_lines(2)
    signal_host("n2")
    job.finish().expect(0, ["0 n1", "0 n2", "1 n1", "1 n3"], names=["n2", "restart 1 of 1"])
    assert [Path("out/1/rank.1", name).read_text() for name in ("stdout", "stdout.restart1")] == ["0 n2\n", "1 n3\n"]
    expect_clean()


@case(hosts=3)
def a_host_that_is_shutting_down_counts_as_lost():
    rank = sh("echo $ROLLCALL_RESTART_COUNT $(hostname); [ $ROLLCALL_RESTART_COUNT = 1 ] || exec sleep 600")
    job = start(f"--restarts 1 {hosts(3)} -n 2 {rank}").await_lines(2)
    signal_host("n2", signal.SIGTERM, "rollcalld")
    job.finish().expect(0, ["0 n1", "0 n2", "1 n1", "1 n3"])
    job = start(f"--with-ft ulfm {hosts(2)} {sh('echo up; ' + until('go') + '; hostname')}").await_lines(2)
    signal_host("n2", signal.SIGTERM, "rollcalld")
    wait_for(lambda: "sh" not in job_processes("n2").values(), "the rank on n2 to be ended")
    Path("go").touch()
    assert job.finish().expect(0, ["up", "up", "n1"]).err.count("\n") == 1


@case(hosts=2)
def each_attempt_is_a_whole_job():
    Path("input").write_text("text\n")
    for place in ("head", "n1"):
        mpirun(f"--restarts 2 -H {place} {sh('cat; exit $((7 + ROLLCALL_RESTART_COUNT))')} <input").expect(9, ["text"] * 3)
    for library in ("ompi4", "mpich5"):
        rank = sh(f"[ $ROLLCALL_RESTART_COUNT = 0 ] && set -- segv 1; exec {probe('mpiprobe.' + library)} $@")
        assert "size=4 sum=6 hosts=2" in mpirun(f"--restarts 5 {hosts(2, 2)} {OVER_OFI} {rank}").expect(0, names=["restart 1 of 5"]).out
    expect_clean()


@case(hosts=1)
def some_endings_are_not_restarted():
    sleeper = sh("echo up; exec sleep 600")
    results = [mpirun(f"--restarts 3 -H n1 --timeout 1 {sleeper}").expect(124), mpirun("--restarts 3 -H n1 nonesuch").expect(127),
               mpirun("--restarts 3 -H n1 -n 2 true").expect(2)]
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        job = start(f"--restarts 3 -H n1 {sleeper}").await_lines(1)
        job.process.send_signal(number)
        results.append(job.finish().expect(128 + number, ["up"]))
    job = start("--restarts 3 -H n1 " + sh("trap 'exit 99' USR1; echo up; sleep 600 & wait")).await_lines(1)
    job.process.send_signal(signal.SIGUSR1)
    results.append(job.finish().expect(99, ["up"]))
    assert not any("again" in result.err for result in results), results


@case(hosts=2)
def a_killed_daemon_leaves_nothing():
    Path("secret").write_text("a secret that is long enough")
    Path("secret").chmod(0o600)
    joiner = f"$CLUSTER_RSH n1 {tool('rollcalld')} --join head:4567 --secret-file $PWD/secret"
    for library, where, host in (("ompi4", "-H n1:2", "n1"), ("ompi5", "-H n1:2", "n1"), ("ompi4", "-H head:2", "head"),
                                 ("ompi4", "--join 1 --secret-file secret --mca oob_tcp_port 4567 --oversubscribe", "n1")):
        if "--join" in where:
            Running(joiner)
        program = f"{probe('survivor.ompi5')} -1" if library == "ompi5" else \
            "/usr/bin/python3 -uc 'from mpi4py import MPI; import time; print(end=\"up\\n\"); time.sleep(600)'"
        job = start(f"{where} -n 2 --bind-to none {sh(f'setsid sleep 600 & exec {program}')}").await_lines(2)
        assert on(host, "ls /dev/shm")
        signal_host(host, name="rollcalld")
        job.finish().expect(125)
        expect_clean()


def overheard(arguments):
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3)) as wire:
        wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 24)
        wire.bind(("eth0", 0))
        mpirun(arguments).expect()
        wire.setblocking(False)
        return b"".join(iter(lambda: os.read(wire.fileno(), 1 << 16) if select.select([wire], [], [], 0)[0] else b"", b""))


@case(hosts=1)
def what_crosses_the_network_is_sealed():
    Path("input").write_text("typed-in\n" * 500)
    rank = sh("cat >/dev/null; yes printed-out | head -500; : an-argument")
    for sealed in (False, True):
        seen = overheard(f"-H n1 {'' if sealed else '--mca oob_seal_payloads false'} -x TOKEN=a-value {rank} <input")
        assert len(seen) > 10000 and not re.search(b"typed-in|an-argument|a-value", seen)
        assert (b"printed-out" in seen) != sealed


@case(hosts=3)
def collectives_are_sealed_unless_that_is_turned_off():
    for plane in ("", "--mca dataplane oob"):
        for sealed in (False, True):
            job = f"-H head,n1,n2:2 {plane} {'' if sealed else '--mca oob_seal_payloads false'} {probe('wireup')}"
            assert "wireup ok" in mpirun(f"{job} 100000 2").expect().out
            assert (b"wireup.blob" in overheard(f"{job} 10 1")) != sealed


@case(hosts=1)
def what_an_agent_carries_opens_nothing():
    agent = script_file("agent", 'exec $CLUSTER_RSH "$@" < <(tee carried-down) > >(tee carried-up)')
    firewall("head", "iifname eth0 ip protocol tcp reject with tcp reset")
    mpirun(f"-H n1 -x TOKEN=a-value {sh('yes printed-out | head -500')}", agent=agent).expect(0, ["printed-out"] * 500)
    carried = Path("carried-down").read_bytes() + Path("carried-up").read_bytes()
    assert len(carried) > 6000 and not re.search(b"a-value|printed-out", carried)
