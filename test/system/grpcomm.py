"""rcd and brks are off by default and right when asked for; a new component needs no checkout."""
import csv
import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

from harness import (PATIENCE, SOURCE, agent_with, case, expect_clean, firewall, hosts, mpirun, on, probe, runtime_on, sh, shell, start, tool, until)

WHOLE_CHECK = 10 * PATIENCE  # it computes for most of a minute, and for several on a busy machine


def loaded_on_n1(options):
    rank = sh(f"{probe('wireup')} 100 1 >/dev/null && echo up; exec sleep 600")
    job = start(f"{hosts(3)} {options} {rank}").await_lines(3)  # so wireup has gone, and is not taken for a daemon
    maps = "".join(Path(f"/proc/{pid}/maps").read_text() for pid in runtime_on("n1"))
    job.process.terminate()
    job.finish().expect(143)
    return maps


def at_every_size(component):
    assert f"mca_grpcomm_{component}.so" in loaded_on_n1(f"--mca grpcomm {component}")
    for count in (1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 16, 17):
        mpirun(f"{hosts(count)} --mca grpcomm {component} {probe('fences')} {count} 20").expect(0, ["fences ok"])


@case()
def direct_is_the_default():
    components = json.loads(shell(f"{tool('rollcall')} info --json").expect().out)["components"]
    enabled = {entry["name"]: entry["enabled"] for entry in components if entry["framework"] == "grpcomm"}
    assert enabled == {"direct": True, "rcd": False, "brks": False}, enabled


@case(hosts=2)
def disabled_is_never_a_fallback():
    mpirun(f"{hosts(2)} --mca grpcomm ^direct {probe('wireup')} 10 1").expect(2, names=["rcd", "brks"])


@case(hosts=17, slow=True)
def rcd():
    at_every_size("rcd")


@case(hosts=17, slow=True)
def brks():
    at_every_size("brks")


@case(hosts=10)
def back_to_back_with_a_late_daemon():
    agent = agent_with("[[ $host == n7 ]] && sleep 1")
    for component in ("direct", "rcd", "brks"):
        for plane in ("ucx", "oob"):
            job = f"{hosts(10)} --mca grpcomm {component} --mca dataplane {plane} {probe('wireup')} 512 300"
            assert "wireup ok ranks=10" in mpirun(job, agent=agent).expect().out


@case(hosts=100, slow=True)
def four_hundred_ranks():
    for component in ("rcd", "brks"):
        job = f"{hosts(100, 4)} --bind-to none --mca grpcomm {component} {probe('wireup')} 256 3"
        assert "wireup ok ranks=400" in mpirun(job).expect().out


@case(slow=True)
def simulated_at_scale():
    for component in ("direct", "rcd", "brks"):
        command = f"ulimit -v 8000000; {tool('rollcall')} sim --component {component} --daemons 100000 --bytes 16 --json"
        report = json.loads(shell(command, timeout=4 * PATIENCE).expect().out)
        assert report["verified"] is True and report["messages"] >= 2 * (100000 - 1), report


@case(hosts=5, slow=True)
def new_component_outside_the_tree():
    env = {"PKG_CONFIG_PATH": f"{os.environ['TEST_PREFIX']}/lib/pkgconfig"}
    shell(f"{tool('rollcall')} new grpcomm mine && make -C mine", env).expect()
    options = f"--mca mca_base_component_path {Path('mine').resolve()} --mca grpcomm mine"
    assert "mca_grpcomm_mine.so" in loaded_on_n1(options)
    mpirun(f"{hosts(5)} {options} {probe('mpiprobe.ompi4')}").expect(0, ["size=5 sum=10 hosts=5"])


@case()
def new_component_finds_a_moved_installation():
    shell(f"cp -a {os.environ['TEST_PREFIX']} \"new place's\"; PATH=\"$PWD/new place's/bin:$PATH\"; "
          "rollcall new grpcomm mine && make -C mine && test -s mine/mca_grpcomm_mine.so").expect()


def compile_component(source, output, options=""):
    shell(f"cc -shared -fPIC -g {options} -I{os.environ['TEST_PREFIX']}/include {SOURCE}/test/components/{source} -o {output}").expect()
    return f"./{output}"


@case(slow=True)
def direct_conforms():
    assert "some up to 70001" in shell(f"{tool('rollcall')} check direct", timeout=WHOLE_CHECK).expect(names=["large sizes"]).out


