"""Bad input is refused with status 2, in one line that names the cause and the cure."""
from pathlib import Path

from harness import case, shell, tool

PLACE = "mpirun --dry-run --topology 'package:2 core:2 pu:2' -H a:8"


def expect_refusals(table):
    """Each line is a command, " -> ", and words that its message must hold."""
    shell("umask 077; echo 0123456789abcdef0123 | tee secret >open; echo x >short; chmod 644 open").expect()
    for line in table.strip().splitlines():
        command, words = line.strip().split(" -> ")
        said = shell(f"PATH={tool('')}:$PATH; {command}").expect(2, lines=[]).err
        assert words in said and said.count("\n") == 1, f"{command}: {said}"


@case()
def bad_options():
    expect_refusals("""
        mpirun -> no program to run
        mpirun -n -> -n needs N after it
        mpirun -n x true -> whole number from 0 to 16777216, not "x"
        mpirun --oversubscribe=1 true -> takes no value
        mpirun --zzzzzzzz true -> --help=all lists the options
        mpirun true : -> segment 2
        mpirun --mca a=b c true -> as two words
        mpirun -x =a true -> needs the name of a variable
        mpirun --stdin x true -> a rank, all or none
        mpirun -n 1 --stdin 3 true -> the ranks are 0-0
        mpirun --timeout soon true -> number of seconds, not "soon"
        MPIEXEC_TIMEOUT=x mpirun true -> MPIEXEC_TIMEOUT must be
        mpirun --output xml true -> it takes tag, timestamp
        mpirun --display topo true -> map, bind and allocation
        mpirun --runtime-options x true -> error-nonzero-status=false
        mpirun --dry-run=xml true -> =json or =table
        mpirun --output-filename '' true -> the name of a folder
        mpirun --xterm 1 true -> X11 is not forwarded
        mpirun -usize many true -> whole number
        mpirun --report-pid nosuch/pid true -> cannot write nosuch/pid
        mpirun --topology 'core:1 pu:1' true -> needs --dry-run
        mpirun --dry-run --topology core:2 true -> must end with pu:N
        mpirun --dvm=a/b true -> not "a/b"
        mpirun -n 1 -wdir /nonexistent true -> check -wdir
        mpirun -H 'a;b' true -> no host name can have
        mpirun -H a:x true -> the slots of a
        mpirun -H 'n[3-1]' true -> rising numbers
    """)


@case()
def bad_parameters():
    expect_refusals("""
        mpirun --mca routed_radix 0 true -> from 1 to 1000000, not "0"
        mpirun --mca odls_shortcuts maybe true -> true or false
        ROLLCALL_MCA_errmgr_warn_after=x mpirun true -> ROLLCALL_MCA_errmgr_warn_after: errmgr_warn_after must be
        mpirun --mca routed_radis 2 true -> did you mean routed_radix?
        mpirun --mca grpcomm rcd,^brks true -> put one ^ at its start
        mpirun --mca dataplane_ucx_port_range 9-1 true -> rising port numbers
        mpirun --mca plm_rsh_agent "'" -H a true -> unmatched quote
        mpirun --mca oob_tcp_if_include nosuch0 -H a true -> no such interface
        mkdir .rollcall; echo 'routed_radix 4' >.rollcall/mca-params.conf; HOME=. mpirun true -> mca-params.conf:1: expected NAME = VALUE
    """)


@case()
def bad_placements():
    expect_refusals(f"""
        {PLACE} --map-by sideways true -> it takes slot, node
        {PLACE} --map-by core:PE=x true -> PE must be a whole number
        {PLACE} --map-by core:often true -> does not know "often"
        {PLACE} --map-by ppr:x:core true -> as in ppr:2:package
        {PLACE} --map-by ppr:9:package true -> too few slots for 18 ranks
        {PLACE} -n 7 true : -n 2 true -> 1 is free (a: 1; from -H, less those of other segments)
        {PLACE} -n 2 true : -H b:1 -n 3 true -> 1 is free (b: 1; from -H)
        {PLACE} -n 2 true : -H a:2 -n 3 true -> 2 are free (a: 2; from -H)
        {PLACE} -x CUDA_VISIBLE_DEVICES=1 --map-by gpu true : --map-by gpu true -> differ in -x CUDA_VISIBLE_DEVICES
        {PLACE} --map-by l1cache true -> a has no l1cache
        {PLACE} --map-by pe-list=9 true -> no core 9, only 0-3
        {PLACE} --map-by gpu true -> too few GPUs
        {PLACE} --bind-to sideways true -> it takes none, hwthread
        {PLACE} --bind-to core:often true -> then :overload-allowed
        {PLACE} --bind-to core -n 8 true -> there is room for 4
        {PLACE} --rank-by sideways true -> slot, node, fill or span
        {PLACE} --cpu-set x true -> such as 0,2,4-7
    """)


