"""Restarts that heal: sick and lost hosts are replaced, spares come late or never, and the record has every attempt."""
import json
import signal
from pathlib import Path

from harness import OVER_OFI, Running, case, expect_clean, hosts, mpirun, on, probe, script_file, sh, shell, start, tool, until
from survive import signal_host

NO_PAUSE = "--mca errmgr_restart_backoff 0"
RECORDED = f"{NO_PAUSE} --bind-to none --record record.json"
WHERE = "echo $ROLLCALL_RESTART_COUNT $PMIX_RANK $(hostname)"
UNTIL_RESTART = sh(f"{WHERE}; [ $ROLLCALL_RESTART_COUNT != 0 ] || exec sleep 600")


def sick_on(*names):
    return sh(f"case $(hostname) in {'|'.join(names)}) exit 9;; esac")


def record():
    return json.loads(Path("record.json").read_text())


def attempts():
    """The hosts of each attempt, as one text."""
    return [" ".join(attempt["hosts"]) for attempt in record()["attempts"]]


def last_hosts():
    """By rank."""
    return " ".join(rank["host"] for rank in record()["ranks"])


def join(host):
    return Running(f"$CLUSTER_RSH {host} exec {tool('rollcalld')} --join head:31234 --secret-file {Path.cwd()}/secret")


def start_joined(count, arguments):
    shell("umask 077; echo 0123456789abcdef0123456789abcdef >secret").expect()
    return start(f"--join {count} --secret-file secret {RECORDED} {arguments}", {"PORT": "31234"}, agent=None)


@case(hosts=4)
def a_sick_host_is_replaced_and_the_other_ranks_stay():
    result = mpirun(f"--restarts 5 {RECORDED} {hosts(4, 2)} -n 6 {sick_on('n1')}").expect(0)
    assert "replacing n1 with n4 for ranks 0-1, as 2 attempts have failed there\n" in result.err, result.err
    assert attempts() == ["n1 n2 n3", "n1 n2 n3", "n4 n2 n3"] and last_hosts() == "n4 n4 n2 n2 n3 n3", record()
    found = record()
    assert [(attempt["status"], attempt["failure"] and attempt["failure"]["host"]) for attempt in found["attempts"]] == [(9, "n1"), (9, "n1"), (0, None)]
    assert 0 < sum(attempt["seconds"] for attempt in found["attempts"]) < found["seconds"] and found["restarts"] == 2, found
    expect_clean()


@case(hosts=3)
def the_last_restart_does_not_wait_for_a_second_failure():
    job = f"{RECORDED} {hosts(3)} -n 2 {sick_on('n2')}"
    mpirun(f"--restarts 1 {job}").expect(0, names=["replacing n2 with n3 for rank 1, as an attempt has failed there"])
    mpirun(f"--restarts 4 --mca errmgr_host_failures 3 {job}").expect(0)
    assert attempts() == ["n1 n2"] * 3 + ["n1 n3"], record()
    mpirun(f"--restarts 2 --mca errmgr_host_failures 0 {job}").expect(9)
    assert attempts() == ["n1 n2"] * 3, record()


@case(hosts=4)
def a_spare_that_cannot_start_the_program_is_not_used_again():
    for host in ("n1", "n2", "n4"):
        on(host, "mkdir /tmp/work")
    job = f"--mca errmgr_host_failures 1 {RECORDED} --wdir /tmp/work -n 2"
    mpirun(f"--restarts 5 {hosts(4)} {job} {sick_on('n2')}").expect(0, names=["replacing n3 with n4 for rank 1"])
    assert attempts() == ["n1 n2", "n1 n3", "n1 n4"], record()
    mpirun(f"--restarts 3 {hosts(3)} {job} {sick_on('n2')}").expect(9)
    assert attempts() == ["n1 n2", "n1 n3", "n1 n2", "n1 n2"], record()
    assert mpirun(f"--restarts 3 -H n1,n3,n4 {job} true").status != 0 and attempts() == ["n1 n3"], record()


@case(hosts=2)
def without_a_spare_the_job_restarts_where_it_was():
    for placement in (f"{hosts(2)} --oversubscribe", f"{hosts(2, 2)} --map-by node -n 2"):
        result = mpirun(f"--restarts 3 {RECORDED} {placement} {sick_on('n2')}").expect(9)
        assert result.err.count("2 attempts have failed on n2, but no spare host can replace it") == 1, result.err
        assert attempts() == ["n1 n2"] * 4, record()


@case(hosts=5)
def a_fault_that_follows_its_rank_does_not_use_up_the_spares():
    job = f"--restarts 7 {RECORDED} {hosts(5)} -n 2"
    mpirun(f"{job} {sick_on('n2', 'n3')}").expect(0, names=["failed on n2 have failed on n3 too"])
    assert attempts() == ["n1 n2"] * 2 + ["n1 n3"] * 2 + ["n1 n4"], record()
    mpirun(f"{job} {sh('[ $PMIX_RANK != 1 ]')}").expect(1, names=["the fault follows them"])
    assert attempts() == ["n1 n2"] * 2 + ["n1 n3"] * 2 + ["n1 n4"] * 4, record()


