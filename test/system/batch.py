"""A rank under mpirun gets from Slurm what it would get under srun: each signal once, its time to save, its node's values."""
import os
import shutil
import signal
import time
from pathlib import Path

from harness import (Running, case, hosts, job_processes, launcher, mpirun, on, probe, script_file, sh, shell, skip, start, tool,
                     until, wait_for)
from sites import agent_setting, sbatch

# Slurm's own default, proctrack/cgroup, signals only a step's tasks. So does this, which needs no cgroups.
TASKS_ONLY = "ProctrackType=proctrack/pgid"
TWO_NODES = "-N2 --ntasks-per-node=2"
REPEAT_SECONDS = 2  # a second copy of a signal would have come by then


def slurm_case(nodes=2, conf="", slow=False):
    return case(hosts=nodes, under="with-slurm", slurm_conf=conf, slow=slow)


def both_trackings(function):
    """Runs a case where Slurm signals every descendant, and again where it signals only the daemons."""
    slurm_case(3, slow=True)(function)
    function.__name__ += "_if_only_tasks_are_signalled"
    return slurm_case(3, TASKS_ONLY)(function)


class Job:
    """A batch job of savers. In `script`, {} stands for mpirun and its program."""

    def __init__(self, name, script="{}", saver="-1", request=TWO_NODES, ranks=4, options="", program="saver"):
        self.name, self.ranks = name, ranks
        command = f"{launcher(None)} --bind-to none {options} {probe(program)} {name} {saver}"
        path = script_file(f"{name}-job", script.format(command))
        self.number = shell(f"sbatch --parsable -o {name}-out {request} {path}").expect().out.strip()
        wait_for(lambda: len(self.signals()) == ranks, f"the ranks of {name}")

    def signals(self):
        paths = (Path(f"{self.name}.{rank}") for rank in range(self.ranks))
        return [[int(word) for word in path.read_text().split()] for path in paths if path.exists()]

    def output(self):
        return Path(f"{self.name}-out").read_text()

    def cancel(self, options=""):
        shell(f"scancel {options} {self.number}").expect()
        return self

    def await_signals(self, count):
        wait_for(lambda: all(len(got) >= count for got in self.signals()), f"{count} signals in {self.name}")

    def finish(self, *signals, state=None, saved=None):
        Path(f"{self.name}.stop").touch()
        wait_for(lambda: not shell(f"squeue -h -j {self.number} -t RUNNING,SIGNALING,COMPLETING").out, f"{self.name} to end")
        assert self.signals() == [list(signals)] * self.ranks, (self.name, self.signals(), self.output())
        assert len(list(Path().glob(f"{self.name}.*.saved"))) == (self.ranks if saved is None else saved), (self.name, self.output())
        assert not state or f"JobState={state}" in shell(f"scontrol show job {self.number}").out, (self.name, self.output())
        return self.output()


def warn(jobs, *signals):
    """jobs: {job: scancel's options}. Each job gets each signal, goes on, and succeeds."""
    for count, number in enumerate(signals, 1):
        for job, options in jobs.items():
            job.cancel(f"{options} --signal={int(number)}")
        for job in jobs:
            job.await_signals(count)
    time.sleep(REPEAT_SECONDS)
    for job in jobs:
        job.finish(*signals, state="COMPLETED")


@both_trackings
def warnings_reach_each_rank_once():
    signals = signal.SIGUSR1, signal.SIGTERM, signal.SIGXCPU, signal.SIGHUP, signal.SIGINT, signal.SIGABRT, signal.SIGRTMIN + 2
    warn({Job("steps"): "", Job("single", request="-N1 -n4"): "", Job("batch", "exec {}"): "--batch", Job("full", "exec {}"): "--full",
          Job("nested", "srun -N1 -n1 {}"): ""}, *signals)


@both_trackings
def a_warning_that_the_script_passes_on():
    script = "trap 'kill -USR1 $!' USR1; {} & until wait $!; do :; done"
    warn({Job("full", script): "--full", Job("batch", script): "--batch"}, signal.SIGUSR1)


