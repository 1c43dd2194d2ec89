#include "orte/tools/cli/options.h"

#include "opal/util/text.h"
#include "orte/hooks/hooks.h"
#include "orte/runtime/settings.h"
#include "orte/tools/cli/setters.h"

#define FLAG(field) "", set_flag, offsetof(command_t, field)
#define TEXT(value, field) value, set_text, offsetof(command_t, field)
#define SEGMENT_TEXT(value, field) value, set_segment_text, offsetof(segment_t, field)
#define SEGMENT_COUNT(field) "N", set_segment_count, offsetof(segment_t, field)
#define PARAM(value, name) value, set_param, .text = (name)

/* clang-format off */
static const option_t options[] = {
    HEADING("Ranks and hosts"),
    {"-n -np -c", SEGMENT_COUNT(count), .common = true,
     .help = "run N ranks; without it, one for each slot"},
    {"-N --npernode", SEGMENT_COUNT(per_host), .common = true,
     .help = "run N ranks on each host"},
    {"-H --host", "LIST", add_hosts, .common = true,
     .daemons = true, .help = "hosts and their slots: a:4,b:4 or n[1-8]:2"},
    {"--hostfile --machinefile", "FILE", add_hostfile, .common = true,
     .daemons = true, .help = "hosts from a file, with lines such as: a slots=4"},
    {"--oversubscribe", PARAM("", "rmaps_base_oversubscribe"), .common = true,
     .help = "allow more ranks than slots, and shared GPUs"},
    {"--nooversubscribe --no-oversubscribe", FLAG(submission.spec.never_oversubscribe),
     .help = "undo a parameter file's oversubscription"},
    {"--default-hostfile", PARAM("FILE", "ras_default_hostfile"),
     .daemons = true, .help = "hosts to use if nothing else gives any"},
    {"--app", TEXT("FILE", appfile),
     .help = "read the segments from a file, one to a line"},
    {"--pset", SEGMENT_TEXT("NAME", program.pset),
     .help = "put the segment's ranks in a process set"},

    HEADING("Placement"),
    {"--map-by --mapby", "WHAT", set_map_by, .common = true,
     .help = "slot, node, seq, core, numa, package, gpu, ppr:N:WHAT"},
    {"--bind-to --bindto", SEGMENT_TEXT("WHAT", bind_to), .common = true,
     .help = "none, hwthread, core, l3cache, numa or package"},
    {"--rank-by --rankby", SEGMENT_TEXT("HOW", rank_by),
     .help = "slot, node, fill or span"},
    {"--membind", PARAM("HOW", "hwloc_membind"),
     .help = "memory: local, firsttouch, bind:NODES or interleave:NODES"},
    {"--gpus-per-rank", SEGMENT_COUNT(gpus_per_rank), .common = true,
     .help = "give each rank N GPUs of its own"},
    {"--cpus-per-rank --cpus-per-proc", SEGMENT_COUNT(width),
     .help = "bind each rank to N cores, as :PE=N does"},
    {"--cpu-set --cpu-list", SEGMENT_TEXT("LIST", cpu_set),
     .help = "use only these cores, by logical number"},
    {"--use-hwthread-cpus", PARAM("", "hwloc_base_use_hwthreads_as_cpus"),
     .help = "count hardware threads rather than cores"},
    {"--rankfile -rf", TEXT("FILE", rankfile),
     .help = "place by lines such as: rank 0=a slot=0-1"},
    {"--npersocket", "N", set_per_package,
     .help = "the same as --map-by ppr:N:package"},
    {"--ppr", "N:WHAT", set_pattern,
     .help = "the same as --map-by ppr:N:WHAT"},
    {"--pernode", "", set_per_node,
     .help = "the same as -N 1"},
    {"--bynode", SEGMENT_TEXT("", map_by), "node",
     .help = "the same as --map-by node"},
    {"--byslot", SEGMENT_TEXT("", map_by), "slot",
     .help = "the same as --map-by slot"},
    {"--bycore", SEGMENT_TEXT("", map_by), "core",
     .help = "the same as --map-by core"},
    {"--bysocket", SEGMENT_TEXT("", map_by), "package",
     .help = "the same as --map-by package"},
    {"--nolocal", "", set_no_local,
     .help = "run no rank on the launch host"},
    {"--bind-to-none", SEGMENT_TEXT("", bind_to), "none",
     .help = "the same as --bind-to none"},
    {"--bind-to-core", SEGMENT_TEXT("", bind_to), "core",
     .help = "the same as --bind-to core"},
    {"--bind-to-socket", SEGMENT_TEXT("", bind_to), "package",
     .help = "the same as --bind-to package"},
    {"--dry-run --do-not-launch", "[=json]", set_dry_run, .common = true,
     .help = "print where the ranks would go, and run nothing"},
    {"--topology", TEXT("WHAT", topology),
     .help = "with --dry-run: an XML file, or \"package:2 core:4 pu:2\""},
    {"--report-bindings", FLAG(submission.options.report_bindings), .common = true,
     .help = "print each rank's cpus as it starts"},
    {"--display", "WHAT", set_display, .text = "map, bind and allocation",
     .help = "print the map, the bindings (bind) or the allocation"},
    {"--display-allocation --display-devel-allocation", FLAG(show_pool),
     .help = "the same as --display allocation"},
    {"--display-map --display-devel-map --display-diffable-map", "", set_display,
     .help = "the same as --display map"},

    HEADING("Environment"),
    {"-x --set-env", "NAME[=VALUE]", export_one, .common = true,
     .help = "give the ranks a variable; 'PREFIX*' gives many"},
    {"-wdir -wd", SEGMENT_TEXT("DIR", program.wdir), .common = true,
     .help = "start the ranks in this folder"},
    {"--path", SEGMENT_TEXT("DIRS", program.path),
     .help = "put these folders first on the ranks' PATH"},
    {"--mca --gmca --omca --gomca", "NAME VALUE", add_mca, .text = "", .common = true,
     .daemons = true, .help = "set a parameter of Rollcall's or of Open MPI's"},
    {"--prtemca", "NAME VALUE", add_mca, .text = FOR_LAUNCHER,
     .daemons = true, .help = "set a parameter of Rollcall's"},
    {"--pmixmca", "NAME VALUE", add_global_variable, .text = "PMIX_MCA_",
     .help = "set a parameter of the ranks' PMIx library"},
    {"--tune -am -amca", "FILES", add_tune_files,
     .daemons = true, .help = "read -x and --mca options, or NAME = VALUE, from files"},
    {"--fwd-environment", FLAG(forward_all),
     .help = "forward the whole environment, whatever odls_forward_env says"},
    
    
    {"--initial-errhandler", "NAME", set_variable, .text = "OMPI_MCA_mpi_initial_errhandler=",
     .help = "Open MPI 5's first error handler"},
    {"--display-comm", "", set_variable, .text = "OMPI_MCA_ompi_display_comm=mpi_init",
     .help = "have Open MPI 5 print its transports in MPI_Init"},
    {"--display-comm-finalize", "", set_variable, .text = "OMPI_MCA_ompi_display_comm=mpi_finalize",
     .help = "the same, in MPI_Finalize"},
    {"--prefix", TEXT("DIR", submission.options.prefix),
     .daemons = true, .help = "put DIR/bin and DIR/lib on the ranks' paths"},

    HEADING("Input and output"),
    {"--tag-output", FLAG(tag_output), .common = true,
     .help = "start each line with [JOB,RANK]<stdout>:"},
    {"--timestamp-output", FLAG(timestamp_output),
     .help = "start each line with the time"},
    {"--output-filename --output-directory", "DIR", set_output_folder, .common = true,
     .help = "also write DIR/1/rank.N/stdout and stderr"},
    {"--merge-stderr-to-stdout", FLAG(submission.options.merge_stderr),
     .help = "send the ranks' stderr to their stdout"},
    {"--output", "LIST", set_output,
     .text = "tag, timestamp, fold, merge, dir=DIR, file=NAME, nocopy, terminal and pipe",
     .help = "tag, timestamp, fold, merge, dir=DIR, file=NAME, nocopy, terminal, pipe"},
    {"--output-from", "RANKS", set_output_from,
     .help = "show the stdout of these ranks only: 0,4-7"},
    {"--stream-buffering", "N", set_stream_buffering, .text = "OMPI_MCA_ompi_stream_buffering=",
     .help = "have Open MPI's ranks buffer nothing (0), lines (1) or blocks (2)"},
    {"--stdin", "WHO", set_stdin,
     .help = "who reads stdin: a rank (0 at first), all or none"},

    HEADING("Failures"),
    {"--with-ft", "ulfm", set_fault_tolerance, .common = true,
     .help = "tell the ranks when one dies, and let them go on"},
    {"--enable-recovery", "", set_fault_tolerance,
     .help = "the same as --with-ft ulfm"},
    {"--restarts", "N", set_restarts, .common = true,
     .help = "run the job again after a failure, up to N times"},
    {"--runtime-options --rtos", "LIST", set_runtime_options,
     .text = "error-nonzero-status=false and recoverable",
     .help = "error-nonzero-status=false lets other ranks go on; recoverable is ulfm"},

    HEADING("Launching and diagnosing"),
    {"--timeout", "SECONDS", set_timeout, .common = true,
     .help = "say who waits for whom, and end the job"},
    
    {"--timing", FLAG(submission.timing), .common = true,
     .help = "print where the time went"},
    
    {"--job-name", "NAME", set_job_name, offsetof(command_t, submission.name),
     .help = "name the job for `rollcall ps` and `rollcall kill`"},
    {"--dvm", "[=NAME]", set_dvm, .common = true,
     .help = "run on the daemons of `rollcall dvm start`"},
    {"--join", "N", set_join,
     .daemons = true, .help = "wait for N daemons that a platform starts"},
    {"--secret-file", TEXT("FILE", secret_file),
     .daemons = true, .help = "the secret that those daemons have"},
    {"--launch-agent", PARAM("COMMAND", "plm_launch_agent"),
     .daemons = true, .help = "run every host's rollcalld through this command"},
    {"--retry-launch", PARAM("", "plm_launch_retry"),
     .daemons = true, .help = "keep trying hosts that are not up yet"},
    {"--report-pid", TEXT("WHERE", pid_file),
     .help = "write mpirun's pid to a file, stdout (-) or stderr (+)"},
    {"-v --verbose --debug-daemons --debug-daemons-file -d --debug-devel --show-progress", FLAG(verbose), .common = true,
     .daemons = true, .help = "say what the runtime is doing"},
    {"-V --version -info", "", set_help, .text = "version", .common = true,
     .help = "print the version"},
    {"-h --help", "[=all|refused]", set_help, .common = true,
     .help = "print the common options, all that work, or the others"},

    HEADING("Hydra's spellings, which also bring its habits"),
    {"-hosts -hostlist", "LIST", add_hosts, .hydra = true,
     .daemons = true, .help = "as -H"},
    {"-f -machine -machines -machinelist", "FILE", add_hostfile, .hydra = true,
     .daemons = true, .help = "as --hostfile"},
    {"-ppn -perhost -grr", SEGMENT_COUNT(per_host), .hydra = true,
     .help = "give each host N ranks in turn"},
    {"-gpus-per-proc -g", "N", set_gpus_for_all, .hydra = true,
     .help = "as --gpus-per-rank, for every segment"},
    {"-configfile", TEXT("FILE", appfile), .hydra = true,
     .help = "as --app"},
    {"-binding", SEGMENT_TEXT("WHAT", bind_to), .hydra = true,
     .help = "as --bind-to, which also takes core:N, user:LIST, rr and domain=..."},
    {"-skip-launch-node", "", set_no_local, .hydra = true,
     .help = "as --nolocal"},
    {"-usize", "N", set_universe_size, .hydra = true,
     .help = "MPI_UNIVERSE_SIZE: a number, SYSTEM for all slots, or INFINITE"},
    {"-pmi-port", FLAG(submission.options.pmi.by_port), .hydra = true,
     .help = "ranks dial a port for PMI, and inherit no socket"},
    {"-genv", "NAME VALUE", add_global_variable, .text = "", .hydra = true,
     .help = "set a variable in every segment"},
    {"-env", "NAME VALUE", add_segment_variable, .hydra = true,
     .help = "set a variable in this segment"},
    {"-genvall -envall", FLAG(forward_all), .hydra = true,
     .help = "forward the whole environment, whatever odls_forward_env says"},
    {"-genvnone -envnone", FLAG(forward_none), .hydra = true,
     .help = "do not"},
    {"-genvlist -envlist", "NAMES", export_list, .hydra = true,
     .help = "forward only these"},
    {"-l -prepend-rank", TEXT("", submission.console.tag), "[%r] ", .hydra = true,
     .help = "start each line with [RANK]"},
    {"-prepend-pattern", TEXT("PATTERN", submission.console.tag), .hydra = true,
     .help = "start each line with this; %r is the rank, %h the host"},
    {"-outfile-pattern -outfile", "PATTERN", set_file_pattern,
     offsetof(command_t, submission.console.files[STREAM_STDOUT]), .hydra = true,
     .help = "write stdout to these files instead"},
    {"-errfile-pattern -errfile", "PATTERN", set_file_pattern,
     offsetof(command_t, submission.console.files[STREAM_STDERR]), .hydra = true,
     .help = "write stderr to these files instead"},
    {"-iface", "NAME", set_interface, .text = "oob_tcp_if_include", .hydra = true,
     .daemons = true, .help = "use this network interface"},
    {"-localhost", PARAM("NAME", "oob_tcp_advertise"), .hydra = true,
     .daemons = true, .help = "the name by which other hosts reach this one"},
    {"-rmk", PARAM("NAME", "ras"), .hydra = true,
     .daemons = true, .help = "slurm, pbs, lsf or sge; user ignores an allocation"},
    {"-launcher -bootstrap", "NAME", set_launcher, .hydra = true,
     .daemons = true, .help = "ssh, rsh, fork, or a scheduler's plm component"},
    {"-launcher-exec -bootstrap-exec", PARAM("PATH", "plm_rsh_agent"), .hydra = true,
     .daemons = true, .help = "the launch agent"},
    {"-bootstrap-exec-args", PARAM("ARGS", "plm_rsh_args"), .hydra = true,
     .daemons = true, .help = "the launch agent's arguments"},
};
/* clang-format on */

