"""What every rank of Open MPI warns of is shown once, and nothing else is left out."""
import re
from pathlib import Path

from harness import case, hosts, mpirun, probe, sh

BAD_NETWORK = "--bind-to none --mca btl_tcp_if_include nosuch9/99,eth0"
DASHES = "-" * 74


def boxed(text, dashes=DASHES):
    """Shell text that prints as Open MPI does, in one write."""
    return f'printf %s "{dashes}\n{text}\n{dashes}\n" >message$$; cat message$$ >&2'


def check_warning(program):
    job = f"{hosts(2, 3)} {BAD_NETWORK} {probe(program)} leave"
    said = mpirun(f"--output-filename out {job}").expect().err
    assert said.count("WARNING") == 1, said
    assert sum(map(int, re.findall(r'(\d+) more ranks? \(.*\) printed the message "An invalid value', said))) == 5, said
    assert [path.read_text().count("WARNING") for path in Path("out").glob("1/*/stderr")] == [1] * 6
    for name in ("iof_help_aggregate", "orte_base_help_aggregate", "opal_base_help_aggregate"):
        assert mpirun(f"--mca {name} 0 {job}").expect().err.count("WARNING") == 6
    merged = mpirun(f"--merge-stderr-to-stdout --output pipe {job}").expect()
    assert (merged.out + merged.err).count("WARNING") == 1, merged


@case(hosts=2)
def a_warning_of_open_mpi_is_shown_once():
    check_warning("mpiprobe.ompi4")


@case(hosts=2)
def a_warning_of_open_mpi_5_is_shown_once():
    check_warning("mpiprobe.ompi5")


@case(hosts=2)
def only_true_repeats_are_left_out():
    def count(script, word="Table"):
        return mpirun(f"{hosts(2, 2)} --bind-to none {sh(script)}").expect().err.count(word)
    assert count(boxed("Table\nLocal host: $(hostname), PID $$"), "Table\n") == 1
    assert count(boxed("Table\nresidual $OMPI_COMM_WORLD_RANK")) == 4
    assert count(boxed("Table\nrank $OMPI_COMM_WORLD_RANK on node $(hostname)."), "Table\n") == 1
    assert count(boxed("Table\nmost stress at node 1$OMPI_COMM_WORLD_RANK")) == 4
    assert count(boxed("Table", "-" * 80)) == 4
    assert count(f"[ $OMPI_COMM_WORLD_RANK != 0 ] || for i in 1 2 3; do {boxed('Table')}; done") == 3
    assert count(f"(echo line; {boxed('Table')}; echo line) >all$$ 2>&1; cat all$$ >&2", "line\n") == 8


@case(hosts=1)
def each_attempt_shows_its_warnings():
    rank = sh(f"[ $OMPI_COMM_WORLD_RANK != $ROLLCALL_RESTART_COUNT ] || {{ {boxed('Trouble')}; exit 3; }}")
    assert mpirun(f"-H n1:2 --restarts 1 {rank}").expect(3).err.count("Trouble\n") == 2
