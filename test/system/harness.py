"""What the cases use. Each runs on "head" of a throwaway cluster of its own, in an empty folder."""
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
DATA = SOURCE / "test/data"
SKIPPED = 77
PATIENCE = int(os.environ.get("TEST_PATIENCE", 90))  # seconds; only a hang takes this long, so no case depends on speed
CASES = {}
# For MPICH and its relatives on several hosts. Over UCX's TCP they sometimes hang in MPI_Finalize, under Hydra too: one rank
# waits for an answer from another, which already blocks in PMI's barrier. Over UCX they also print warnings after a spawn.
OFI = {"MPIR_CVAR_CH4_NETMOD": "ofi", "FI_PROVIDER": "tcp"}
OVER_OFI = " ".join(f"-x {name}={value}" for name, value in OFI.items())


def case(hosts=0, under=None, slow=False, slurm_conf=""):
    """Registers a case. under: a wrapper from contrib/cluster. slow: --quick leaves it out. slurm_conf: more lines for with-slurm."""
    def register(function):
        CASES[f"{function.__module__}.{function.__name__}"] = (function, hosts, under, slurm_conf, slow)
        return function
    return register


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def lines(self):
        return sorted(self.out.splitlines())

    def expect(self, status=0, lines=None, names=()):
        """names: words that stderr must hold."""
        shown = f"status {self.status}, stdout {self.out[:300]!r}, stderr {self.err[:400]!r}"
        assert self.status == status, f"wanted status {status}: {shown}"
        assert lines is None or self.lines == sorted(lines), f"wanted {sorted(lines)[:12]}: {shown}"
        for name in names:
            assert re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self.err), f"stderr lacks {name!r}: {shown}"
        return self


def tool(name):
    return f"{os.environ['TEST_PREFIX']}/bin/{name}"


def launcher(agent="rsh"):
    """mpirun's command line, as shell text. agent=None leaves the choice to mpirun."""
    if agent is None:
        return tool("mpirun")
    return f"{tool('mpirun')} --mca plm_rsh_agent {os.environ['CLUSTER_RSH'] if agent == 'rsh' else agent}"


def skip(reason):
    print(reason)
    sys.exit(SKIPPED)


def probe(name):
    path = Path(os.environ["TEST_PROGRAMS"], name)
    if not path.exists():
        skip(f"there is no {name}; OMPI5, MPICH5, INTEL_MPI and MVAPICH name where those libraries are")
    return str(path)


class Running:
    def __init__(self, script, env=None):
        self.out, self.err = tempfile.TemporaryFile(dir="."), tempfile.TemporaryFile(dir=".")
        self.process = subprocess.Popen(["bash", "-c", script], env={**os.environ, **(env or {})},
                                        stdin=subprocess.DEVNULL, stdout=self.out, stderr=self.err)

    def text(self, stream):
        return os.pread(stream.fileno(), 1 << 30, 0).decode(errors="replace")

    def await_lines(self, count):
        """Waits for COUNT lines of output."""
        wait_for(lambda: self.text(self.out).count("\n") >= count, f"{count} lines of output")
        return self

    def await_error(self, words):
        wait_for(lambda: words in self.text(self.err), repr(words))
        return self

    def finish(self, timeout=PATIENCE):
        try:
            status = self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout} s; stderr {self.text(self.err)[:300]!r}") from None
        return Result(status, self.text(self.out), self.text(self.err))


def shell(script, env=None, timeout=PATIENCE):
    return Running(script, env).finish(timeout)


def start(arguments, env=None, agent="rsh"):
    return Running(f"exec {launcher(agent)} {arguments}", env)


def mpirun(arguments, env=None, agent="rsh", timeout=PATIENCE):
    return start(arguments, env, agent).finish(timeout)


def sh(script):
    """A rank that is a shell script."""
    return f"sh -c {shlex.quote(script)}"


def on(host, script):
    return shell(f"$CLUSTER_RSH {host} {shlex.quote(script)}").expect().out


def hosts(count, slots=1):
    return "-H " + ",".join(f"n{i}:{slots}" for i in range(1, count + 1))


def script_file(name, body):
    path = Path(name).resolve()
    path.write_text(f"#!/bin/bash\n{body}\n")
    path.chmod(0o755)
    return str(path)


def agent_with(body):
    """An ssh stand-in that first runs BODY, with $host set."""
    return script_file("agent", f"""
for word; do [[ ${{word#*@}} =~ ^n[0-9]+$ ]] && host=${{word#*@}} && break; done
{body}
exec {os.environ['CLUSTER_RSH']} "$@" """)


def wait_for(condition, what, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.05)


def job_processes(host=None):
    """{pid: name} of the live processes started since the case began, on HOST or anywhere."""
    network = host and os.readlink(f"/proc/{Path('/run/cluster', host).read_text().strip()}/ns/net")
    found = {}
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            name, state = re.match(r"\d+ \((.*)\) (\w)", (entry / "stat").read_text()).groups()
            if int(entry.name) > os.getpid() and state != "Z" and (not host or os.readlink(entry / "ns/net") == network):
                found[int(entry.name)] = name
        except OSError:
            continue  # it has just ended
    return found


def runtime_on(host):
    """The pids on HOST that belong to the launcher, given ranks that are sh or sleep."""
    return [pid for pid, name in job_processes(host).items() if name not in ("sh", "sleep")]


def peak_kb(pids):
    return sum(int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) for pid in pids)


def expect_clean(files=True):
    """No process of the job is left on any host, and nothing in its /tmp or /dev/shm."""
    try:
        wait_for(lambda: not job_processes(), "")
    except AssertionError:
        raise AssertionError(f"left running: {sorted(job_processes().values())}") from None
    for host in ["head", *filter(None, os.environ["CLUSTER_HOSTS"].split(","))] if files else []:
        left = on(host, "find /tmp /dev/shm -xdev -mindepth 1 -maxdepth 1 ! -exec mountpoint -q {} ';' -print")
        assert not left, f"left on {host}: {left.split()}"


def firewall(host, rule):
    on(host, f"nft 'add table ip t; add chain ip t c {{ type filter hook input priority 0; }}; add rule ip t c {rule}'")


def until(name):
    """Shell text that waits for the test to make a file."""
    return f"until [ -e {name} ]; do sleep 0.05; done"


def ps(host="head"):
    return json.loads(on(host, f"{tool('rollcall')} ps --json"))["jobs"]
