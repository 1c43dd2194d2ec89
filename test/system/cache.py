"""Bulk data: what --cache shows the ranks, how often it reads, and how it and --preload-files fare when things go wrong."""
import fcntl
import os
import pty
import re
import signal
from pathlib import Path

from harness import (SOURCE, Running, case, expect_clean, hosts, job_processes, launcher, mpirun, on, peak_kb, probe, ps, runtime_on, sh, shell,
                     start, tool, until, wait_for)

UNBOUND = "--bind-to none"
LOOK = "cd soft; find . -printf '%p %y %m %s %n %l %T@\\n' | sort; ls -a; find . -type f -print0 | sort -z | xargs -0 md5sum; cat link | md5sum"


def make_folder():
    shell(f"""mkdir -p 'soft/a b/empty' soft/many; cp {probe('mpiprobe.ompi4')} soft/app; head -c 3000001 /dev/urandom >'soft/a b/data'
              head -c 512k /dev/urandom >soft/even; ln soft/even soft/twin; ln -s 'a b/data' soft/link; ln -s nowhere soft/dangling
              : >soft/nothing; chmod 640 soft/nothing; touch -d 1960-01-01 soft/old; cd soft/many; seq -f name-%0100g 300 | xargs touch""").expect()


def mount_everywhere():
    """Gives every host its own client of one server for soft/. Returns the folder, and a count of the server's requests."""
    folder = Path("software").absolute()
    folder.mkdir()
    for host in ["head", *os.environ["CLUSTER_HOSTS"].split(",")]:
        on(host, f"cd {Path.cwd()}; {probe('sharedfs')} soft {folder} requests")
    return folder, lambda: Path("requests").stat().st_size


def start_daemons(arguments):
    shell(f"{tool('rollcall')} dvm start --mca plm_rsh_agent $CLUSTER_RSH {arguments}").expect()
    return f"exec {launcher(None)} --dvm"


def limit_link(number, mbit):
    shell(f"tc qdisc add dev v{number} root tbf rate {mbit}mbit burst 32kb limit 64mb").expect()


@case(hosts=2)
def a_cached_folder_is_the_folder():
    make_folder()
    plain = shell(LOOK).expect().lines
    assert mpirun(f"-H head,n1,n2 --cache soft {sh(LOOK)}").expect(0, plain * 3).err == ""
    mpirun(f"{hosts(2)} --cache soft --mca cache_size 1 --mca dataplane oob {sh(LOOK)}").expect(0, plain * 2)
    mpirun(f"{hosts(2, 2)} {UNBOUND} --cache soft soft/app").expect(0, ["size=4 sum=6 hosts=2"])
    tests = "test -x soft/app && ! test -x soft/even && test -r soft/even && ! test -w soft/even && ! test -e soft/absent && echo right"
    mpirun(f"{hosts(1)} --cache soft {sh(tests)}").expect(0, ["right"])
    for write in ("echo result >soft/new", "echo more >>soft/even", "rm soft/even"):
        assert "Read-only file system" in mpirun(f"{hosts(2)} --cache soft {sh(write)}").err
    assert shell(LOOK).lines == plain
    expect_clean()


@case(hosts=1)
def several_folders_and_other_ways_to_name_them():
    shell("mkdir -p one/inner two; echo 1 >one/inner/a; echo 2 >two/b; ln -s two alias").expect()
    result = mpirun(f"-H n1 --cache one/inner,one/,alias --cache one {sh('cat one/inner/a alias/b; grep -c fuse.rollcall /proc/mounts')}")
    assert result.expect().out.split() == ["1", "2", "2"], result
    for folder, words in (("absent", "absent"), ("two/b", "no folder"), ("/", "/dev/shm"), ("/tmp", "/tmp"), (",", "names")):
        mpirun(f"-H n1 --cache {folder} echo started").expect(2, [], [words])


@case(hosts=18)
def many_hosts_cost_the_server_what_one_does():
    """With over 16 hosts, some requests pass through another host."""
    make_folder()
    folder, requests = mount_everywhere()
    read = sh(f"cd {folder}; cat link even many/* | md5sum; ! test -e absent")
    line = mpirun(f"-H n1 {read}").expect().lines
    alone = requests()
    result = mpirun(f"{hosts(18, 2)} {UNBOUND} --cache {folder} --summary {read}").expect(0, line * 36)
    assert requests() - alone <= alone + 3 * 18, (alone, requests())
    assert re.search(r"--cache read 3\.5 MB, and saved the hosts reading 59\.9 MB more", result.err), result.err


@case(hosts=1)
def only_what_is_used_is_read():
    shell("mkdir soft; truncate -s 10G soft/huge").expect()
    result = mpirun("-H n1 --summary --cache soft dd if=soft/huge of=/dev/null bs=4k skip=2000000 count=1 status=none").expect()
    assert re.search(r"--cache read 0\.[35] MB", result.err), result.err


