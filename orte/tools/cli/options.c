#include "orte/tools/cli/options.h"

#include <ctype.h>
#include <strings.h>

#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/iof/label.h"
#include "orte/job/hostfile.h"
#include "orte/runtime/forwarding.h"
#include "orte/runtime/settings.h"
#include "orte/tools/cli/client.h"

#define IN_COMMAND(use) ((char *) (use)->command + (use)->option->offset)
#define IN_SEGMENT(use) ((char *) (use)->segment + (use)->option->offset)

static bool set_flag(const use_t *use)
{
    return *(bool *) IN_COMMAND(use) = true;
}

static bool set_text(const use_t *use)
{
    replace_text((char **) IN_COMMAND(use), use->option->text ? use->option->text : use->values[0]);
    return true;
}

static bool set_segment_text(const use_t *use)
{
    replace_text((char **) IN_SEGMENT(use), use->option->text ? use->option->text : use->values[0]);
    return true;
}

static bool read_count(const use_t *use, uint32_t least, uint32_t most, uint32_t *count)
{
    return parse_count(use->values[0], least, most, count) ||
           refuse(use->problem, "%s needs a whole number from %u to %u, not \"%s\"", use->spelling,
                  least, most, use->values[0]);
}

static bool set_segment_count(const use_t *use)
{
    return read_count(use, use->option->offset == offsetof(segment_t, count) ? 0 : 1, MAX_RANKS,
                      (uint32_t *) IN_SEGMENT(use));
}

static bool set_param(const use_t *use)
{
    strv_addf(&use->command->mca, "%s=%s", use->option->text,
              use->values[0] ? use->values[0] : "true");
    return true;
}

static bool check_variable_name(const use_t *use)
{
    return (*use->values[0] && !strchr(use->values[0], '=')) ||
           refuse(use->problem, "%s takes a name and then a value, as two words, not \"%s\"",
                  use->spelling, use->values[0]);
}

static bool add_mca(const use_t *use)
{
    strv_addf(&use->command->mca, "%s%s=%s", use->option->text, use->values[0], use->values[1]);
    return check_variable_name(use);
}

static bool add_global_variable(const use_t *use)
{
    strv_addf(&use->command->env, "%s%s=%s", use->option->text, use->values[0], use->values[1]);
    return check_variable_name(use);
}

static bool add_segment_variable(const use_t *use)
{
    strv_addf(&use->segment->program.env, "%s=%s", use->values[0], use->values[1]);
    return check_variable_name(use);
}

static bool export_one(const use_t *use)
{
    return export_variable(&use->segment->program.env, use->values[0], use->problem);
}

static bool export_list(const use_t *use)
{
    strv_t names = strv_split(use->values[0], ",");
    bool ok = true;
    for (size_t i = 0; ok && i < names.count; i++)
        ok = export_variable(strstr(use->spelling, "genv") ? &use->command->env
                                                           : &use->segment->program.env,
                             names.items[i], use->problem);
    strv_clear(&names);
    use->command->forward_none = true;
    return ok;
}

static bool add_hosts(const use_t *use)
{
    segment_t *segment = use->segment;
    if (segment->hosts_from_file)
        hosts_clear(&segment->hosts);
    segment->hosts_from_file = false;
    return hosts_add_list(&segment->hosts, use->values[0], use->option->hydra ? "-hosts" : "-H",
                          use->problem) ||
           refuse(use->problem, "%s: %s", use->spelling, use->problem->text);
}

static const char *unless_known(void *hosts, const char *name)
{
    return hosts_find(hosts, name) ? NULL : name;
}

/* The same file in two segments means the same slots, not twice as many. */
static bool add_hostfile(const use_t *use)
{
    hosts_t hosts = {0}, *files = &use->command->files;
    segment_t *segment = use->segment;
    bool ok = hostfile_read(use->values[0], &hosts, use->problem);
    if ((segment->hosts_from_file |= segment->hosts.count == 0))
        hosts_add_all(&segment->hosts, &hosts);
    hosts_rename(&hosts, unless_known, files);
    hosts_add_all(files, &hosts);
    hosts_clear(&hosts);
    return ok;
}

/* The file takes the place of any --hostfile in giving this segment its hosts. */
static bool set_sequence_file(const use_t *use, const char *modifier)
{
    const char *path = modifier + strlen(":file="), *rest = path + strcspn(path, ":");
    char *own_path = xstrndup(path, (size_t) (rest - path));
    free(use->segment->map_by);
    use->segment->map_by =
        xasprintf("%.*s%s", (int) (modifier - use->values[0]), use->values[0], rest);
    hosts_clear(&use->segment->hosts);
    use_t of_file = *use;
    of_file.values[0] = own_path;
    bool ok = add_hostfile(&of_file);
    free(own_path);
    return ok;
}

