/* The options of Open MPI 4, Open MPI 5 and Hydra that Rollcall does not act on, each with why. */
#include "orte/tools/cli/options.h"

static bool accept_needless(const use_t *use)
{
    return true;
}

static bool decline(const use_t *use)
{
    return refuse(use->problem, "%s cannot be honoured; %s", use->spelling, use->option->help);
}

bool option_is_refused(const option_t *option)
{
    return option->apply == decline;
}

/* clang-format off */
const option_t unsupported_options[] = {
    HEADING("Accepted, but not needed"),
    {"--allow-run-as-root", "", accept_needless,
     .daemons = true, .help = "root may always run jobs"},
    {"-q --quiet", "", accept_needless,
     .daemons = true, .help = "only failures and warnings are ever printed"},
    {"--report-state-on-timeout", "", accept_needless,
     .daemons = true, .help = "--timeout always reports it"},
    {"--noprefix --no-app-prefix --leave-session-attached --do-not-resolve", "", accept_needless,
     .daemons = true, .help = "that is how Rollcall behaves anyway"},
    {"--disable-recovery --hetero-nodes --uniform-nodes --no-aggregate-help", "", accept_needless,
     .daemons = true, .help = "likewise"},
    {"--use-regexp --novm --fwd-mpirun-port --enable-instant-on-support", "", accept_needless,
     .daemons = true, .help = "these tune the insides of Open MPI's launcher"},
    {"--personality", "NAME", accept_needless,
     .daemons = true, .help = "every launcher's options are always taken"},
    {"--forward-signals", "LIST", accept_needless,
     .help = "every signal that a program can use is passed on"},
    {"-disable-x -enable-auto-cleanup", "", accept_needless, .hydra = true,
     .daemons = true, .help = "that is how Rollcall behaves anyway"},
    {"-disable-hostname-propagation -enable-hostname-propagation", "", accept_needless, .hydra = true,
     .daemons = true, .help = "MPICH finds each host's name by itself"},
    {"-topolib -demux", "NAME", accept_needless, .hydra = true,
     .daemons = true, .help = "these choose among the insides of Hydra"},

    HEADING("Refused"),
    {"--ompi-server --hnp --report-uri -nameserver", "", decline,
     .help = "jobs meet under `rollcall dvm start`"},
    {"--no-ready-msg --singleton --keepalive", "", decline,
     .help = "an Open MPI program that spawns needs mpirun -n 1, or OMPI_PRTERUN unset"},
    {"-print-all-exitcodes --report-child-jobs-separately", "", decline,
     .help = "each failure is reported with its rank and host; --record has every status"},
    {"-disable-auto-cleanup", "", decline,
     .help = "MPICH cannot recover from the death of a rank; see --restarts, or cafrun's --reenable-auto-cleanup"},
    {"--continuous --max-restarts", "", decline,
     .help = "a rank cannot be started again alone; --restarts does so for the job"},
    {"--debug --debugger -tv --stop-on-exec --stop-in-init --stop-in-app", "", decline,
     .help = "start mpirun under the debugger, or use `rollcall attach`"},
    {"--xterm -enable-x", "", decline,
     .help = "X11 is not forwarded; use `rollcall attach`, or -x DISPLAY"},
    {"--xml --xml-file --parseable --parsable --report-events", "", decline,
     .help = "--record and --dry-run=json write JSON"},
    {"--output-proctable", "", decline,
     .help = "`rollcall ps` lists the ranks and their pids"},
    {"-profile", "", decline,
     .help = "--timing says where the time went"},
    {"--display-topo", "", decline,
     .help = "run `mpirun -N 1 lstopo-no-graphics`"},
    {"-rankmap -order-nodes --max-vm-size", "", decline,
     .help = "name the hosts in the order wanted, as in --map-by seq -H a,b,a"},
    {"--cartofile -cf --sstore-load --crdebug", "", decline,
     .help = "Open MPI itself no longer acts on it"},
    {"--tmpdir", "", decline,
     .help = "each host's daemon uses the TMPDIR of its login"},
    {"--set-cwd-to-session-dir", "", decline,
     .help = "use -wdir; with --preload-files, ranks start in a folder of their own"},
    {"--index-argv-by-rank", "", decline,
     .help = "a rank has its number in OMPI_COMM_WORLD_RANK"},
    {"--prepend-env --append-env --unset-env --app-prefix", "", decline,
     .help = "use -x NAME=VALUE, --path or --prefix, or run the program through env"},
    {"--spawn-timeout", "", decline,
     .help = "use --timeout, or the parameter plm_launch_timeout"},
    {"-soft -arch -file", "", decline,
     .help = "give the count with -n, and the hosts with -H"},
    {"--memory-alloc-kinds --gpu-support", "", decline,
     .help = "ask for them in the info of MPI_Session_init, or by the library's own parameters"},
    {"-gpu-subdevs-per-proc", "", decline,
     .help = "--gpus-per-rank gives whole GPUs"},
    {"-hybrid-hosts", "", decline,
     .help = "plm_daemon_path says where rollcalld is, and -wdir where ranks start"},
    {0},
};
/* clang-format on */
