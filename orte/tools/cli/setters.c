#include "orte/tools/cli/setters.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/iof/label.h"
#include "orte/job/hostfile.h"
#include "orte/runtime/forwarding.h"
#include "orte/runtime/settings.h"
#include "orte/tools/cli/client.h"

#define IN_COMMAND(use) ((char *) (use)->command + (use)->option->offset)
#define IN_SEGMENT(use) ((char *) (use)->segment + (use)->option->offset)

bool set_flag(const use_t *use)
{
    return *(bool *) IN_COMMAND(use) = true;
}

bool set_text(const use_t *use)
{
    replace_text((char **) IN_COMMAND(use), use->option->text ? use->option->text : use->values[0]);
    return true;
}

bool set_segment_text(const use_t *use)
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

bool set_segment_count(const use_t *use)
{
    return read_count(use, use->option->offset == offsetof(segment_t, count) ? 0 : 1, MAX_RANKS,
                      (uint32_t *) IN_SEGMENT(use));
}

bool set_param(const use_t *use)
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

bool add_mca(const use_t *use)
{
    strv_addf(&use->command->mca, "%s%s=%s", use->option->text, use->values[0], use->values[1]);
    return check_variable_name(use);
}

bool add_global_variable(const use_t *use)
{
    strv_addf(&use->command->env, "%s%s=%s", use->option->text, use->values[0], use->values[1]);
    return check_variable_name(use);
}

bool add_segment_variable(const use_t *use)
{
    strv_addf(&use->segment->program.env, "%s=%s", use->values[0], use->values[1]);
    return check_variable_name(use);
}

bool export_one(const use_t *use)
{
    return export_variable(&use->segment->program.env, use->values[0], use->problem);
}

bool export_list(const use_t *use)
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

bool add_hosts(const use_t *use)
{
    segment_t *segment = use->segment;
    if (segment->hosts_from_file)
        hosts_clear(&segment->hosts);
    segment->hosts_from_file = false;
    use->command->lists_hosts_for_all |= use->option->hydra;
    return hosts_add_list(&segment->hosts, use->values[0], use->option->hydra ? "-hosts" : "-H",
                          use->problem) ||
           refuse(use->problem, "%s: %s", use->spelling, use->problem->text);
}

static const char *unless_known(void *hosts, const char *name)
{
    return hosts_find(hosts, name) ? NULL : name;
}

/* The same file in two segments means the same slots, not twice as many. */
bool add_hostfile(const use_t *use)
{
    hosts_t hosts = {0}, *files = &use->command->files;
    segment_t *segment = use->segment;
    use->command->lists_hosts_for_all |= use->option->hydra;
    bool ok = hostfile_read(use->values[0], &hosts, use->problem);
    if ((segment->hosts_from_file |= segment->hosts.count == 0))
        hosts_add_all(&segment->hosts, &hosts);
    hosts_rename(&hosts, unless_known, files);
    hosts_add_all(files, &hosts);
    hosts_clear(&hosts);
    return ok;
}

/* The file takes the place of any --hostfile in giving this segment its hosts. */
static bool set_sequence_file(const use_t *use, const char *path)
{
    hosts_clear(&use->segment->hosts);
    use_t of_file = *use;
    of_file.values[0] = path;
    return add_hostfile(&of_file);
}

/* Open MPI 5 names the file of the rankfile and seq mappers in a modifier, which others may follow.
 */
bool set_map_by(const use_t *use)
{
    const char *value = use->values[0], *file = strcasestr(value, ":file=");
    bool is_rankfile = strncasecmp(value, "rankfile", strlen("rankfile")) == 0;
    if (!file || !(is_rankfile || strncasecmp(value, "seq", strlen("seq")) == 0)) {
        replace_text(&use->segment->map_by, value);
        return true;
    }
    const char *start = file + strlen(":file="),
               *kept = value + (is_rankfile ? strlen("rankfile") : 0);
    char *path = xstrndup(start, file_allows(start, F_OK) ? strlen(start) : strcspn(start, ":")),
         *rest = xasprintf("%.*s%s", (int) (file - kept), kept, start + strlen(path));
    replace_text(&use->segment->map_by, *rest ? rest : NULL);
    if (is_rankfile)
        replace_text(&use->command->rankfile, path);
    bool ok = is_rankfile || set_sequence_file(use, path);
    free(rest);
    free(path);
    return ok;
}

bool set_pattern(const use_t *use)
{
    free(use->segment->map_by);
    use->segment->map_by = xasprintf("ppr:%s", use->values[0]);
    return true;
}

bool add_tune_files(const use_t *use)
{
    const char *name = "mca_base_envar_file_prefix", *earlier = env_get(&use->command->mca, name);
    env_setf(&use->command->mca, name, "%s%s%s", earlier ? earlier : "", earlier ? "," : "",
             use->values[0]);
    return true;
}

/* For what only the MPI library reads. `text` is NAME=, or NAME=value. */
bool set_variable(const use_t *use)
{
    strv_addf(&use->command->env, "%s%s", use->option->text, use->values[0] ? use->values[0] : "");
    return true;
}