/* Open MPI 5 names the file of the rankfile and seq mappers in a modifier. */
static bool set_map_by(const use_t *use)
{
    const char *value = use->values[0], *file = strcasestr(value, ":file=");
    if (file && strncasecmp(value, "seq", strlen("seq")) == 0)
        return set_sequence_file(use, file);
    if (file && strncasecmp(value, "rankfile:", strlen("rankfile:")) == 0)
        replace_text(&use->command->rankfile, file + strlen(":file="));
    else
        replace_text(&use->segment->map_by, value);
    return true;
}

static bool set_pattern(const use_t *use)
{
    free(use->segment->map_by);
    use->segment->map_by = xasprintf("ppr:%s", use->values[0]);
    return true;
}

static bool add_tune_files(const use_t *use)
{
    const char *name = "mca_base_envar_file_prefix", *earlier = env_get(&use->command->mca, name);
    env_setf(&use->command->mca, name, "%s%s%s", earlier ? earlier : "", earlier ? "," : "",
             use->values[0]);
    return true;
}

static bool set_preload_binary(const use_t *use)
{
    return use->segment->program.is_preloaded = true;
}

static bool add_preload_files(const use_t *use)
{
    strv_t paths = strv_split(use->values[0], ",");
    bool any = paths.count > 0;
    strv_extend(&use->command->preload_paths, paths.items);
    strv_clear(&paths);
    return any ||
           refuse(use->problem, "%s needs the names of files, with commas between", use->spelling);
}

/* For what only the MPI library reads. `text` is NAME=, or NAME=value. */
static bool set_variable(const use_t *use)
{
    strv_addf(&use->command->env, "%s%s", use->option->text, use->values[0] ? use->values[0] : "");
    return true;
}

static bool set_stream_buffering(const use_t *use)
{
    strv_addf(&use->command->env, "OMPI_MCA_ess_base_stream_buffering=%s", use->values[0]);
    return read_count(use, 0, 2, &(uint32_t){0}) && set_variable(use);
}

static bool set_per_package(const use_t *use)
{
    uint32_t count;
    if (!read_count(use, 1, MAX_RANKS, &count))
        return false;
    free(use->segment->map_by);
    use->segment->map_by = xasprintf("ppr:%u:package", count);
    return true;
}

static bool set_per_node(const use_t *use)
{
    use->segment->per_host = 1;
    return true;
}

static bool set_no_local(const use_t *use)
{
    return use->segment->no_local = true;
}

static bool set_stdin(const use_t *use)
{
    uint32_t *rank = &use->command->submission.options.stdin_rank;
    *rank = same_text(use->values[0], "all") ? RANK_ALL : RANK_NONE;
    return *rank == RANK_ALL || same_text(use->values[0], "none") ||
           parse_count(use->values[0], 0, MAX_RANKS, rank) ||
           refuse(use->problem, "%s takes a rank, all or none, not \"%s\"", use->spelling,
                  use->values[0]);
}

static bool set_timeout(const use_t *use)
{
    return parse_seconds(use->values[0], &use->command->submission.timeout) ||
           refuse(use->problem, "%s needs a number of seconds, not \"%s\"", use->spelling,
                  use->values[0]);
}

static void write_files_under(command_t *command, const char *path, const char *pattern)
{
    char *escaped = label_escape(path);
    for (size_t i = 0; i < STREAMS; i++) {
        free(command->submission.console.files[i]);
        command->submission.console.files[i] = xasprintf("%s%s", escaped, pattern);
    }
    free(escaped);
}

static void write_files_in(command_t *command, const char *folder)
{
    replace_text(&command->output_folder, folder);
    write_files_under(command, folder, "/%j/rank.%R/%s");
}

static bool set_output_folder(const use_t *use)
{
    const char *value = use->values[0], *colon = strrchr(value, ':');
    bool *files_only = &use->command->submission.console.files_only;
    *files_only = colon && strcasecmp(colon, ":nocopy") == 0;
    char *path = xstrndup(value, *files_only ? (size_t) (colon - value) : strlen(value));
    write_files_in(use->command, path);
    free(path);
    return *value || refuse(use->problem, "%s needs the name of a folder", use->spelling);
}

static bool set_file_pattern(const use_t *use)
{
    use->command->submission.console.files_only = true;
    return set_text(use);
}

