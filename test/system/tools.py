"""What comes beside mpirun: help, `rollcall info` and `ps`, completion, the module file and the throwaway cluster."""
import json
import os
import re
import shlex
from pathlib import Path

from harness import SOURCE, Running, agent_with, case, hosts, launcher, on, probe, ps, sh, shell, start, tool, wait_for

PREFIX = Path(os.environ.get("TEST_PREFIX", ""))


def output(command, env=None):
    return shell(f"PATH={PREFIX}/bin:$PATH; {command}", env).expect().out


@case()
def every_program_has_help():
    common, everything = output("mpirun --help"), output("mpiexec --help=all")
    assert "--hostfile FILE" in common and "-rf FILE" not in common and "--rankfile, -rf FILE" in everything, common
    for command in ("rollcalld", "rollcall", *(f"rollcall {name}" for name in ("info", "ps", "dvm", "new", "check", "sim"))):
        assert output(f"{command} --help").startswith(f"usage: {command} "), command
    assert len({output(f"{name} --version").split()[2] for name in ("mpirun", "rollcall", "rollcalld")}) == 1
    shell(f"{tool('rollcall')} --help >/dev/full").expect(125, names=["stdout"])


@case()
def options_and_operands_come_in_any_order():
    for words in ("--json rsh_args --mca plm_rsh_args -h", "-mca plm_rsh_args -h rsh_args --json"):
        assert [param["value"] for param in json.loads(output(f"rollcall info {words}"))["params"]] == ["-h"], words
    assert json.loads(output("rollcall sim --daemons=3 --json --component rcd"))["component"] == "rcd"
    assert output("rollcall dvm start -H localhost -h").startswith("usage: rollcall dvm ")


@case()
def info_says_where_a_value_came_from():
    said = output("rollcall info radix --mca routed_radix 5")
    assert "routed_radix = 5 (int, command line; the default is 64)" in said and "Components" not in said, said
    assert "grpcomm rcd (priority 20, disabled" in output("rollcall info rcd")
    assert output("rollcall info zzz") == 'no component or parameter has "zzz" in its name\n'


@case()
def the_simulator_prints_a_table_and_explains_a_crash():
    rows = [line.split() for line in output("rollcall sim --daemons 4 --component direct,rcd --skew 10us").splitlines()[1:]]
    assert [(row[0], row[1], row[-1]) for row in rows] == [("direct", "6", "yes"), ("rcd", "8", "yes")], rows
    shell(f"{tool('rollcall')} sim --daemons 4 --trace /dev/full").expect(125, names=["/dev/full"])
    for fault, status, words in (("CRASHES", 139, "rollcall check"), ("POWERS_OF_TWO", 1, "waits for")):
        shell(f"cc -shared -fPIC -I{PREFIX}/include -DFAULT={fault} {SOURCE}/test/components/wrong.c -o wrong.so").expect()
        shell(f"ulimit -c 0; {tool('rollcall')} sim --daemons 5 --component ./wrong.so; exit $?").expect(status, names=[words])


@case(hosts=2)
def ps_sums_up_a_large_job():
    assert output("rollcall ps") == "no jobs\n"
    rank = sh(f"[ $PMIX_RANK = 39 ] && exec sleep 600; exec {probe('wireup')} 0 0")
    job = start(f"{hosts(2, 20)} {rank}")
    wait_for(lambda: re.search(r"ranks 0-38 on n\[1-2\]: joined\n", output("rollcall ps")), "the ranks to join")
    assert "rank 39 on n2: not joined\n" in on("n2", f"{tool('rollcall')} ps")
    assert [rank["state"] for rank in ps("n1")[0]["ranks"]] == ["joined"] * 39 + ["not joined"]
    job.process.terminate()
    job.finish().expect(143)