@case(hosts=4)
def ranks_keep_their_hosts_under_every_kind_of_placement():
    Path("ranks").write_text("rank 0=n2 slot=0\nrank 1=n1 slot=0\nrank 2=n2 slot=0\n")
    Path("hosts").write_text("n1 slots=2\nn2 slots=2\nn3 slots=2\n")
    rank = sick_on("n1")
    for placement, wanted in ((f"-H n1:2,n2:2,n3:2 -N 2 -n 4 --rank-by node {rank}", "n3 n2 n3 n2"),
                              (f"-H n2,n1,n2,n3 --map-by seq -n 3 {rank}", "n2 n3 n2"),
                              (f"--hostfile hosts --rankfile ranks -n 3 {rank}", "n2 n3 n2"),
                              (f"--hostfile hosts -n 1 {rank} : -n 3 {rank}", "n3 n3 n2 n2"),
                              (f"-H n2,n3 -n 1 {rank} : -H n1,n4 -n 1 {rank}", "n2 n4")):
        mpirun(f"--restarts 1 {RECORDED} {placement}").expect(0)
        assert last_hosts() == wanted, (placement, last_hosts())


@case(hosts=4)
def only_the_ranks_of_a_lost_host_move():
    for placement, wanted in ((f"{hosts(4, 3)} -n 7", "n4 n4 n4 n2 n2 n2 n3"), (f"{hosts(3, 4)} -n 7 --map-by node", "n2 n2 n3 n2 n2 n3 n3")):
        job = start(f"--restarts 1 {RECORDED} {placement} {UNTIL_RESTART}").await_lines(7)
        signal_host("n1")
        job.finish().expect(0, names=["replacing n1"])
        assert last_hosts() == wanted and record()["attempts"][0]["failure"]["kind"] == "host_lost", record()


@case(hosts=3)
def a_replaced_host_is_better_than_none():
    rank = sh("case $ROLLCALL_RESTART_COUNT$(hostname) in 0n1) exit 9;; 1*) echo up; exec sleep 600;; esac")
    job = start(f"--restarts 3 --mca errmgr_host_failures 1 {RECORDED} {hosts(3)} -n 2 {rank}").await_lines(2)
    signal_host("n2")
    job.finish().expect(0)
    assert attempts() == ["n1 n2", "n3 n2", "n3 n1"], record()


@case()
def quick_failures_pause_until_an_interrupt():
    job = start("--restarts 100 --record record.json -n 1 false").await_error("pausing for 1 s")
    job.process.send_signal(signal.SIGINT)
    job.finish().expect(130, names=["pausing for 0.5 s"])
    found = record()
    assert found["seconds"] > 0.5 and len(found["attempts"]) == found["restarts"] + 1, found
    assert found["attempts"][-1]["failure"] == found["failure"] and found["failure"]["kind"] == "interrupt", found


@case(hosts=2)
def an_unreachable_spare_does_not_fail_the_launch():
    for names in ("n1,n2,typo", "typo,n1,n2"):
        mpirun(f"--restarts 1 -H {names} -n 2 hostname").expect(0, ["n1", "n2"], names=["Could not resolve hostname typo", "the job goes on without typo"])
    mpirun(f"--restarts 1 {RECORDED} -H n1,typo,n2 -n 1 {sick_on('n1')}").expect(0, names=["replacing n1 with n2"])
    for options in ("--restarts 1", "--restarts 1 -N 1", "--restarts 1 -n 3", "--restarts 1 -n 3 --oversubscribe", "-n 2"):
        mpirun(f"{options} {RECORDED} -H n1,n2,typo hostname").expect(125, [], names=["cannot start a daemon on typo"])
        assert (record()["failure"]["kind"], record()["failure"]["host"]) == ("no_daemon", "typo"), record()
    expect_clean()


@case(hosts=3)
def a_restart_waits_for_a_daemon_to_join():
    for library in ("ompi4", "mpich5"):
        rank = sh(f"[ $ROLLCALL_RESTART_COUNT != 0 ] || {{ echo up; exec sleep 600; }}; exec {probe('mpiprobe.' + library)}")
        job = start_joined(2, f"--restarts 1 -N 1 {OVER_OFI} {rank}")
        daemons = [join("n1"), join("n2")]
        job.await_lines(2)
        signal_host("n1")
        job.await_error("waiting up to 60 s (plm_launch_timeout) for a daemon to join in place of n1")
        assert "waiting for a daemon to join" in on("head", f"{tool('rollcall')} ps")
        daemons[0] = join("n3")
        job.finish().expect(0, ["up", "up", "size=2 sum=1 hosts=2"], names=["replacing n1 with n3 for rank 0"])
        assert last_hosts() == "n3 n2" and [daemon.finish().status for daemon in daemons] == [0, 0], record()