static bool apply_output_word(command_t *command, const char *word)
{
    const char *folder =
        after_prefix(word, "dir=") ? after_prefix(word, "dir=") : after_prefix(word, "directory=");
    if (folder && *folder)
        write_files_in(command, folder);
    else if (after_prefix(word, "file="))
        write_files_under(command, after_prefix(word, "file="), ".%j.%R.%s");
    else if (strcasecmp(word, "tag") == 0)
        command->tag_output = true;
    else if (strcasecmp(word, "timestamp") == 0)
        command->timestamp_output = true;
    else if (strcasecmp(word, "merge") == 0 || strcasecmp(word, "merge-stderr-to-stdout") == 0)
        command->submission.options.merge_stderr = true;
    else if (strcasecmp(word, "terminal") == 0 || strcasecmp(word, "pipe") == 0)
        strv_addf(&command->mca, "iof_stdout=%s", word);
    else if (strcasecmp(word, "nocopy") == 0)
        command->submission.console.files_only = true;
    else
        return false;
    return true;
}

static bool apply_display_word(command_t *command, const char *word)
{
    if (strcasecmp(word, "map") == 0 || strcasecmp(word, "map-devel") == 0)
        command->submission.show_map = MAX(command->submission.show_map, SHOW_TABLE);
    else if (strcasecmp(word, "bind") == 0 || strcasecmp(word, "bindings") == 0)
        command->submission.options.report_bindings = true;
    else if (strcasecmp(word, "allocation") == 0 || strcasecmp(word, "alloc") == 0)
        command->show_pool = true;
    else
        return false;
    return true;
}

/* Open MPI's words for it, after --with-ft. */
static bool set_fault_tolerance(const use_t *use)
{
    const char *kind = use->values[0] ? use->values[0] : "ulfm";
    bool *is_on = &use->command->submission.options.outlives_ranks;
    *is_on = strcasecmp(kind, "ulfm") == 0 || strcasecmp(kind, "mpi") == 0;
    return *is_on || parse_bool(kind, is_on) ||
           refuse(use->problem, "%s takes ulfm or no, not \"%s\"", use->spelling, kind);
}

static bool set_job_name(const use_t *use)
{
    enum { LONGEST_NAME = 200 };
    const char *name = use->values[0];
    bool is_plain = *name && strlen(name) <= LONGEST_NAME;
    for (const char *at = name; *at; at++)
        is_plain &= !iscntrl((unsigned char) *at);
    return is_plain ? set_text(use)
                    : refuse(use->problem, "%s needs a name of 1 to %d characters, on one line",
                             use->spelling, LONGEST_NAME);
}

static bool set_restarts(const use_t *use)
{
    return read_count(use, 0, INT32_MAX, &use->command->submission.restarts);
}

static bool apply_runtime_word(command_t *command, const char *word)
{
    const char *value = after_prefix(word, "error-nonzero-status"),
               *recovers = after_prefix(word, "recoverable");
    if (value)
        strv_addf(&command->mca, "errmgr_abort_on_nonzero_status%s", *value ? value : "=true");
    return value || (recovers && (!*recovers || *recovers == '=') &&
                     parse_bool(*recovers ? recovers + 1 : "true",
                                &command->submission.options.outlives_ranks));
}

static bool apply_words(const use_t *use, bool (*apply)(command_t *command, const char *word))
{
    strv_t words = strv_split(use->values[0], ",:");
    bool ok = true;
    for (size_t i = 0; ok && i < words.count; i++)
        ok = apply(use->command, words.items[i]) ||
             refuse(use->problem, "%s cannot honour \"%s\"; it takes %s", use->spelling,
                    words.items[i], use->option->text);
    strv_clear(&words);
    return ok;
}

static bool set_output(const use_t *use)
{
    return apply_words(use, apply_output_word);
}

static bool set_display(const use_t *use)
{
    return use->values[0] ? apply_words(use, apply_display_word)
                          : apply_display_word(use->command, "map");
}

static bool set_runtime_options(const use_t *use)
{
    return apply_words(use, apply_runtime_word);
}

static bool set_dry_run(const use_t *use)
{
    const char *form = use->values[0] ? use->values[0] : "table";
    use->command->submission.dry_run = true;
    use->command->submission.show_map = same_text(form, "json") ? SHOW_JSON : SHOW_TABLE;
    return same_text(form, "json") || same_text(form, "table") ||
           refuse(use->problem, "%s takes =json or =table, not \"%s\"", use->spelling, form);
}

static bool set_dvm(const use_t *use)
{
    free(use->command->dvm);
    return (use->command->dvm = client_dvm_name(use->values[0], use->problem)) != NULL;
}

static bool set_join(const use_t *use)
{
    strv_add(&use->command->mca, "plm=join");
    return read_count(use, 1, MAX_HOSTS, &use->command->plan.joiners);
}