@case(hosts=2)
def ps_shows_a_launch_that_is_waiting():
    job = start(f"{hosts(2)} --mca errmgr_warn_after 0.2 hostname", agent=agent_with("[[ $host == n2 ]] && exec sleep 600"))
    job.await_error("still waiting for a daemon to start on")
    wait_for(lambda: "hostname, waiting for a daemon to start on n2\n" in output("rollcall ps"), "n1 to be up")
    assert ps()[0]["state"] == "starting"
    job.process.terminate()
    job.finish().expect(143)


@case(hosts=2)
def ps_shows_standing_daemons_by_name():
    output("for host in n1 n2; do rollcall dvm start --name=on-$host -H $host --mca plm_rsh_agent $CLUSTER_RSH; done")
    first = Running(f"exec {launcher('false')} --dvm=on-n2 {sh('hostname; exec sleep 600')}").await_lines(1)
    second = Running(f"exec {launcher('false')} --dvm=on-n2 --mca errmgr_warn_after 0.2 --mca grpcomm rcd hostname")
    second.await_error("waiting for other jobs")
    said = output("rollcall ps")
    assert 'standing daemons "on-n1" on n1\n' in said and "hostname, waiting for free slots\n" in said, said
    assert sorted(dvm["hosts"] for dvm in json.loads(output("rollcall ps --json"))["dvms"]) == [["n1"], ["n2"]]
    output("rollcall dvm stop --name on-n1")
    shell(f"{tool('mpirun')} --dvm on-n2 true").expect(2, names=["only on-n2", "--dvm=NAME"])
    first.process.terminate()
    first.finish().expect(143, ["n2"])
    second.finish().expect(0, ["n2"], names=["grpcomm has no effect with --dvm"])
    output("rollcall dvm stop --name on-n2")


@case()
def dvm_start_warns_of_a_jobs_parameters():
    settings = "--mca btl self --mca rmaps_base_oversubscribe 1 --mca routed_radix 2 --mca odls_base_sigkill_timeout 1"
    said = shell(f"{tool('rollcall')} dvm start --allow-run-as-root {settings}").expect().err
    output("rollcall dvm stop")
    assert re.findall(r"(\w+) has no effect", said) == ["btl", "rmaps_base_oversubscribe", "odls_base_sigkill_timeout"], said


@case()
def a_submitted_job_is_warned_of_what_the_daemons_have_settled():
    output("CUDA_VISIBLE_DEVICES=4 rollcall dvm start --allow-run-as-root")
    settings = "--retry-launch -iface lo --mca pmi_jobs_per_server 2 --mca odls_shortcuts 0 -x CUDA_VISIBLE_DEVICES=2"
    said = shell(f"{launcher()} --dvm {settings} --map-by gpu printenv CUDA_VISIBLE_DEVICES").expect(0, ["4"]).err
    output("rollcall dvm stop")
    assert sorted(re.findall(r"(\S+) has no effect", said)) == [
        "CUDA_VISIBLE_DEVICES=2", "oob_tcp_if_include", "plm_launch_retry", "pmi_jobs_per_server"], said


COMPLETION = PREFIX / "share/bash-completion/completions"


def completions(line):
    words = line.split(" ")
    script = (f"source {COMPLETION}/{words[0]}; COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}; "
              f"_rollcall_complete {shlex.join([words[0], words[-1], words[-2]])}; echo ${{COMPREPLY[*]}}")
    return set(output(script).split())


@case()
def bash_completes():
    for line, wanted in (("mpirun --host", "--host --hostfile"), ("mpirun --xt", ""), ("mpiexec --mca routed_", "routed_radix"),
                         ("mpirun --mca grpcomm ", "direct rcd brks"), ("mpirun --bind-to c", "core"), ("mpirun -n 2 rollcalld", "rollcalld"),
                         ("mpirun --oversubscribe rollcalld", "rollcalld"), ("mpirun --hostfile rollcalld", ""), ("mpirun --pmixmca gr", ""),
                         ("rollcall d", "dvm doctor"), ("rollcall dvm ", "start status stop"), ("rollcall dvm start --host", "--hostfile"),
                         ("rollcall dvm stop --", "--name"), ("rollcall check b", "brks"), ("rollcall sim --sk", "--skew"),
                         ("rollcalld --s", "--secret-file"), ("oshrun --hostf", "--hostfile")):
        assert completions(line) == set(wanted.split()), (line, completions(line))


