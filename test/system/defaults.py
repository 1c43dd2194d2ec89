"""With no option given, nothing of a job's work is lost."""
import json
import os
import signal
import time
from pathlib import Path

from harness import (Running, case, expect_clean, hosts, job_processes, launcher, mpirun, on, probe, script_file, sh, shell, start, tool, until,
                     wait_for)
from survive import ULFM, signal_host

PYTHON = "/usr/bin/python3"


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in Path(folder).rglob("*") if path.is_file()}


@case(hosts=1)
def only_unchanged_copies_are_removed():
    shell("mkdir -p in/deep; for name in a b c d e f in/deep/g; do echo $name >$name; done").expect()
    work = "gzip a; cp -p b copy; mv c moved; cp -p e d; chmod +x f; mkdir empty"
    wanted = ["a.gz", "copy", "d", "empty", "f", "moved"]
    listing = "cd /tmp; find . -mindepth 1 ! -name 'rollcall-files.??????' -printf '%f\\n'; rm -r rollcall-files.*"
    mpirun(f"-H n1 --preload-files a,b,c,d,e,f,in/deep/g {sh(work)}").expect(names=["n1"])
    assert sorted(on("n1", listing).split()) == wanted
    mpirun(f"-H n1 --preload-files a,b,c,d,e,f,in/deep/g {sh(work + '; kill -9 $PPID')}").expect(125)
    wait_for(lambda: not job_processes(), "the supervisor to clean up")
    assert sorted(on("n1", listing).split()) == wanted


@case(hosts=2)
def every_attempt_gets_the_whole_input():
    whole = shell("seq 400000 | cksum").out.strip()
    rank = sh("case $ROLLCALL_RESTART_COUNT in 0) exit 1;; 1) head -c 100000 >/dev/null; exit 1;; esac; cksum; [ $ROLLCALL_RESTART_COUNT = 3 ]")
    for where in ("-H n1", "-H head"):
        shell(f"seq 400000 | {launcher()} --restarts 3 {where} {rank}").expect(0, [whole] * 2)
        shell(f"seq 0 400000 >file; (read -r zero; {launcher()} --restarts 3 {where} {rank}) <file").expect(0, [whole] * 2)
    late = sh("read -r line; echo $line; [ $ROLLCALL_RESTART_COUNT = 1 ] || exit 1; touch again; cat")
    shell(f"(echo one; {until('again')}; echo two) | {launcher()} --restarts 1 -H n1 {late}").expect(0, ["one", "one", "two"])
    expect_clean()


@case(hosts=1)
def input_that_cannot_be_replayed_keeps_the_failure():
    job = f"{launcher()} --restarts 1 -H n1 {sh('wc -l; exit 7')}"
    shell(f"seq 9 | TMPDIR=/proc {job}").expect(7, ["9"], ["not started again", "/proc"])
    shell(f"ulimit -f 100; seq 100000 | {job}").expect(7, ["100000"], ["not started again", "102400 bytes"])


@case(hosts=2)
def output_that_is_lost_with_a_host_is_a_failure():
    Path("rank.py").write_text("import os, select\nwhile select.select([], [1], [], 1)[1]:\n    os.write(1, b'x' * 1023 + b'\\n')\n")
    job = Running(f"set -o pipefail; {launcher()} {ULFM} -H n1 {PYTHON} rank.py : -H n2 {sh(until('read'))} | ({until('read')}; wc -c)")
    states = f"{tool('rollcall')} ps --json"
    wait_for(lambda: '"ended"' in shell(states).out, "rank 0 to end")
    signal_host("n1")
    job.await_error("output of rank 0 on n1")
    Path("read").touch()
    job.finish().expect(125)
    job = start(f"{ULFM} -H n1 echo all : -H n1 sleep 1000 : -H n2 {sh(until('go'))}".replace("-H n1", "-H n1:2 -n 1")).await_lines(1)
    wait_for(lambda: '"ended"' in shell(states).out, "rank 0 to end")
    signal_host("n1")
    job.await_error("goes on")
    Path("go").touch()
    job.finish().expect(0, ["all"])


@case(hosts=3, slow=True)
def survivors_that_finalize_while_a_daemon_is_frozen():
    job = start(f"{ULFM} --mca errmgr_heartbeat_timeout 6 {hosts(3)} {probe('mpiprobe.ompi5')} await go").await_lines(3)
    signal_host("n2", signal.SIGSTOP, "rollcalld")
    Path("go").touch()
    result = job.finish()
    assert "MPI_Finalize" not in result.expect(0, names=["lost the daemon on n2"]).err, result.err