@case(slow=True)
def the_others_conform():
    for component in ("rcd", "brks"):
        assert "passed" in shell(f"{tool('rollcall')} check {component}", timeout=WHOLE_CHECK).expect().out


def expect_caught(*faults):
    for fault, *words in faults:
        report = shell(f"{tool('rollcall')} check {compile_component('wrong.c', 'wrong.so', f'-O1 -fno-inline -DFAULT={fault}')}").expect(1).out
        assert all(word in report for word in words), (fault, report)
        if fault != "SPINS":
            replay = shell(f"{os.environ['TEST_PREFIX']}/bin/{report.splitlines()[-1].strip()}").expect(1).out
            assert replay.splitlines()[1] == report.splitlines()[1], (report, replay)


@case(slow=True)
def wrong_exchanges_are_caught():
    expect_caught(("DROPS_A_BLOCK", "size 6,", "finished without the block of member"), ("SENDS_TWICE", "size 7,", "twice"),
                  ("BLOCK_TWICE", "size 3,", "twice"), ("POWERS_OF_TWO", "size 3,", "member 0 waits for member 2"),
                  ("NEVER_FINISHES", "size 4,", "expects nothing"), ("STILL_EXPECTS", "size 9,", "still expected"),
                  ("CRASHES", "size 5,", "plain trial", "SIGSEGV", "advance"), ("SPINS", "size 5,", "endless loop"),
                  ("RECURSES", "size 9,", "recurse"))


@case(slow=True)
def impure_components_are_caught():
    expect_caught(("KEEPS_A_GLOBAL", "calls"), ("KEEPS_A_GLOBAL -DSTORAGE=_Thread_local", "thread"),
                  ("SLEEPS", "usleep"), ("READS_A_CLOCK", "time"),
                  ("OVERRUNS_STATE", "size 9,"), ("UNDERRUNS_STATE", "size 9,"), ("USES_AFTER_FREE", "size 9,", "freed"),
                  ("FREES_TWICE", "size 9,", "free"), ("FREES_STATE", "size 9,", "free"), ("LEAKS", "size 9,", "leaked"),
                  ("FREES_ONLY_AT_THE_END", "size 9,", "lost-member", "leaked"))
    right = compile_component("wrong.c", "right.so", "-O1 -DFAULT=ALLOCATES_RIGHTLY")
    assert "passed" in shell(f"{tool('rollcall')} check {right} --size 9").expect().out


@case(slow=True)
def rare_faults_are_caught():
    expect_caught(("FAILS_AT_ONE_VALUE", "knob = 11"), ("FAILS_AT_192", "size 192,"), ("FAILS_ABOVE_65536", "size 70001,"))


@case()
def a_component_of_version_1_is_refused():
    shell(f"cp -r {os.environ['TEST_PREFIX']}/include old; sed -i 's/ABI_VERSION 2/ABI_VERSION 1/' old/rollcall/mca.h").expect()
    old = compile_component("wrong.c", "old.so", "-Iold")
    for result in (mpirun(f"--mca grpcomm {old} true"), shell(f"{tool('rollcall')} check {old}")):
        assert result.expect(2, names=["old.so", "version 1"]).err.endswith("rebuild it\n"), result.err


@case(hosts=3)
def a_file_need_not_be_on_the_other_hosts():
    compile_component("wrong.c", "right.so")
    shell("mv right.so /dev/shm").expect()
    job = mpirun(f"-v {hosts(3)} --mca grpcomm /dev/shm/right.so {probe('fences')} 3 5").expect(0, ["fences ok"])
    assert "no effect" not in job.err, job.err
    Path("junk.so").write_text("junk")
    mpirun(f"{hosts(3)} --mca grpcomm ./junk.so true").expect(2, names=["junk.so"])


def observed(options, env=None):
    """What a component that declines was told, on the first host that asked it."""
    observer = compile_component("observer.c", "observer.so")
    Path("seen").write_text("")
    job = mpirun(f"--mca grpcomm {observer} --mca grpcomm_observer_file {Path('seen').resolve()} {options} {probe('wireup')} 30000 1", env)
    assert "wireup ok" in job.expect().out and not job.err, job.err
    return set(Path("seen").read_text().splitlines())


