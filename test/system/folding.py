"""--output fold and --output-from."""
import os
import re
from pathlib import Path

from harness import case, expect_clean, hosts, job_processes, launcher, mpirun, probe, Running, script_file, sh, start, until, wait_for

FOLD = "--bind-to none --output fold"
PATIENT = f"{FOLD} --mca iof_fold_delay 600"  # so that no result depends on how fast the ranks start


def unfold(text):
    """{rank: its lines}"""
    lines = {}
    for line in text.splitlines():
        ranks, rest = re.fullmatch(r"\[([\d,-]+)\] (.*)", line).groups()
        for run in ranks.split(","):
            for rank in range(int(run.split("-")[0]), int(run.split("-")[-1]) + 1):
                lines.setdefault(rank, []).append(rest)
    return lines


@case(hosts=2)
def equal_lines_are_printed_once_and_files_keep_all():
    rank = sh("echo I am $PMI_RANK; echo same; echo warning >&2; [ $PMI_RANK = 2 ] || echo most; printf end")
    result = mpirun(f"{hosts(2, 2)} {PATIENT} --output-filename out {rank}").expect()
    assert result.out.splitlines()[4:] == ["[0-3] same", "[0-1,3] most", "[0-3] end"], result.out
    assert result.lines[3:] == [f"[{rank}] I am {rank}" for rank in range(4)] and result.err == "[0-3] warning\n", result
    assert Path("out/1/rank.2/stdout").read_text() == "I am 2\nsame\nend"


@case(hosts=2)
def a_line_waits_only_for_ranks_that_may_still_write_it():
    everyone = start(f"{hosts(2, 2)} {PATIENT} --output-from 1-3 {sh('echo up; ' + until('go'))}").await_lines(1)
    some = start(f"{hosts(2)} {FOLD} {sh('[ $PMI_RANK = 0 ] || echo up; ' + until('go'))}").await_lines(1)
    Path("go").touch()
    everyone.finish().expect(0, ["[1-3] up"])
    some.finish().expect(0, ["[1] up"])


@case(hosts=2)
def each_rank_keeps_its_order_and_no_list_is_cut():
    rank = sh("case $PMI_RANK in *[02468]) printf 'a\\nb\\na\\neven\\n';; *) printf 'b\\na\\na\\n';; esac")
    out = mpirun(f"{hosts(2, 30)} {PATIENT} {rank}").expect().out
    assert unfold(out) == {rank: list("baa") if rank % 2 else [*"aba", "even"] for rank in range(60)}, out
    assert len(out.splitlines()) <= 6, out


@case(hosts=2)
def an_unfinished_line_is_shown_and_continued():
    job = start(f"{hosts(2)} {PATIENT} {sh('printf loading; ' + until('go') + '; echo , done')}")
    wait_for(lambda: job.text(job.out) == "[0-1] loading", "the start of the line")
    Path("go").touch()
    job.finish().expect(0, ["[0-1] loading, done"])
    bar = sh("[ $PMI_RANK = 0 ] && printf '\\r10%%'; " + until("on") + "; [ $PMI_RANK = 0 ] || echo news")
    job = start(f"{hosts(2)} {FOLD} {bar}")
    wait_for(lambda: job.text(job.out) == "[0] \r10%", "the progress bar")
    Path("on").touch()
    assert job.finish().expect().out == "[0] \r10%\n[1] news\n"


@case(hosts=2)
def huge_lines_lose_nothing():
    out = mpirun(f"{hosts(2)} {PATIENT} {sh('head -c 3000000 /dev/zero | tr -c x x; echo')}").expect().out
    assert {rank: "".join(parts) for rank, parts in unfold(out).items()} == {0: "x" * 3000000, 1: "x" * 3000000}


@case(hosts=2)
def a_slow_reader_slows_the_ranks():
    os.mkfifo("pipe")
    lines, width = 25000, 2000
    job = Running(f"exec {launcher()} {hosts(2)} {FOLD} {sh(f'exec seq -f $PMI_RANK-%0{width}g {lines}')} >pipe")

    def writers():
        return [Path(f"/proc/{pid}/io") for pid, name in job_processes().items() if name == "seq"]
    with open("pipe", "rb", buffering=0) as pipe:
        wait_for(lambda: len(writers()) == 2, "the ranks to start")
        counters, out = writers(), bytearray()
        while len(out) < 1 << 20:
            out += pipe.read(64)
            written = sum(int(re.search(r"wchar: (\d+)", counter.read_text())[1]) for counter in counters)
            assert written < 45 << 20, "the fold's 32 MB and the credit have not stopped the ranks"
        out += pipe.readall()
    job.finish().expect()
    assert unfold(out.decode()) == {rank: [f"{rank}-{i:0{width}}" for i in range(1, lines + 1)] for rank in range(2)}
    expect_clean()


@case(hosts=2)
def tags_spawns_and_restarts():
    mpirun(f"{hosts(2)} {PATIENT} --tag-output echo a").expect(0, ["[1,0-1]<stdout>:a"])
    assert re.fullmatch(r"\[0-1\] \w+ \w+ .*<stdout>:a\n", mpirun(f"{hosts(2)} {PATIENT} --timestamp-output echo a").expect().out)
    mpirun(f"-n 1 {FOLD} -prepend-pattern %h: true").expect(2, names=["%h", "-prepend-pattern"])
    rank = sh("[ $PMI_RANK != $ROLLCALL_RESTART_COUNT ] || { echo a; exit 3; }")
    assert mpirun(f"{hosts(2)} {PATIENT} --restarts 1 {rank}").expect(3).out == "[0] a\n[1] a\n"
    spawner = script_file("spawner", f"echo a; exec -a $0 {probe('mpiprobe.ompi4')} spawn")
    mpirun(f"{hosts(2, 2)} -n 2 {PATIENT} --output-from 1 {spawner}").expect(0, ["[1] a", "[job 2: 0-1] a"])


@case(hosts=2)
def only_the_chosen_stdout_is_shown():
    rank = sh("echo out $PMI_RANK; echo err $PMI_RANK >&2")
    job, errors = f"{hosts(2, 2)} --bind-to none --output-from 3,0-1", [f"err {rank}" for rank in range(4)]
    chosen = ["out 0", "out 1", "out 3"]
    for files in ("", "--output-filename kept"):
        assert sorted(mpirun(f"{job} {files} {rank}").expect(0, chosen).err.splitlines()) == errors
    assert Path("kept/1/rank.2/stdout").read_text() == "out 2\n"
    mpirun(f"{job} --output merge,dir=merged {rank}").expect(0, chosen + errors)
    assert sorted(Path("merged/1/rank.2/stdout").read_text().splitlines()) == ["err 2", "out 2"]
    mpirun(f"{hosts(2)} --output-from 0 {sh('[ $PMI_RANK = 0 ] || [ /dev/stdout -ef /dev/null ]')}").expect(0, [])


@case(hosts=1)
def bad_lists_of_ranks_are_refused():
    for ranks in ("''", "0,", "3-1", "first"):
        mpirun(f"-H n1:2 --output-from {ranks} touch ran").expect(2, names=["--output-from", "0,4-7"])
    mpirun("-H n1:2 --output-from 0-2 touch ran").expect(2, names=["--output-from", "rank 2", "0-1"])
    assert not Path("ran").exists()