@case(hosts=1, slow=True)
def ranks_that_finalize_while_their_own_daemon_is_frozen():
    """Without its last fence, a rank waits 2 s for the answer to its finalize, and then exits."""
    for options in (ULFM, ""):
        job = start(f"{options} --mca async_mpi_finalize 1 -H n1:4 {probe('mpiprobe.ompi5')} await go").await_lines(4)
        signal_host("n1", signal.SIGSTOP, "rollcalld")
        Path("go").touch()
        wait_for(lambda: "mpiprobe.ompi5" not in job_processes("n1").values(), "the ranks to exit")
        signal_host("n1", signal.SIGCONT, "rollcalld")
        assert job.finish().expect(0).err == "", job.finish().err
        Path("go").unlink()


@case(hosts=2)
def printed_lines_outlive_a_python_rank():
    os.environ.pop("PYTHONUNBUFFERED", None)
    Path("rank.py").write_text("import os\nfor i in range(100):\n    print(i)\nos.abort()\n")
    script_file("wrapper", f"{PYTHON} rank.py")
    for command in (f"{PYTHON} rank.py", f"--torch {PYTHON} rank.py", f"{PYTHON} -I rank.py", "./wrapper"):
        mpirun(f"-H n1 {command}").expect(134, list(map(str, range(100))))
    mpirun(f"-H n1 --output pipe {PYTHON} rank.py").expect(134, [])


@case(hosts=1)
def printed_lines_outlive_an_mpi_rank():
    for library in ("mpich4", "ompi4", "mpich5"):
        program = probe(f"mpiprobe.{library}")
        script_file("wrapper", f"set -e\nAPP={program}\nexec $APP segv 0 1")
        for command in (f"{program} segv 0 1", f"env A=1 {program} segv 0 1", sh(f"cd /; {program} segv 0 1"), "./wrapper",
                        sh(f"tar xf none.tar; cd {os.path.dirname(program)} && ./mpiprobe.{library} segv 0 1")):
            mpirun(f"-H n1 {command}").expect(139, ["last words"])


@case(hosts=1)
def filters_still_get_a_pipe():
    script_file("wrapper", "exec gzip")
    for command in ("gzip", sh("cat | gzip"), "./wrapper"):
        shell(f"seq 1000 >numbers; {launcher()} -H n1 {command} <numbers | gunzip | cmp - numbers").expect()
    program = probe("mpiprobe.mpich4")
    for script in (f"{program} 2>&1 | gzip", f"({program}) \\\n | gzip -9"):
        shell(f"{launcher()} -H n1 {sh(script)} | gunzip").expect(0, ["size=1 sum=0 hosts=1"])
    shell(f"{launcher()} -H n1 gzip -c {program} | gunzip | cmp - {program}; {launcher()} -H n1 tar cf - {program} | tar t | wc -l").expect(0, ["1"])


SAVER = f"trap 'trap \"\" TERM; {until('go')}; touch saved.$PMIX_RANK; exit' TERM; echo up; while :; do sleep 0.1; done"


@case(hosts=2, slow=True)
def a_rank_that_handles_term_may_finish_its_checkpoint():
    wrapped = sh(f"{sh(SAVER)}; true")
    for everybody in (False, True):
        job = start(f"-H head {sh(SAVER)} : -H n1 {sh(SAVER)} : -H n2 {wrapped}").await_lines(3)
        job.process.terminate()
        for host in ("head", "n1") if everybody else ():
            signal_host(host, signal.SIGTERM, "rollcalld")
        job.await_error("waiting up to 30 s")
        time.sleep(4)  # past the times at which hosts used to be given up
        Path("go").touch()
        assert "SIGKILL" not in job.finish().expect(143).err
        shell("rm go saved.0 saved.1 saved.2").expect()


@case(hosts=1, slow=True)
def other_endings_do_not_wait_for_a_handler():
    for number, rank, options in ((signal.SIGTERM, "trap '' TERM; echo up; while :; do sleep 0.1; done", ""), (signal.SIGINT, SAVER, ""),
                                  (signal.SIGTERM, SAVER, "--mca odls_base_sigkill_timeout 1")):
        job = start(f"{options} -H n1 {sh(rank)}").await_lines(1)
        job.process.send_signal(number)
        assert "waiting" not in job.finish().expect(128 + number, names=["SIGKILL", "1 s" if options else "3 s"]).err
    job = start(f"-H n1 {sh(SAVER)}").await_lines(1)
    job.process.terminate()
    job.await_error("waiting up to 30 s").process.send_signal(signal.SIGINT)
    assert "SIGKILL" not in job.finish().expect(143).err