@case(hosts=4)
def a_component_gets_typed_values_and_nearness_and_may_decline():
    assert observed(hosts(4)) == {"2 s, default,"}
    assert observed(f"{hosts(4)} --mca grpcomm_observer_pause 1.5") == {"1.5 s, set,"}
    assert observed(hosts(4), {"ROLLCALL_MCA_grpcomm_observer_pause": "0.25"}) == {"0.25 s, set,"}
    Path("hosts").write_text("n1 slots=1 switch=a\nn2 slots=1 switch=b\nn3 slots=1 switch=a\nn4 slots=1 Switch=b\n")
    (line,) = observed("--hostfile hosts")
    members, switches = zip(*(word.split("@") for word in line.split()[3:]))
    assert members == ("0", "2", "1", "3") and switches[0] == switches[1] != switches[2] == switches[3], line


@case(hosts=7)
def large_fences_arrive_whole_in_every_way():
    for options in ("", "--mca grpcomm_direct_radix 2", "--mca grpcomm_direct_pieces_from 1", "--mca grpcomm_direct_pieces_from 10000000"):
        assert "wireup ok ranks=14" in mpirun(f"{hosts(7, 2)} --bind-to none {options} {probe('wireup')} 40001 3").expect().out


@case(hosts=2)
def what_ranks_publish_is_compressed():
    def bytes_sent(ranks):
        job = mpirun(f"--timing {hosts(2, ranks)} --bind-to none --mca mpi_yield_when_idle 1 {probe('mpiprobe.ompi4')}").expect()
        return int(re.search(r"messages and (\d+) bytes", job.err)[1])
    assert bytes_sent(24) - bytes_sent(1) < 3 * 23 * 25  # a rank publishes about 44 bytes, which cross a link three times


@case()
def the_simulator_takes_lists_and_writes_files():
    table = shell(f"{tool('rollcall')} sim --component direct,brks --daemons 4,64 --bytes 1k,64k --csv out.csv --plot out.svg").expect().out
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert len(rows) == len(table.splitlines()) - 1 == 8 and "bound" in table
    assert all(1 <= float(row["ratio"]) < 1.1 for row in rows if row["component"] == "brks"), rows
    assert len(ElementTree.parse("out.svg").findall(".//{*}polyline")) >= 4


@case(hosts=2)
def a_component_missing_on_one_host_is_named():
    compile_component("wrong.c", "mca_grpcomm_wrong.so")
    for host in ("head", "n1"):
        on(host, f"cp {os.getcwd()}/mca_grpcomm_wrong.so /dev/shm; echo junk >/dev/shm/mca_grpcomm_junk.so")
    job = f"{hosts(2)} --mca mca_base_component_path /dev/shm --mca grpcomm wrong {probe('wireup')} 1 1"
    mpirun(job).expect(125, names=["n2", "wrong", "not a Rollcall component"])


@case(hosts=13)
def the_simulator_counts_what_really_travels():
    for component in ("direct", "rcd", "brks"):
        real = mpirun(f"--timing {hosts(13)} --mca grpcomm {component} {probe('wireup')} 0 0").expect().err
        command = f"{tool('rollcall')} sim --component {component} --daemons 13 --operation barrier --json --trace trace"
        model = json.loads(shell(command).expect().out)
        assert f"took {model['messages']} messages and {model['bytes']} bytes" in real, (model, real)
        assert sum(event["ph"] == "X" for event in json.loads(Path("trace").read_text())) == 2 * model["messages"]


@case(slow=True)
def the_guide_works():
    guide = (SOURCE / "docs/writing-a-component.md").read_text()
    commands = "".join(re.findall(r"```sh\n(.*?)```", guide, re.S))
    env = {"PATH": f"{os.environ['TEST_PREFIX']}/bin:{os.environ['PATH']}", "ROLLCALL_SOURCE": str(SOURCE)}
    said = shell(f"unset CLUSTER_RSH; set -e\n{commands}", env, WHOLE_CHECK).expect().out
    assert "passed" in said and "4 ranks on 4 hosts" in said, said


@case(hosts=4, slow=True)
def a_full_ucx_link_that_goes_quiet_holds_nothing_up():
    on("n2", "echo 4096 16384 16384 >/proc/sys/net/ipv4/tcp_wmem")
    rank = sh(f"{probe('wireup')} 100 20 >/dev/null; echo up; {until('go')}; exec {probe('wireup')} 30000 2")
    job = start(f"-v {hosts(4)} --mca dataplane_link_timeout 0.5 {rank}").await_lines(4)
    firewall("n2", "iifname eth0 ip saddr 10.77.0.1-10.77.0.4 drop")  # its control link stays
    Path("go").touch()
    assert "wireup ok" in job.finish().expect(names=["relaying"]).out
    expect_clean()