@case(hosts=2, slow=True)
def a_host_keeps_no_more_than_it_may():
    shell("mkdir soft; head -c 300M /dev/urandom >soft/big").expect()
    job = start(f"{hosts(2)} --cache soft --mca cache_size 8 {sh('echo $(cksum <soft/big); ' + until('go'))}").await_lines(2)
    assert peak_kb(runtime_on("n1")) < 150_000
    Path("go").touch()
    job.finish().expect(0, shell("cksum <soft/big").lines * 2)


@case(hosts=2)
def a_file_that_changes_gives_an_error_and_never_a_mixture():
    shell("mkdir soft; for name in written dated removed replaced linked both; do yes old | head -c 2M >soft/$name; done").expect()
    rank = sh(f"cd soft; head -qc 4 *; {until('../go')}; for name in *; do echo $name $(tail -c 4 $name || echo failed); done")
    job = start(f"{hosts(2)} --cache soft {rank}").await_lines(12)
    shell("""cd soft; yes new | head -c 2M >../new; cat ../new >written; touch -r dated ../new; cp -p ../new dated
             ln both ../other; touch -r both ../new; cp -p ../new both
             rm removed; mv ../new replaced; ln linked ../link; rm ../link; touch ../go""").expect()
    wanted = ["old"] * 6 + ["both failed", "written failed", "dated failed", "removed failed", "replaced failed", "linked old"]
    job.finish().expect(0, wanted * 2, [f"{Path.cwd()}/soft/both has changed"])


@case(hosts=1)
def a_folder_that_is_replaced_gives_no_files_of_the_new_one():
    shell("mkdir -p soft/inner new; for name in a b; do echo old >soft/inner/$name; echo new >new/$name; done").expect()
    job = start(f"-H n1 --cache soft {sh('cat soft/inner/a; ' + until('go') + '; cat soft/inner/b')}").await_lines(1)
    shell("mv soft/inner old; mv new soft/inner; touch go").expect()
    job.finish().expect(1, ["old"], ["Stale file handle"])


@case(hosts=1, slow=True)
def a_folder_that_hangs_as_it_is_mounted_keeps_no_job_from_ending():
    """A request that its server has taken cannot be interrupted, even by SIGKILL."""
    shell("mkdir soft software").expect()
    on("n1", f"cd {Path.cwd()}; {probe('sharedfs')} soft software requests 1")
    with open("requests") as requests:
        fcntl.flock(requests, fcntl.LOCK_EX)
        Running(f"$CLUSTER_RSH n1 ls {Path.cwd()}/software/absent")
        wait_for(lambda: Path("requests").stat().st_size, "the server to be busy")
        mpirun("-H n1 --cache software echo started").expect(0, ["started"], ["does not answer"])


@case(hosts=2)
def a_hung_server_stalls_only_its_readers():
    make_folder()
    folder, _ = mount_everywhere()
    submit = start_daemons(hosts(2, 2))
    reader = sh(f"cat {folder}/nothing; echo up; {until('go')}; [ $PMI_RANK = 0 ] && echo free || dd if={folder}/even iflag=direct bs=4k")
    job = Running(f"{submit} {hosts(2)} --mca errmgr_warn_after 1 --cache {folder} {reader}").await_lines(2)
    server, = (pid for pid, name in job_processes("head").items() if name == "sharedfs")
    os.kill(server, signal.SIGSTOP)
    Path("go").touch()
    job.await_lines(3).await_error(f"stuck on {folder}/even")
    wait_for(lambda: f"n2 is stuck on {folder}/even" in shell(f"{tool('rollcall')} ps").out, "ps to name the file")
    shell(f"{submit} {hosts(2)} echo other").expect(0, ["other"] * 2)
    job.process.send_signal(signal.SIGINT)
    job.finish().expect(130)
    assert "dd" not in job_processes().values()
    os.kill(server, signal.SIGKILL)


@case(hosts=1)
def a_signal_does_not_interrupt_a_slow_read():
    make_folder()
    folder, _ = mount_everywhere()
    Path("rank.py").write_text(f"""import ctypes, os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
os.listdir("{folder}"); print("up"); os.system("{until('go')}")
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
print(ctypes.CDLL(None).access(b"{folder}/even", os.R_OK))
signal.setitimer(signal.ITIMER_REAL, 0)""")
    job = start(f"-H n1 --cache {folder} /usr/bin/python3 rank.py").await_lines(1)
    server, = (pid for pid, name in job_processes("head").items() if name == "sharedfs")
    os.kill(server, signal.SIGSTOP)
    Path("go").touch()
    wait_for(lambda: ps()[0]["stuck"], "the read to be stuck")
    os.kill(server, signal.SIGCONT)
    job.finish().expect(0, ["up", "0"])