static bool set_launcher(const use_t *use)
{
    const char *name = use->values[0];
    if (same_text(name, "rsh"))
        env_default(&use->command->mca, "plm_rsh_agent", "rsh");
    strv_addf(&use->command->mca, "plm=%s", name);
    return true;
}

static bool set_universe_size(const use_t *use)
{
    uint32_t *size = &use->command->submission.universe_size;
    bool *is_hidden = &use->command->submission.options.pmi.hides_universe;
    *size = 0;
    *is_hidden = strcasecmp(use->values[0], "INFINITE") == 0;
    return *is_hidden || strcasecmp(use->values[0], "SYSTEM") == 0 ||
           read_count(use, 1, MAX_RANKS, size);
}

static bool set_interface(const use_t *use)
{
    strv_addf(&use->command->env, "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=%s", use->values[0]);
    return set_param(use);
}

static bool set_help(const use_t *use)
{
    use->command->help = use->option->text ? HELP_VERSION : use->values[0] ? HELP_ALL : HELP_SHORT;
    return true;
}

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
    {"--nooversubscribe --no-oversubscribe", FLAG(submission.request.never_oversubscribe),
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
     .help = "forward the whole environment"},
    {"--torch", FLAG(submission.options.for_torch), .common = true,
     .help = "give the ranks the variables that torchrun would"},
    {"--preload-binary -s", "", set_preload_binary,
     .help = "send the program to the hosts, and run that copy"},
    {"--preload-files", "LIST", add_preload_files,
     .help = "send these files to the hosts, and start the ranks beside them"},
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
     .text = "tag, timestamp, merge, dir=DIR, file=NAME, nocopy, terminal and pipe",
     .help = "tag, timestamp, merge, dir=DIR, file=NAME, nocopy, terminal, pipe"},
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
    {"--get-stack-traces", FLAG(submission.stack_traces),
     .help = "at the timeout, add the ranks' stacks"},
    {"--timing", FLAG(submission.timing), .common = true,
     .help = "print where the time went"},
    {"--summary", FLAG(submission.summary),
     .help = "print the spread of the ranks' CPU time and memory"},
    {"--record", TEXT("FILE", record), .common = true,
     .help = "write what the job did to a file, as JSON"},
    {"--job-name", "NAME", set_job_name, offsetof(command_t, submission.name),
     .help = "name the job for `rollcall ps` and `rollcall kill`"},
    {"--dvm", "[=NAME]", set_dvm, .common = true,
     .help = "run on the daemons of `rollcall dvm start`"},
    {"--join", "N", set_join,
     .daemons = true, .help = "wait for N daemons that a platform starts"},
    {"--secret-file", TEXT("FILE", secret_file),
     .daemons = true, .help = "the secret that those daemons have"},
    {"--launch-agent", PARAM("COMMAND", "plm_launch_agent"),
     .daemons = true, .help = "run rollcalld on other hosts through this command"},
    {"--retry-launch", PARAM("", "plm_launch_retry"),
     .daemons = true, .help = "keep trying hosts that are not up yet"},
    {"--report-pid", TEXT("WHERE", pid_file),
     .help = "write mpirun's pid to a file, stdout (-) or stderr (+)"},
    {"-v --verbose --debug-daemons --debug-daemons-file -d --debug-devel --show-progress", FLAG(verbose), .common = true,
     .daemons = true, .help = "say what the runtime is doing"},
    {"-V --version -info", "", set_help, .text = "version", .common = true,
     .help = "print the version"},
    {"-h --help", "[=all]", set_help, .common = true,
     .help = "print the common options, or all"},

    HEADING("Hydra's spellings, which also bring its habits"),
    {"-hosts -hostlist", "LIST", add_hosts, .hydra = true,
     .daemons = true, .help = "as -H"},
    {"-f -machine -machines -machinelist", "FILE", add_hostfile, .hydra = true,
     .daemons = true, .help = "as --hostfile"},
    {"-ppn -perhost -grr", SEGMENT_COUNT(per_host), .hydra = true,
     .help = "give each host N ranks in turn"},
    {"-gpus-per-proc -g", SEGMENT_COUNT(gpus_per_rank), .hydra = true,
     .help = "as --gpus-per-rank"},
    {"-configfile", TEXT("FILE", appfile), .hydra = true,
     .help = "as --app"},
    {"-binding", SEGMENT_TEXT("WHAT", bind_to), .hydra = true,
     .help = "as --bind-to, which also takes core:N, user:LIST and rr"},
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
     .help = "forward the whole environment"},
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
};
/* clang-format on */

const option_t *option_next(const option_t *previous)
{
    if (previous == &options[COUNT_OF(options) - 1])
        return unsupported_options;
    const option_t *next = previous ? previous + 1 : options;
    return next->help ? next : NULL;
}
