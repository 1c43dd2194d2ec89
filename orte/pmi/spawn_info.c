#include "orte/pmi/spawn_info.h"

#include "opal/sys/files.h"
#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/job/soft.h"
#include <sys/utsname.h>

static bool read_count(const char *key, const char *value, uint32_t *count, problem_t *problem)
{
    return parse_count(value, 1, MAX_RANKS, count) ||
           refuse(problem, "the info key %s must be a whole number above 0, not \"%s\"", key,
                  value);
}

/* Open MPI 4 passes on the keys npernode and pernode as a ppr of "N:n". */
static void apply_ppr(segment_t *segment, const char *value)
{
    int digits = (int) strcspn(value, ":");
    const char *object = same_text(value + digits, ":n") ? ":node" : value + digits;
    free(segment->map_by);
    segment->map_by = xasprintf("ppr:%.*s%s", digits, value, object);
}

static bool apply_soft(segment_t *segment, const char *value, problem_t *problem)
{
    replace_text(&segment->soft, value);
    return soft_check(value, problem) &&
           (soft_round_down(value, segment->count) > 0 ||
            refuse(problem, "the info key soft, \"%s\", allows no number of ranks from 1 to %u",
                   value, segment->count));
}

static bool check_arch(const char *value, problem_t *problem)
{
    struct utsname host;
    uname(&host);
    return same_text(value, host.machine) ||
           refuse(problem,
                  "the info key arch asks for %s, but this is %s; choose hosts with the key host",
                  value, host.machine);
}

static bool apply_env(segment_t *segment, const char *value, problem_t *problem)
{
    strv_t entries = strv_split(value, "\n");
    bool ok = true;
    for (size_t i = 0; ok && i < entries.count; i++)
        if ((ok = strchr(entries.items[i], '=') > entries.items[i] ||
                  refuse(problem, "the info key env needs NAME=value, not \"%s\"",
                         entries.items[i])))
            env_put(&segment->program.env, entries.items[i]);
    strv_clear(&entries);
    return ok;
}

static char **text_field(segment_t *segment, const char *key)
{
    const struct {
        const char *key;
        char **field;
    } fields[] = {{"wdir", &segment->program.wdir}, {"path", &segment->program.path},
                  {"pset", &segment->program.pset}, {"hostfile", &segment->hostfile},
                  {"map_by", &segment->map_by},     {"rank_by", &segment->rank_by},
                  {"bind_to", &segment->bind_to},   {"cpu_set", &segment->cpu_set}};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (same_text(key, fields[i].key))
            return fields[i].field;
    return NULL;
}

bool spawn_info_apply(segment_t *segment, const char *key, const char *value, problem_t *problem)
{
    if (same_text(key, "host") || same_text(key, "hosts"))
        return hosts_add_list(&segment->hosts, value, NULL, problem);
    if (same_text(key, "npernode"))
        return read_count(key, value, &segment->per_host, problem);
    if (same_text(key, "soft"))
        return apply_soft(segment, value, problem);
    if (same_text(key, "arch"))
        return check_arch(value, problem);
    if (same_text(key, "env"))
        return apply_env(segment, value, problem);
    if (same_text(key, "add-host") || same_text(key, "add-hostfile"))
        return refuse(problem,
                      "the info key %s cannot be honoured; give mpirun all the hosts at the start",
                      key);
    segment->program.wdir_given |= same_text(key, "wdir");
    char **field = text_field(segment, key);
    if (field)
        replace_text(field, value);
    else if (same_text(key, "ppr"))
        apply_ppr(segment, value);
    return true;
}

static bool apply_line(void *segment, char *line, size_t number, problem_t *problem)
{
    assignment_t info;
    return assignment_parse(line, &info, problem) &&
           spawn_info_apply(segment, lower_case(info.name), info.value, problem);
}

bool spawn_info_read_file(segment_t *segment, const char *wdir, const char *name,
                          problem_t *problem)
{
    char *path = absolute_path(wdir, name);
    bool ok = lines_read(path, "file of info keys", apply_line, segment, problem);
    free(path);
    return ok;
}
