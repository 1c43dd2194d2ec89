"""rcd and brks are off by default and right when asked for; a new component needs no checkout."""
import json
import os
import re
from pathlib import Path

from harness import (SOURCE, agent_with, case, expect_clean, firewall, hosts, mpirun, on, probe, runtime_on, sh, shell, start, tool, until)


def loaded_on_n1(options):
    rank = sh(f"{probe('wireup')} 100 1; exec sleep 600")
    job = start(f"{hosts(3)} {options} {rank}").await_lines(1)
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
        command = f"ulimit -v 8000000; {tool('rollcall')} sim --component {component} --daemons 100000 --json"
        report = json.loads(shell(command).expect().out)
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


@case(slow=True)
def all_three_conform():
    for component in ("direct", "rcd", "brks", "direct --mca grpcomm_direct_radix 2"):
        assert "passed" in shell(f"{tool('rollcall')} check {component}").expect().out


@case(slow=True)
def wrong_components_are_caught():
    for fault, size, words in (("DROPS_A_BLOCK", 6, "finished without the block of member"), ("SENDS_TWICE", 7, "twice"),
                               ("BLOCK_TWICE", 3, "twice"), ("POWERS_OF_TWO", 3, "member 0 waits for member 2"),
                               ("NEVER_FINISHES", 4, "expects nothing"), ("CRASHES", 5, "SIGSEGV"), ("SPINS", 5, "endless loop")):
        shell(f"cc -shared -fPIC -I{os.environ['TEST_PREFIX']}/include -DFAULT={fault} {SOURCE}/test/components/wrong.c -o wrong.so").expect()
        report = shell(f"{tool('rollcall')} check ./wrong.so").expect(1).out
        assert f"at size {size}," in report and words in report, report
        if fault != "SPINS":
            assert words in shell(f"{os.environ['TEST_PREFIX']}/bin/{report.splitlines()[-1].strip()}").expect(1).out


@case(hosts=2)
def a_component_missing_on_one_host_is_named():
    shell(f"cc -shared -fPIC -I{os.environ['TEST_PREFIX']}/include {SOURCE}/test/components/wrong.c -o mca_grpcomm_wrong.so").expect()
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
    said = shell(f"unset CLUSTER_RSH; set -e\n{commands}", env).expect().out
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