bool set_stream_buffering(const use_t *use)
{
    strv_addf(&use->command->env, "OMPI_MCA_ess_base_stream_buffering=%s", use->values[0]);
    return read_count(use, 0, 2, &(uint32_t){0}) && set_variable(use);
}

bool set_per_package(const use_t *use)
{
    uint32_t count;
    if (!read_count(use, 1, MAX_RANKS, &count))
        return false;
    free(use->segment->map_by);
    use->segment->map_by = xasprintf("ppr:%u:package", count);
    return true;
}

bool set_per_node(const use_t *use)
{
    use->segment->per_host = 1;
    return true;
}

bool set_no_local(const use_t *use)
{
    return use->segment->no_local = true;
}

bool set_stdin(const use_t *use)
{
    uint32_t *rank = &use->command->submission.options.stdin_rank;
    *rank = same_text(use->values[0], "all") ? RANK_ALL : RANK_NONE;
    return *rank == RANK_ALL || same_text(use->values[0], "none") ||
           parse_count(use->values[0], 0, MAX_RANKS, rank) ||
           refuse(use->problem, "%s takes a rank, all or none, not \"%s\"", use->spelling,
                  use->values[0]);
}

bool set_output_from(const use_t *use)
{
    return rank_ranges_parse(use->values[0], &use->command->submission.options.output_from) ||
           refuse(use->problem, "%s takes ranks and rising ranges, such as 0,4-7, not \"%s\"",
                  use->spelling, use->values[0]);
}

bool set_timeout(const use_t *use)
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

bool set_output_folder(const use_t *use)
{
    const char *value = use->values[0], *colon = strrchr(value, ':');
    bool *files_only = &use->command->submission.console.files_only;
    *files_only = colon && strcasecmp(colon, ":nocopy") == 0;
    char *path = xstrndup(value, *files_only ? (size_t) (colon - value) : strlen(value));
    write_files_in(use->command, path);
    free(path);
    return *value || refuse(use->problem, "%s needs the name of a folder", use->spelling);
}

bool set_file_pattern(const use_t *use)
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
    else if (strcasecmp(word, "fold") == 0)
        command->submission.console.folds = true;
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
bool set_fault_tolerance(const use_t *use)
{
    const char *kind = use->values[0] ? use->values[0] : "ulfm";
    bool *is_on = &use->command->submission.options.outlives_ranks;
    *is_on = strcasecmp(kind, "ulfm") == 0 || strcasecmp(kind, "mpi") == 0;
    return *is_on || parse_bool(kind, is_on) ||
           refuse(use->problem, "%s takes ulfm or no, not \"%s\"", use->spelling, kind);
}

bool set_job_name(const use_t *use)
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

bool set_gpus_for_all(const use_t *use)
{
    bool ok = read_count(use, 1, MAX_RANKS, &use->segment->gpus_per_rank);
    use->command->gpus_for_all = use->segment->gpus_per_rank;
    return ok;
}

bool set_restarts(const use_t *use)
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

bool set_output(const use_t *use)
{
    return apply_words(use, apply_output_word);
}

bool set_display(const use_t *use)
{
    return use->values[0] ? apply_words(use, apply_display_word)
                          : apply_display_word(use->command, "map");
}

bool set_runtime_options(const use_t *use)
{
    return apply_words(use, apply_runtime_word);
}

bool set_dry_run(const use_t *use)
{
    const char *form = use->values[0] ? use->values[0] : "table";
    use->command->submission.dry_run = true;
    use->command->submission.show_map = same_text(form, "json") ? SHOW_JSON : SHOW_TABLE;
    return same_text(form, "json") || same_text(form, "table") ||
           refuse(use->problem, "%s takes =json or =table, not \"%s\"", use->spelling, form);
}

bool set_dvm(const use_t *use)
{
    free(use->command->dvm);
    return (use->command->dvm = client_dvm_name(use->values[0], use->problem)) != NULL;
}

bool set_join(const use_t *use)
{
    strv_add(&use->command->mca, "plm=join");
    return read_count(use, 1, MAX_HOSTS, &use->command->plan.joiners);
}

bool set_launcher(const use_t *use)
{
    const char *name = use->values[0];
    if (same_text(name, "rsh"))
        env_default(&use->command->mca, "plm_rsh_agent", "rsh");
    strv_addf(&use->command->mca, "plm=%s", name);
    return true;
}

bool set_universe_size(const use_t *use)
{
    uint32_t *size = &use->command->submission.universe_size;
    bool *is_hidden = &use->command->submission.options.pmi.hides_universe;
    *size = 0;
    *is_hidden = strcasecmp(use->values[0], "INFINITE") == 0;
    return *is_hidden || strcasecmp(use->values[0], "SYSTEM") == 0 ||
           read_count(use, 1, MAX_RANKS, size);
}

bool set_interface(const use_t *use)
{
    strv_addf(&use->command->env, "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE=%s", use->values[0]);
    return set_param(use);
}

bool set_help(const use_t *use)
{
    const char *topic = use->values[0];
    use->command->help = use->option->text             ? HELP_VERSION
                         : !topic                      ? HELP_SHORT
                         : same_text(topic, "refused") ? HELP_REFUSED
                                                       : HELP_ALL;
    return true;
}
