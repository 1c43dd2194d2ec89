"""On a login node, rollcall's commands follow a job into the Slurm job that it runs in."""
import json
import os
import pty
from pathlib import Path

from harness import Running, case, launcher, script_file, sh, shell, tool, until, wait_for

# It comes to rest, so that the stacks of its ranks become equal and stay so.
RANK = sh("trap 'echo warned' USR1; echo up; while :; do sleep 1000 & wait; done")


def rollcall(arguments, env=None):
    return shell(f"{tool('rollcall')} {arguments}", env)


def ps():
    return json.loads(rollcall("ps --json").expect().out)["jobs"]


def submit(name, nodes=2, options="", after=""):
    """Returns the id of a batch job whose ranks are up."""
    script = script_file(f"{name}.sh", f"{launcher(None)} --job-name {name} {RANK}; echo status $?; {after}")
    number = shell(f"sbatch --parsable -o {name}.out -N{nodes} {options} {script}").expect().out.strip()
    await_output(name, "up\n" * nodes)
    return number


def await_output(name, words):
    wait_for(lambda: Path(f"{name}.out").exists() and words in Path(f"{name}.out").read_text(), repr(words))


@case(hosts=3, under="with-slurm")
def ps_and_stacks_look_inside_batch_jobs():
    rollcall("ps").expect(0, ["no jobs"])
    first, second = submit("first"), submit("second", 1, "--array=3")
    text = rollcall("ps").expect().out
    for words in (f"Slurm job {first} on n1:\n", "rank 1 on n2", f"Slurm job {second}_3 on n"):
        assert words in text, text
    jobs = ps()
    assert sorted((job["name"], job["scheduler_job"]) for job in jobs) == [("first", first), ("second", second)], jobs
    for name in (first, "first", next(job["pid"] for job in jobs if job["name"] == "first")):
        text = rollcall(f"ps {name}").expect().out
        assert "rank 0 on n1" in text and "second" not in text, text
    brief = rollcall(f"ps --brief {second}_3").expect().out
    assert "second" in brief and "rank 0" not in brief, brief
    wait_for(lambda: "on n[1-2]:\n" in rollcall(f"stacks {first}").expect().out, "both ranks to come to rest")
    rollcall("ps --here").expect(0, ["no jobs"])
    rollcall("ps 999").expect(2, names=["999"])
    shell(f"scancel {first} {second}").expect()


@case(hosts=2, under="with-slurm")
def kill_reaches_the_mpirun_of_a_batch_job():
    number = submit("long", after=until("go"))
    rollcall(f"kill {number} --signal USR1").expect()
    await_output("long", "warned")
    rollcall("kill long --here").expect(2)
    rollcall("kill long").expect()
    await_output("long", "status 143")
    rollcall("ps").expect(0, [f"Slurm job {number} on n1: no mpirun is running"])
    rollcall("kill long").expect(2, names=["long"])
    Path("go").touch()


@case(hosts=2, under="with-slurm", slow=True)
def attach_reaches_a_rank_of_a_batch_job():
    number = submit("stuck")
    assert "n2" in shell(f"echo 'shell hostname' | {tool('rollcall')} attach 1").expect().out
    pid, terminal = pty.fork()
    if not pid:
        os.execv(tool("rollcall"), ["rollcall", "attach", "1", number])
    for awaited, keys in ((b"(gdb)", b"shell hostname\r"), (b"n2", b"quit\r")):
        shown = b""
        while awaited not in shown:
            shown += os.read(terminal, 1)
        os.write(terminal, keys)
    assert os.waitpid(pid, 0)[1] == 0
    shell(f"scancel {number}").expect()


@case(hosts=2, under="with-slurm")
def a_job_under_salloc_is_listed_once():
    job = Running(f"salloc --quiet -N2 {launcher(None)} {sh('echo up; ' + until('go'))}").await_lines(2)
    assert len(ps()) == 1
    Path("go").touch()
    job.finish().expect()


@case()
def few_of_many_jobs_are_entered():
    os.mkdir("bin")
    script_file("bin/squeue", 'for i in {1..20}; do echo "$i $i n1"; done')
    script_file("bin/srun", "echo >>entered; exit 2")
    env = {"PATH": f"{os.getcwd()}/bin:{os.environ['PATH']}"}
    rollcall("kill mine", env).expect(2, names=["20", "id"])
    assert len(rollcall("ps", env).expect(0, names=["12 more"]).lines) == len(Path("entered").read_text()) == 8