typedef struct {
    option_t *items;
    size_t count;
} rows_t;

static void add_rows(rows_t *all, const option_t *rows)
{
    for (; rows && rows->help; rows++)
        *APPEND(all->items, all->count) = *rows;
}

static bool is_core_heading(const char *title)
{
    for (size_t i = 0; title && i < COUNT_OF(options); i++)
        if (!options[i].names && same_text(options[i].help, title))
            return true;
    return false;
}

/* Each feature's rows follow the last row under their heading, or else come under a new one. */
static rows_t gather_rows(void)
{
    rows_t all = {0};
    const char *heading = NULL;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        *APPEND(all.items, all.count) = options[i];
        heading = options[i].names ? heading : options[i].help;
        if (i + 1 == COUNT_OF(options) || !options[i + 1].names)
            FOR_EACH_HOOKS (hooks, command_hooks)
                if (hooks->heading && heading && same_text(hooks->heading, heading))
                    add_rows(&all, hooks->options);
    }
    FOR_EACH_HOOKS (hooks, command_hooks) {
        if (!hooks->options || is_core_heading(hooks->heading))
            continue;
        *APPEND(all.items, all.count) =
            (option_t) HEADING(hooks->heading ? hooks->heading : "More");
        add_rows(&all, hooks->options);
    }
    add_rows(&all, unsupported_options);
    return all;
}

const option_t *option_next(const option_t *previous)
{
    static rows_t all;
    all = all.items ? all : gather_rows();
    const option_t *next = previous ? previous + 1 : all.items;
    return next < all.items + all.count ? next : NULL;
}