@case()
def bash_completes_file_names_as_text():
    """Keys are typed at a real bash, and Ctrl-A then turns each line into a call that notes its last word."""
    os.mkdir("zz-folder")
    for name in ("zz-folder/app", "zz my prog", "zz's", "zz$(touch RAN)", "zzhosts"):
        Path(name).touch()
    typed = {"mpirun -n 2 ./zz-\t\t": "./zz-folder/app", "mpirun zz-\t\t": "zz-folder/app", "mpirun ./zz\\ \t": "./zz my prog",
             "mpirun zz\\ \t": "zz my prog", "mpirun ./zz\t\\'\t": "./zz's", "mpirun zz\th\t": "zzhosts",
             "rollcall dvm start --hostfile zzh\t": "zzhosts", "rollcalld --secret-file zzh\t": "zzhosts"}
    Path("rc").write_text(f"PATH={PREFIX}/bin:$PATH; unset HISTFILE; source {COMPLETION}/mpirun\n"
                          'note() { echo "${!#}" >>noted; }\n')
    Path("keys").write_text("".join(f"{keys}\x01note \n" for keys in typed))
    shell("INPUTRC=/dev/null TERM=xterm bash --rcfile rc -i <keys").expect()
    assert Path("noted").read_text().splitlines() == list(typed.values()) and not Path("RAN").exists(), Path("noted").read_text()


@case()
def the_module_file_loads():
    load = f"source /usr/share/modules/init/bash; module use {PREFIX}/share/modulefiles; module load rollcall"
    shell(f"{load}; command -v mpirun; pkg-config --exists rollcall").expect(0, [tool("mpirun")])
    folders = shell(f"export MANPATH=/opt/man; {load}; echo $MANPATH").expect().out.strip().split(":")
    assert folders[0] == f"{PREFIX}/share/man" and "/opt/man" in folders, folders


@case()
def the_throwaway_cluster_sees_programs_in_tmp():
    """Its hosts have a /tmp each, and a hidden mpirun would give way to another one on PATH."""
    program = Path("/tmp/it's mine/bin/greet")
    program.parent.mkdir(parents=True)
    program.write_text("#!/bin/sh\nhostname; ls /tmp\n")
    program.chmod(0o755)
    Path("/tmp/private").touch()
    cluster = f"{shlex.quote(str(SOURCE))}/contrib/cluster/cluster 1"
    env = {"PATH": f"{program.parent}:{os.environ['PATH']}"}
    for command, host in ((f"{cluster} greet", "head"), (f"{cluster} {cluster} greet", "head"),
                          (f"{cluster} {os.environ['CLUSTER_RSH']} n1 {shlex.quote(shlex.quote(str(program)))}", "n1")):
        seen = shell(command, env).expect().lines
        assert host in seen and "it's mine" in seen and "private" not in seen, (command, seen)
    Path("linked").symlink_to(program.parent)
    Path("/tmp/linked").symlink_to(program.parent)
    Path("/tmp/detour").mkdir()
    for folder in ("/tmp/./it's mine/bin", "//tmp//it's mine/bin", "/tmp/../tmp/it's mine/bin",
                   "/tmp/detour/../it's mine/bin", Path("linked").absolute(), "/tmp/linked"):
        seen = shell(f"{cluster} greet", {"PATH": f"/nowhere/bin::{folder}:{os.environ['PATH']}"}).expect().lines
        assert "it's mine" in seen and "private" not in seen, (folder, seen)