@both_trackings
def heterogeneous_jobs():
    request = "-w n1 -n2 : -w n2,n3 -n2"
    warn({Job("warned", request=request): ""}, signal.SIGUSR1)
    Job("cancelled", saver="5", request=request).cancel().finish(signal.SIGTERM)


@both_trackings
def cancelled_jobs_have_all_of_killwait():
    jobs = [Job("plain", saver="6"), Job("exec", "exec {}", "6"), Job("nested", "srun -N1 -n1 {}", "6"), Job("single", saver="6", request="-N1 -n4"),
            Job("wrapped", saver="6", options="sh -c '\"$@\"; true' sh")]
    for job in jobs:
        job.cancel()
    for job in jobs:
        job.finish(signal.SIGTERM)
    assert "Slurm is ending the job" in jobs[1].output(), jobs[1].output()
    assert "rollcall" not in on("n2", "ls /tmp")


@both_trackings
def ranks_outlive_the_batch_script_and_all_that_it_started():
    """As with cgroups, where Slurm kills all of the batch step as soon as its shell has died."""
    job = Job("orphans", saver="6", request="-N3 -n6", ranks=6, options="--mca routed_radix 1")
    doomed = [pid for pid, name in job_processes("n1").items()
              if name == "srun" or name in ("mpirun", "rollcalld") and b"mpirun" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    for pid in doomed:
        os.kill(pid, signal.SIGSTOP)
    job.cancel()
    for pid in doomed:
        shell(f"kill -KILL {pid}")
    job.finish(signal.SIGTERM)


@both_trackings
def a_rank_that_has_saved_cuts_nobody_short():
    cancelled = [Job(f"cancelled{i}", saver=f"6 {status}", program=program)
                 for i, (status, program) in enumerate(((143, "saver"), (0, "saver.ompi4"), (1, "saver.mpich4")))]
    warned = Job("warned", saver="6 9")
    for job in cancelled:
        job.cancel()
    warned.cancel("--signal=USR1")
    for job in cancelled:
        job.finish(signal.SIGTERM)
    assert "errmgr_save_timeout" in warned.finish(signal.SIGUSR1, state="FAILED")
    assert "ExitCode=9:" in shell(f"scontrol show job {warned.number}").out


@slurm_case()
def ranks_that_never_finish_saving_are_ended():
    job = Job("slow", saver="600 9", options="--mca errmgr_save_timeout 4 --mca odls_base_sigkill_timeout 4").cancel("--signal=USR1")
    wait_for(lambda: "odls_base_sigkill_timeout" in job.output(), "the ranks to be killed")
    assert job.signals() == [[10]] + [[10, 15]] * 3 and "ranks 1-3 on n[1-2]" in job.output(), (job.signals(), job.output())


@slurm_case(conf="KillWait=600")
def the_users_own_grace_time_holds():
    job = Job("short", "exec {}", "600", options="--mca odls_base_sigkill_timeout 4").cancel()
    assert "ranks 0-3 on n[1-2] had not ended 4 s after SIGTERM" in job.finish(signal.SIGTERM, saved=0)


@slurm_case(conf="KillWait=10")
def ranks_that_outlast_killwait_are_reported():
    job = Job("stubborn", "exec {}", "600").cancel()
    job.await_signals(1)
    wait_for(lambda: not {"saver", "rollcalld"} & set(job_processes().values()), "the job to be gone")
    assert "the ranks on n[1-2] have not ended, and Slurm is about to kill them; its KillWait allows them 10 s" in job.output(), job.output()


@both_trackings
def kill_on_mpirun_inside_a_job():
    job = Job("killed", "{} & wait $!; echo status $?", "600", options="--report-pid pid")
    os.kill(int(Path("pid").read_text()), signal.SIGUSR2)
    job.await_signals(1)
    os.kill(int(Path("pid").read_text()), signal.SIGTERM)
    output = job.finish(signal.SIGUSR2, signal.SIGTERM, saved=0)
    assert "status 143" in output and "odls_base_sigkill_timeout" in output, output


@both_trackings
def under_salloc():
    command = script_file("job", f"{launcher(None)} {probe('saver')} held -1; echo status $? >&2; exec tail -f /dev/null")
    job = Running(f"salloc --quiet -N2 {command}")
    wait_for(lambda: len(list(Path().glob("held.?"))) == 2, "the ranks")
    shell("scancel --signal=USR1 1").expect()
    job.await_lines(2)
    shell("scancel 1").expect()
    job.await_lines(4)
    time.sleep(4)  # longer than odls_base_sigkill_timeout
    Path("held.stop").touch()
    job.await_error("status 143")
    assert sorted(job.text(job.out).split()) == ["10", "10", "15", "15", "saved", "saved"], job.text(job.out)


@slurm_case(conf=TASKS_ONLY, slow=True)
def time_limits_and_their_warnings():
    steps = Job("steps", saver="2", request=f"{TWO_NODES} -t 60 --signal=TERM@300")
    batch = Job("batch", "exec {}", "2", f"{TWO_NODES} -t 60 --signal=B:USR1@300")
    late = Job("late", saver="6")
    for job in (steps, batch):  # only now, as a warning that comes before the ranks is lost
        shell(f"scontrol update job={job.number} TimeLimit=5").expect()
    shell(f"scontrol update job={late.number} EndTime=now+1").expect()
    steps.finish(signal.SIGTERM, state="COMPLETED")
    batch.finish(signal.SIGUSR1, state="COMPLETED")
    late.finish(signal.SIGTERM, state="TIMEOUT")


@slurm_case(conf=f"{TASKS_ONLY}\nPreemptType=preempt/partition_prio\nPreemptMode=CANCEL\nPartitionName=urgent Nodes=ALL PriorityTier=9", slow=True)
def preemption_and_requeueing():
    job = Job("preempted", saver="5")
    shell("sbatch -p urgent -N2 --exclusive -o /dev/null --wrap true").expect()
    job.finish(signal.SIGTERM, state="PREEMPTED")
    job = Job("requeued", saver="5", request=f"{TWO_NODES} --requeue")
    shell(f"scontrol requeuehold {job.number}").expect()
    job.finish(signal.SIGTERM, state="PENDING")


@slurm_case()
def standing_daemons_go_with_their_job():
    Job("standing", f"{tool('rollcall')} dvm start; {{}}", "5", options="--dvm").cancel().finish(signal.SIGTERM)
    sbatch("-N2", f"{tool('rollcall')} dvm start").expect()
    wait_for(lambda: "rollcalld" not in job_processes().values(), "the daemons to go")


@case(hosts=1)
def signals_outside_slurm():
    stubborn = sh("[ $PMI_RANK = 0 ] || trap '' TERM; echo up; exec sleep 600")
    job = start(f"-H head,n1:2 --mca odls_base_sigkill_timeout 4 {stubborn}").await_lines(3)
    job.process.terminate()
    job.finish().expect(143, names=["ranks 1-2 on n1", "SIGKILL", "odls_base_sigkill_timeout"])
    job = start(f"-H head,n1 {probe('saver')} any 0")
    wait_for(lambda: len(list(Path().glob("any.?"))) == 2, "the ranks")
    job.process.send_signal(signal.SIGXCPU)
    assert job.finish().expect(0, ["24", "saved"] * 2).err == ""


@case(hosts=1)
def a_program_under_a_wrapper_gets_one_term():
    job = start(f"-H head,n1 --mca odls_base_sigkill_timeout 60 sh -c '{probe('saver')} under 2; true'")
    wait_for(lambda: len(list(Path().glob("under.?"))) == 2, "the ranks")
    job.process.terminate()
    job.finish().expect(143, ["15", "saved"] * 2)


@slurm_case()
def the_signal_that_killed_a_daemon_is_named():
    job = Job("crash", "{}; echo status $?")
    os.kill(next(pid for pid, name in job_processes("n2").items() if name == "rollcalld"), signal.SIGKILL)
    wait_for(lambda: "status" in job.output(), "mpirun to end")
    assert all(words in job.output() for words in ("status 125", "lost the daemon on n2", "n2: task 1: Killed")), job.output()


@slurm_case()
def the_batch_hosts_ranks_run_in_a_step():
    rank = sh('scontrol listpids $SLURM_JOB_ID.$SLURM_STEP_ID | grep -q "^$$ " && echo $(hostname) $SLURM_STEP_ID')
    sbatch("-N2", f"{launcher(None)} {rank}").expect(0, ["n1 0", "n2 0"])
    sbatch("-N1", f"{launcher(None)} {rank}").expect(0, ["n1 0"])


@slurm_case()
def the_batch_hosts_ranks_keep_what_was_theirs():
    rank = sh("echo $(hostname) ${CUDA_VISIBLE_DEVICES-unset} ${PORT-unset}")
    sbatch("-N2 --gres=gpu:2", f"CUDA_VISIBLE_DEVICES=1 PORT=31234 {launcher(None)} {rank}").expect(0, ["n1 1 31234", "n2 0,1 unset"])
    sbatch("-N1 --gres=gpu:2", f"CUDA_VISIBLE_DEVICES=1 ROCR_VISIBLE_DEVICES=1 PORT=web {launcher(None)} --gpus-per-rank 1 {rank}").expect(0, ["n1 1 web"])
    sbatch("-N2", f"seq 3 | while read -r n; do {launcher(None)} -n 1 echo $n; done; echo in | {launcher(None)} cat").expect(0, ["1", "2", "3", "in"])
    sbatch("-N1 -n2", f"PATH=/nowhere {launcher(None)} /bin/hostname").expect(0, ["n1", "n1"], names=["srun", "outside a job step"])
    assert sbatch("-N1", f"{launcher(None)} --mca plm ssh {sh('echo ${SLURM_STEP_ID-none}')}").expect(0, ["none"]).err == ""


@slurm_case(conf="TaskProlog=/run/prolog")
def each_node_keeps_its_own_values():
    script_file("/run/prolog", "h=$(hostname); echo export SCRATCH=/$h; echo export SLURM_TMPDIR=/tmp/$h; [ $h = n1 ] || echo unset FIRST")
    rank = sh("echo $SCRATCH $SLURM_TMPDIR ${FIRST-unset} $MINE $SLURM_MINE")
    mine, run = "export FIRST=yes MINE=a SLURM_MINE=b", launcher(None)
    theirs = sbatch("-N2", f"{mine}; srun {rank}").expect(0, ["/n1 /tmp/n1 yes a b", "/n2 /tmp/n2 unset a b"]).lines
    sbatch("-N2", f"{mine}; {run} {rank}").expect(0, theirs)
    sbatch("-N2", f"{mine}; srun -N1 -n1 {run} {rank}").expect(0, theirs)
    sbatch("-N2", f"{mine} MINE=old; {tool('rollcall')} dvm start; MINE=a {run} --dvm {rank}; {tool('rollcall')} dvm stop").expect(0, theirs)
    sbatch("-N2", f"{run} -x SCRATCH=/mine printenv SCRATCH").expect(0, ["/mine"] * 2)


@slurm_case(3)
def slurm_variables_are_sruns():
    names = ("PROCID LOCALID NODEID GTIDS NTASKS NPROCS NNODES TASKS_PER_NODE STEP_NODELIST STEP_NUM_TASKS STEP_NUM_NODES STEP_TASKS_PER_NODE "
             "JOB_NAME CPUS_PER_TASK MEM_PER_CPU MEM_PER_NODE NTASKS_PER_NODE").split()
    rank = sh("echo " + " ".join(f"{name}=${{SLURM_{name}-unset}}" for name in names))
    for request, ours, theirs in (("-N3 -n7", "", ""), ("-N3 --ntasks-per-node=4 -c2", "-n 2 -N 1", "-N2 -n2 --ntasks-per-node=1 -w n1,n2")):
        wanted = sbatch(request, f"srun {theirs} {rank}").expect().lines
        sbatch(request, f"{launcher(None)} {ours} {rank}").expect(0, wanted)


def srun_that(body):
    """Shell text that puts an srun first on PATH, which runs BODY and then the real one."""
    Path("bin").mkdir(exist_ok=True)
    script_file("bin/srun", f'{body}\nexec {shutil.which("srun")} "$@"')
    return f"export PATH={Path.cwd()}/bin:$PATH"


@slurm_case()
def external_launcher_is_used_where_srun_has_it():
    """Like the real one since 23.11, this srun takes the option, and lists it in neither --help nor --usage."""
    newer = srun_that('echo "$*" >>calls; set -- "${@/--external-launcher/--overlap}"')
    sbatch("-N2", f"{newer}; {launcher(None)} hostname").expect(0, ["n1", "n2"])
    last = Path("calls").read_text().splitlines()[-1]
    assert "--external-launcher" in last and "--whole" not in last, last

    Path("home/.rollcall").mkdir(parents=True)
    Path("home/.rollcall/mca-params.conf").write_text("plm_slurm_args = --comment=site\n")
    exported = "OMPI_MCA_plm_slurm_args=--external-launcher PRTE_MCA_plm_slurm_args=--external-launcher"
    sbatch("-N2", f"{newer}; HOME=$PWD/home {exported} {launcher(None)} --mca plm_slurm_args --quiet hostname").expect(0, ["n1", "n2"])
    last = Path("calls").read_text().splitlines()[-1]
    assert " --comment=site --external-launcher --quiet " in last and last.count("--external-launcher") == 1, last


@slurm_case(conf="AccountingStoragePass=/run/slurm/munge.socket")  # which calls between clusters use
def another_clusters_allocation():
    """As `salloc -M` leaves it: the configured controller is not the job's."""
    address = shell("srun printenv SLURM_WORKING_CLUSTER").expect().out.strip()
    Path("other.conf").write_text(Path(os.environ["SLURM_CONF"]).read_text() + "ClusterName=other\nSlurmctldPort=6999\n")
    elsewhere = f"env SLURM_CONF={Path.cwd()}/other.conf SLURM_WORKING_CLUSTER={address}"
    shell(f"salloc --quiet -N2 {elsewhere} {launcher(None)} hostname").expect(0, ["n1", "n2"])


@slurm_case(3)
def an_srun_that_starts_nothing_is_named():
    for body, options, words in (("exec sleep 600", "--mca plm_launch_timeout 2", "plm_launch_timeout"),
                                 ("echo 'srun: error: no way' >&2; exit 1", "", "no way")):
        path = srun_that(f'[[ $* = *--version* ]] || {{ {body}; }}')
        sbatch("-N3", f"{path}; {launcher(None)} {options} --mca routed_radix 1 true").expect(
            125, names=["srun has started no daemon on n[1-3]", "srun --ntasks-per-node=1", words])


@slurm_case(3)
def standing_daemons_outlive_one_of_their_sruns():
    submit = f"{launcher(None)} --dvm"
    lose_n3 = f"{submit} -H n3 {sh('kill -9 $PPID; exec sleep 600')}"
    script = script_file("job", f"{tool('rollcall')} dvm start; {lose_n3}; echo $?; {until('go')}; {submit} hostname")
    job = Running(f"salloc --quiet -w n1 : -w n2 : -w n3 {script}").await_lines(1)
    wait_for(lambda: list(job_processes().values()).count("srun") == 4, "the third srun and its helper to end")
    Path("go").touch()
    job.finish().expect(0, ["125", "n1", "n2"])


def package_with_an_amd_gpu(number):
    sets = f'cpuset="{1 << number:#x}" complete_cpuset="{1 << number:#x}" nodeset="0x1" complete_nodeset="0x1"'
    return f"""<object type="Package" os_index="{number}" {sets}>
        <object type="Core" os_index="{number}" {sets}><object type="PU" os_index="{number}" {sets}/></object>
        <object type="PCIDev" pci_busid="0000:0{number}:00.0" pci_type="0380 [1002:740c] [1002:0b0c] 01"/></object>"""


@case(hosts=1)
def amd_gpus_are_numbered_among_those_that_the_job_may_open():
    if not {0, 1} <= os.sched_getaffinity(0):
        skip("it takes CPUs 0 and 1")
    sets = 'cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1"'
    Path("amd.xml").write_text(f"""<topology version="2.0"><object type="Machine" {sets} allowed_cpuset="0x3" allowed_nodeset="0x1">
        <object type="NUMANode" os_index="0" {sets}/>{package_with_an_amd_gpu(0)}{package_with_an_amd_gpu(1)}</object></topology>""")
    on("n1", "mount -t tmpfs tmpfs /sys/bus/pci/devices; cd /sys/bus/pci/devices; mkdir -p 0000:00:00.0/drm/renderD128 0000:01:00.0/drm/renderD129")
    on("n1", "mkdir -p /tmp/dev/dri; cd /tmp/dev; touch null urandom dri/renderD129; "
             "mount --bind /dev/null null; mount --bind /dev/urandom urandom; mount --rbind . /dev")
    agent = agent_setting({"n1": f"HWLOC_XMLFILE={Path.cwd()}/amd.xml HWLOC_THISSYSTEM=1 ROCR_VISIBLE_DEVICES=0"})
    rank = sh("echo $ROCR_VISIBLE_DEVICES $(grep Cpus_allowed_list /proc/self/status)")
    mpirun(f"{hosts(1)} --map-by device=gpu {rank}", agent=agent).expect(0, ["0 Cpus_allowed_list: 1"])


@slurm_case()
def a_job_that_outlives_nodes_keeps_no_kill():
    newer = srun_that('echo "$*" >>calls; set -- "${@/--external-launcher/--overlap}"') + " OMPI_MCA_plm_slurm_args=--external-launcher"
    for options in ("--restarts 1 true -k", "--with-ft ulfm true"):
        assert shell(f"{newer}; salloc -Q -N2 {launcher(None)} {options}").expect(names=["--no-kill"]).err.count("\n") == 1
        last = Path("calls").read_text().splitlines()[-1]
        assert "--no-kill" in last and "--external-launcher" not in last, last
    for request in ("-N2 --no-kill", "-N1"):
        assert shell(f"salloc -Q {request} {launcher(None)} --restarts 1 true").expect().err == ""
    for line, is_told in (("#SBATCH --no-kill", False), ("#SBATCH -J x # --no-kill", True)):
        script = script_file("job", f"{line}\n{tool('rollcall')} dvm start && {tool('rollcall')} dvm stop")
        shell(f"sbatch --wait -N2 -o out {script}").expect()
        assert ("--no-kill" in Path("out").read_text()) == is_told, Path("out").read_text()


@slurm_case(slow=True)
def a_node_failure_is_reported_as_one():
    job = Job("failed", "trap : TERM; {}; echo status $?", request=f"{TWO_NODES} --no-requeue")
    shell("scontrol update nodename=n2 state=down reason=test").expect()
    wait_for(lambda: "mpirun:" in job.output(), "the verdict")
    Path("failed.stop").touch()
    wait_for(lambda: "status" in job.output(), "mpirun to end")
    assert "node failure on n2" in job.output() and "status 125" in job.output() and "cancelled," not in job.output(), job.output()


@slurm_case(slow=True)
def an_order_that_comes_late_brings_no_second_term():
    Path("bin").mkdir()
    script_file("bin/squeue", f'sleep 5; touch answered; exec {shutil.which("squeue")} "$@"')
    job = Job("late", f"PATH={os.getcwd()}/bin:$PATH exec {{}}").cancel("--full --signal=TERM")
    wait_for(Path("answered").exists, "the answer of squeue")
    time.sleep(2 * REPEAT_SECONDS)
    job.finish(signal.SIGTERM)