@case(hosts=2)
def earlier_output_is_moved_aside():
    shell("mkdir -p logs/1; echo mine >logs/notes; echo mine >logs/1/notes").expect()
    mpirun(f"{hosts(2)} --restarts 1 --output-filename logs {sh('echo first; [ $ROLLCALL_RESTART_COUNT$PMIX_RANK != 01 ]')}").expect()
    first = {name: text for name, text in files_in("logs").items() if "rank" in name}
    assert first["1/rank.1/stdout.restart1"] == "first\n"
    for number, word in ((1, "second"), (2, "third")):
        line, = mpirun(f"-n 1 --output-filename logs echo {word}").expect().err.splitlines()
        assert line.endswith(f"moved to {os.getcwd()}/logs/earlier.{number}"), line
    assert files_in("logs/earlier.1") == first and files_in("logs/earlier.2")["1/rank.0/stdout"] == "second\n"
    assert files_in("logs/1") == {"notes": "mine\n", "rank.0/stdout": "third\n", "rank.0/stderr": ""} and not Path("logs/1/rank.1").exists()
    mpirun("-H n1 -n 2 --output-filename logs true").expect(2)
    assert not Path("logs/earlier.3").exists()


@case(hosts=2)
def earlier_output_of_a_pattern_is_moved_aside():
    shell("mkdir 'o[1]'; cd 'o[1]'; echo mine >input.0; echo mine >n1.0.bak").expect()
    for word, count in (("first", 2), ("second", 1)):
        mpirun(f"{hosts(2)} -n {count} -outfile-pattern 'o[1]/%h.%r' echo {word}").expect()
    assert files_in("o[1]") == {"input.0": "mine\n", "n1.0.bak": "mine\n", "n1.0": "second\n", "earlier.1/n1.0": "first\n", "earlier.1/n2.1": "first\n"}
    for host in ("n2", "n1"):
        mpirun(f"-H {host} -outfile-pattern 'p/out.%h.%r' hostname").expect()
    assert files_in("p") == {"out.n1.0": "n1\n", "earlier.1/out.n2.0": "n2\n"}
    shell("echo old >target; ln -s target link").expect()
    assert mpirun("-n 1 -outfile-pattern link echo new").expect().err == "" and Path("target").read_text() == "old\nnew\n"


@case()
def a_sites_record_never_changes_a_jobs_status():
    site = {"ROLLCALL_MCA_record_file": "log/%u/%t.%p.json"}
    assert mpirun("-n 1 --record own.json true", site).expect().err == ""
    assert [path.read_text() for path in Path("log").glob("*/*.json")] == [Path("own.json").read_text()]
    shell("mkdir full; mount -t tmpfs -o size=4k none full; ! cat /dev/zero >full/all").expect()
    for path, reason in (("full/r.json", "No space left on device"), ("own.json/a/r.json", "Not a directory"), ("log", "Is a directory")):
        for program, status in (("true", 0), ("false", 1)):
            mpirun(f"-n 1 {program}", {"ROLLCALL_MCA_record_file": path}).expect(status, names=["site's record", reason])
    mpirun("-n 1 --record nosuch/r.json echo ran").expect(2, [], ["No such file or directory"])


@case()
def names_stay_names():
    Path("records").mkdir()
    for name, file in (("../out", "_._out"), ("..", "_."), ("a.b", "a.b")):
        mpirun(f"-n 1 --job-name {name} --record 'records/%n' true").expect()
        assert json.loads(Path("records", file).read_text())["name"] == name
    assert mpirun("-n 1 $'a\\e]0;b\\a\\xc2\\x9b'").expect(127).err.count("a?]0;b???") == 1
    mpirun("-n 1 --record r.json true $'\\xc3\\xa9\\xff\\xf4\\x90\\x80\\x80z'").expect()
    word = json.loads(Path("r.json").read_text())["command"][1]
    assert word[0] + word[-1] == "\u00e9z" and set(word[1:-1]) == {"\ufffd"}, word


@case()
def files_are_taken_as_written_up_to_their_limit():
    Path("app").write_text("\ufeff-n\u00a01 echo 'a\u00a0b' \"c\\\"\u00a0d\"\u00a0e\n", encoding="utf-8")
    mpirun("--app app").expect(0, ['a\u00a0b c"\u00a0d e'])
    Path("tune").write_text("".join(f"-x A={number}\n--mca btl_x {number}\n" for number in range(1000)))
    mpirun("--tune tune -n 1 printenv A OMPI_MCA_btl_x").expect(0, ["999"] * 2)
    Path("hosts").write_text("localhost\n".ljust(64 << 20))
    mpirun("--hostfile hosts -n 1 true").expect()
    shell("echo >>hosts").expect()
    for option in ("--hostfile", "--tune", "--rankfile"):
        mpirun(f"{option} hosts -n 1 true").expect(2, names=["limit of 64 MB"])