@case(hosts=3)
def a_host_that_forbids_it_reads_directly():
    make_folder()
    for host in ("n1", "n3"):
        on(host, "mount --bind /dev/null /dev/fuse")
    result = mpirun(f"{hosts(3)} --cache soft {sh('md5sum <soft/even; grep -c fuse.rollcall /proc/mounts || :')}")
    result.expect(0, shell("md5sum <soft/even").lines * 3 + ["0", "0", "1"], ["no effect on n[1,3]"])
    assert len(result.err.splitlines()) == 1, result.err
    said = shell(f"{tool('rollcall')} doctor --mca plm_rsh_agent $CLUSTER_RSH {hosts(3)}").out
    assert re.search(r"--cache +n2: allowed", said) and re.search(r"--cache +n\[1,3\]: has no effect", said), said


@case(hosts=2)
def without_privilege_a_hosts_ranks_share_a_user_namespace():
    make_folder()
    unprivileged = f"{hosts(2, 2)} {UNBOUND} --launch-agent 'setpriv --bounding-set -sys_admin' --cache soft"
    spaces = mpirun(f"{unprivileged} readlink /proc/self/ns/user").expect().lines
    assert len(set(spaces)) == 2 and os.readlink("/proc/self/ns/user") not in spaces, spaces
    job = start(f"{unprivileged} soft/app await go").await_lines(4)
    assert "main" in shell(f"{tool('rollcall')} stacks").expect().out
    Path("go").touch()
    job.finish().expect()
    expect_clean()


@case(hosts=3)
def restarts_and_spawns_reuse_it():
    make_folder()
    rank = sh("cksum <'soft/a b/data'; [ $ROLLCALL_RESTART_COUNT = 1 ]")
    result = mpirun(f"-H n1 --restarts 1 --summary --cache soft {rank}").expect(0, shell("cksum <'soft/a b/data'").lines * 2)
    assert "--cache read 3.0 MB" in result.err, result.err
    child = "sh -c 'grep -q fuse.rollcall /proc/mounts && exec soft/app child'"
    mpirun(f"{hosts(3)} -n 1 {UNBOUND} --cache soft soft/app launch host n2,n3 2 {child}").expect(0, ["child -"] * 2 + ["launched 2"])


@case(hosts=3, slow=True)
def faults_strike_while_ranks_read():
    soak = f"{SOURCE}/contrib/soak --mpirun {tool('mpirun')} --programs {os.environ['TEST_PROGRAMS']} --only cache --jobs 16"
    shell(soak).expect()


@case(hosts=3)
def files_go_only_to_the_hosts_that_run_ranks():
    Path("input").write_text("text\n")
    listing = "for host in n1 n2 n3; do $CLUSTER_RSH $host 'cat /tmp/rollcall-files.*/input 2>/dev/null || echo none'; done"
    job = start(f"{hosts(3)} -n 1 --preload-files input {sh('echo up; ' + until(Path('go').absolute()))}").await_lines(1)
    assert shell(listing).out.split() == ["text", "none", "none"]
    Path("go").touch()
    job.finish().expect()
    app = probe("mpiprobe.ompi4")
    child = f"sh -c 'GREETING=$(cat input) exec {app} child'"
    mpirun(f"{hosts(3)} -n 1 {UNBOUND} --preload-files input {app} launch host n3 1 {child}").expect(0, ["child text", "launched 1"])
    expect_clean()


@case(hosts=2)
def a_slow_preload_holds_only_its_own_slots():
    submit = start_daemons(hosts(2))
    Path("input").write_bytes(os.urandom(30_000_000))
    limit_link(1, 1)
    slow = Running(f"{submit} -n 1 --preload-files input true")
    wait_for(lambda: on("n1", "ls /tmp/rollcall-files.*/input 2>/dev/null || :"), "the first piece")
    shell(f"{submit} -n 1 hostname").expect(0, ["n2"])
    assert slow.process.poll() is None
    shell("tc qdisc del dev v1 root").expect()
    slow.finish().expect()


@case(hosts=2)
def a_preload_starts_over_when_a_host_is_lost():
    submit = start_daemons(f"--mca errmgr_heartbeat_timeout 0 {hosts(2, 2)}")
    Path("input").write_bytes(os.urandom(30_000_000))
    limit_link(1, 1)
    job = Running(f"{submit} -n 2 --map-by node --preload-files input {sh('echo $(hostname) $(cksum <input)')}")
    wait_for(lambda: on("n2", "ls /tmp/rollcall-files.*/input 2>/dev/null || :"), "the first piece")
    for pid, name in job_processes("n1").items():
        if name == "rollcalld":
            os.kill(pid, signal.SIGKILL)
    job.finish().expect(0, [f"n2 {shell('cksum <input').out.strip()}"] * 2)


@case(hosts=1)
def a_slow_preload_shows_its_progress_on_a_terminal():
    Path("input").write_bytes(os.urandom(30_000_000))
    limit_link(1, 1)
    pid, terminal = pty.fork()
    if not pid:
        os.execvp("sh", ["sh", "-c", f"exec {launcher()} -H n1 --preload-files input true"])
    shown = b""
    while b" of 30 MB" not in shown:
        shown += os.read(terminal, 1)
    assert b"preloading to 1 host: " in shown, shown
    shell("tc qdisc del dev v1 root").expect()
    assert os.waitpid(pid, 0)[1] == 0