@case()
def bad_files():
    hostfile, rankfile = "mpirun --hostfile f true", f"{PLACE} --rankfile f true"
    expect_refusals(f"""
        mpirun --hostfile nosuch true -> cannot read the host file nosuch
        echo '# none' >f; {hostfile} -> names no hosts
        echo 'a b' >f; {hostfile} -> f:1: expected a setting
        echo 'a slots=1 cpu=2' >f; {hostfile} -> twice on one line
        echo 'a port=70000' >f; {hostfile} -> from 1 to 65535
        echo 'a gpus=many' >f; {hostfile} -> a list such as 0,2
        echo 'a colour=red' >f; {hostfile} -> unknown setting "colour"
        echo 'rank 0 a' >f; {rankfile} -> f:1: expected "rank N=HOST slot=CORES"
        echo 'rank x=a slot=0' >f; {rankfile} -> not "x"
        echo 'rank 0=a slot=x' >f; {rankfile} -> cores such as 0-3
        echo 'rank 1=a slot=0' >f; {rankfile} -> no line for rank 0
        echo 'rank 0=a slot=0' >f; echo 'rank 0=a slot=1' >>f; {rankfile} -> f:2: rank 0 is placed twice
        echo 'rank 0=a slot=9' >f; {rankfile} -> 9
        echo 'rank 0=+n3 slot=0' >f; {rankfile} -> +n3
        mpirun --app nosuch -> cannot read the app file nosuch
        mpirun --app f true -> the programs go in the file
        echo '-n 1' >f; mpirun --app f -> f:1: no program is named
        echo '-n 1 : -n 1 true' >f; mpirun --dry-run --app f -> f:1: no program is named
        echo 'echo "a' >f; mpirun --app f -> a quote is left open
    """)


@case()
def bad_ways_to_join():
    expect_refusals("""
        mpirun --join 2 true -> --join and --secret-file go together
        mpirun --join 2 --secret-file secret true -> set PORT
        mpirun --join 2 --secret-file secret -H a true -> leave out -H
        PORT=31234 mpirun --join 2 --secret-file short true -> shorter than 16 bytes
        PORT=31234 mpirun --join 2 --secret-file open true -> chmod 600
        PORT=31234 mpirun --join 2 --secret-file nosuch true -> cannot read the secret file
        rollcalld x -> unexpected argument "x"
        rollcalld --join head:1 -> go together
        rollcalld --join head --secret-file secret -> needs HOST:PORT
        rollcalld --timeout x -> number of seconds
    """)
    shell(tool("rollcalld")).expect(125, names=["kubectl exec needs -i"])
    shell(f"{tool('rollcalld')} --join 127.0.0.1:1 --secret-file secret --timeout 0.1").expect(125, names=["Connection refused"])


@case()
def bad_commands():
    Path("taken").touch()
    expect_refusals(f"""
        rollcall inof -> did you mean info?
        rollcall info --jsno -> did you mean --json?
        rollcall info --json=1 -> takes no value
        rollcall info --js -> unknown option --js
        rollcall info -- -> unknown option --
        rollcall sim --daemons -> --daemons needs a value
        rollcall info a b -> unexpected argument "b"
        rollcall info --mca x -> needs NAME VALUE
        rollcall check -> name a component
        rollcall check mine -> as in mine/mca_grpcomm_mine.so
        rollcall check ./secret -> not a Rollcall component
        rollcall check {tool('../lib/rollcall/mca_plm_ssh.so')} -> not a grpcomm one
        rollcall check direct --trial x -> the trials are plain
        rollcall check direct --size x -> --size needs a whole number
        rollcall check direct --seed x -> --seed needs a whole number
        rollcall sim -> --daemons needs
        rollcall sim --daemons 4 --latency 3h -> --latency cannot be "3h"
        rollcall sim --daemons 4 --operation x -> allgather, barrier or xcast
        rollcall sim --daemons 4 --bandwidth 0 -> above 0
        rollcall sim --daemons 4 --bytes 2G -> at most 1G
        rollcall sim --daemons 4 --component direct,rcd --trace t -> one component at a time
        rollcall new plm x -> rollcall new grpcomm NAME
        rollcall new grpcomm X -> small letter
        rollcall new grpcomm rcd -> choose another name
        rollcall new grpcomm taken -> cannot make the folder taken
        rollcall dvm stop -> no standing daemons named "default"
        mpirun --dvm=x true -> rollcall dvm start --name x
        rollcall dvm start --dry-run -> --dry-run is not for dvm start
        rollcall dvm start -H localhost -x A=1 -> -x is not for dvm start
        rollcall dvm start --app secret -> --app is not for dvm start
        rollcall dvm start -n 2 -> -n is not for dvm start
        rollcall dvm start --n 2 -> --n is not for dvm start
        rollcall dvm start -host localhost --host localhost --name=a -np 2 -> -np is not for dvm start
        rollcall bench -H localhost --bytes 1 -c 2 -> -c is not for bench
        rollcall dvm stop x -> unexpected argument "x"
        rollcall dvm start true -> mpirun --dvm
    """)