@case(hosts=3)
def a_new_daemon_gets_the_ranks_of_the_lost_host_of_its_name():
    job = start_joined(3, f"--restarts 1 -N 1 {UNTIL_RESTART}")
    for host in ("n1", "n2", "n3"):
        join(host)
    job.await_lines(3)
    signal_host("n2", signal.SIGSTOP)  # so the attempt cannot end until both losses are known
    signal_host("n1")
    signal_host("n2")
    job.await_error("for a daemon to join")
    for host in ("n2", "n1"):
        join(host)
        job.await_error(f"{host} has joined as a spare")
    job.finish().expect(0, [f"{attempt} {rank} n{rank + 1}" for attempt in (0, 1) for rank in range(3)], names=["the new"])


@case(hosts=4)
def a_late_daemon_is_a_spare_for_a_sick_host():
    rank = sh(f"echo up; {until('go')}; [ $(hostname) != n2 ] && exec {probe('wireup')} 1024 3")
    job = start_joined(2, f"--restarts 1 -N 1 {rank}")
    for host in ("n1", "n2"):
        join(host)
    job.await_lines(2)
    for host in ("n3", "n4"):
        join(host)
        job.await_error(f"{host} has joined as a spare")
    signal_host("n3")
    job.await_error("no rank was running there")
    Path("go").touch()
    job.finish().expect(0, names=["replacing n2 with n4"])
    assert attempts() == ["n1 n2", "n1 n4"], record()


@case(hosts=3)
def a_daemon_may_join_before_the_loss_of_its_namesake_is_known():
    job = start_joined(2, f"--restarts 1 -N 1 {UNTIL_RESTART}")
    doomed, _ = join("n2"), join("n1")
    job.await_lines(2)
    for host, name in (("n3", "n3"), ("n2", "n2+4")):
        join(host)
        job.await_error(f"{name} has joined as a spare")
    doomed.process.kill()
    job.finish().expect(0, ["0 0 n1", "0 1 n2", "1 0 n1", "1 1 n2"], names=["replacing n2 with n2+4"])


@case(hosts=2)
def a_spare_that_has_not_joined_does_not_fail_the_launch():
    short = "--restarts 1 --mca plm_launch_timeout 12 -N 1"
    rank = sh(f"echo up; {until('go')}; [ $(hostname) != n1 ]")
    job, _ = start_joined(2, f"{short} -n 1 {rank}"), join("n1")
    job.await_lines(1)
    join("n2")
    job.await_error("n2 has joined as a spare")
    Path("go").touch()
    job.finish().expect(0, names=["1 of 2 daemons (n1) joined within 12 s", "replacing n1 with n2"])
    job, daemon = start_joined(2, f"{short} -n 2 hostname"), join("n1")
    job.finish().expect(125, [], names=["1 of 2 daemons (n1) joined within 12 s", "does not fit"])
    daemon.finish().expect(125)


@case(hosts=2)
def a_late_daemon_gets_preloaded_files_and_cached_folders():
    Path("soft").mkdir()
    Path("soft/data").write_text("cached\n")
    program = script_file("program", f"cat {Path.cwd()}/soft/data; echo $WORLD_SIZE; [ $ROLLCALL_RESTART_COUNT != 0 ] || exec sleep 600")
    job, doomed = start_joined(1, f"--restarts 1 -n 1 --torch --cache soft --preload-binary {program}"), join("n1")
    job.await_lines(2)
    doomed.process.kill()
    join("n2")
    job.finish().expect(0, ["cached", "1"] * 2, names=["replacing n1 with n2"])


@case(hosts=2)
def joined_daemons_exit_with_the_status_of_the_job():
    job, daemon = start_joined(1, f"-n 1 {sh('exit 7')}"), join("n1")
    job.finish().expect(7)
    daemon.finish().expect(7)
    daemons = [join("n1"), join("n2")]
    job = start_joined(2, f"--restarts 1 -N 1 {UNTIL_RESTART}").await_lines(2)
    signal_host("n2")
    job.await_error("for a daemon to join").process.send_signal(signal.SIGINT)
    job.finish().expect(130)
    daemons[0].finish().expect(130)


@case(hosts=2)
def the_wait_for_a_daemon_has_a_limit():
    job = start_joined(2, f"--restarts 1 --mca plm_launch_timeout 12 -N 1 {UNTIL_RESTART}")
    daemons = [join("n1"), join("n2")]
    job.await_lines(2)
    signal_host("n2")
    job.finish().expect(125, names=["too few daemons have joined within 12 s"])
    daemons[0].finish().expect(125)
    assert attempts() == ["n1 n2", ""], record()
