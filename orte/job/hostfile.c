#include "orte/job/hostfile.h"

#include <strings.h>

#include "opal/sys/files.h"
#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/hardware/gpus.h"

/* The words of a line, less its comment, and with no blanks around "=", ":" or inside brackets. */
static strv_t split_line(char *line)
{
    char *kept = line;
    bool in_brackets = false;
    for (const char *at = line; *at && *at != '#'; at++) {
        in_brackets = *at == '[' || (in_brackets && *at != ']');
        const char *next = at + strspn(at, " \t");
        bool glued = in_brackets || (*next && strchr("=,", *next)) ||
                     (*next == ':' && next[1] != ':') || (kept > line && strchr("=,", kept[-1])) ||
                     (kept > line + 1 && kept[-1] == ':' && kept[-2] != ':');
        if (next == at || !glued)
            *kept++ = *at;
    }
    *kept = '\0';
    return strv_split(line, " \t");
}

static bool is_key(const char *key, const char *spellings)
{
    strv_t names = strv_split(spellings, " ");
    bool found = false;
    for (size_t i = 0; i < names.count; i++)
        found |= strcasecmp(key, names.items[i]) == 0;
    strv_clear(&names);
    return found;
}

static bool read_number(const char *key, const char *value, uint32_t most, uint32_t *number,
                        problem_t *problem)
{
    if (*number)
        return refuse(problem, "%s is given twice on one line", key);
    if (!parse_integer(value, INT64_MIN, INT64_MAX, &(int64_t){0}))
        return refuse(problem, "%s must be a whole number, not \"%s\"", key, value);
    return parse_count(value, 1, most, number) ||
           refuse(problem, "%s must be from 1 to %u, not \"%s\"", key, most, value);
}

static bool read_gpus(char *value, host_entry_t *entry, problem_t *problem)
{
    entry->gpus = value;
    bool is_list = strchr(value, ',') || after_prefix(value, "GPU-") || after_prefix(value, "MIG-");
    return is_list || parse_count(value, 0, MAX_GPUS, &(uint32_t){0}) ||
           refuse(problem, "gpus must be a count up to %d or a list such as 0,2, not \"%s\"",
                  MAX_GPUS, value);
}

static bool read_setting(char *word, host_entry_t *entry, problem_t *problem)
{
    char *value = strchr(word, '=');
    if (!value)
        return refuse(problem,
                      "expected a setting such as slots=4 after the host, not \"%s\"; put each "
                      "host on its own line",
                      word);
    *value++ = '\0';
    if (is_key(word, "slots slot cpu cpus count"))
        return read_number(word, value, MAX_RANKS, &entry->slots, problem);
    if (is_key(word,
               "max_slots max-slots slots_max slots-max maxslots cpu_max cpu-max max_cpu max-cpu"))
        return read_number(word, value, MAX_RANKS, &entry->max_slots, problem);
    if (is_key(word, "port"))
        return read_number(word, value, UINT16_MAX, &entry->port, problem);
    if (is_key(word, "gpus gpu"))
        return read_gpus(value, entry, problem);
    if (is_key(word, "switch rack")) {
        entry->switch_name = value;
        return *value || refuse(problem, "%s needs a name", word);
    }
    if (is_key(word, "binding")) {
        entry->binding = value;
        return *value || refuse(problem, "%s needs a value, such as user:0,1", word);
    }
    if (!is_key(word, "user username user_name user-name"))
        return refuse(problem,
                      "unknown setting \"%s\"; a host takes slots, max_slots, gpus, binding, "
                      "switch, port and user",
                      word);
    entry->user = value;
    return true;
}

typedef struct {
    hosts_t *hosts;
    char *origin;
} hostfile_t;

static bool read_host_line(void *context, char *line, size_t number, problem_t *problem)
{
    hostfile_t *file = context;
    strv_t words = split_line(line);
    host_entry_t entry = {.origin = file->origin};
    bool ok = true;
    for (size_t i = 1; ok && i < words.count; i++)
        ok = read_setting(words.items[i], &entry, problem);
    entry.counted = entry.slots > 0;
    ok = ok && (words.count == 0 || hosts_add_spec(file->hosts, words.items[0], &entry, problem));
    strv_clear(&words);
    return ok;
}

bool hostfile_parse(const char *name, char *text, hosts_t *hosts, problem_t *problem)
{
    hostfile_t file = {hosts, xasprintf("the host file %s", name)};
    bool ok = lines_parse(name, text, read_host_line, &file, problem) &&
              (hosts->count > 0 || refuse(problem, "the host file %s names no hosts", name));
    free(file.origin);
    return ok;
}

bool hostfile_read(const char *path, hosts_t *hosts, problem_t *problem)
{
    char *text = file_read_text(path, "host file", problem);
    bool ok = text && hostfile_parse(path, text, hosts, problem);
    free(text);
    return ok;
}

static bool is_core_list(const char *text)
{
    for (uint32_t low, high; (text = *text == '*' ? text + 1 : cpu_range_parse(text, &low, &high));
         text++)
        if (!*text || !strchr(",:;", *text))
            break;
    return text && !*text;
}

static bool add_pin(job_spec_t *spec, const char *number, const char *host, const char *cores,
                    problem_t *problem)
{
    uint32_t rank;
    if (!parse_count(number, 0, MAX_RANKS - 1, &rank))
        return refuse(problem, "the rank must be a whole number below %d, not \"%s\"", MAX_RANKS,
                      number);
    if (!is_core_list(cores))
        return refuse(
            problem,
            "slot must be cores such as 0-3, or a package and cores such as 1:0-3, not \"%s\"",
            cores);
    while (spec->pin_count <= rank)
        (void) APPEND(spec->pins, spec->pin_count);
    if (spec->pins[rank].host)
        return refuse(problem, "rank %u is placed twice", rank);
    spec->pins[rank] = (pin_t){xstrdup(host), xstrdup(cores)};
    return true;
}

static bool read_rank_line(void *context, char *line, size_t number, problem_t *problem)
{
    char *original = xstrdup(line);
    strv_t words = split_line(line);
    char *host =
        words.count == 3 && is_key(words.items[0], "rank") ? strchr(words.items[1], '=') : NULL;
    char *cores = host ? strchr(words.items[2], '=') : NULL;
    if (cores) {
        *host++ = '\0';
        *cores++ = '\0';
    }
    bool ok = cores && *host && is_key(words.items[2], "slot slots")
                  ? add_pin(context, words.items[1], host, cores, problem)
                  : refuse(problem, "expected \"rank N=HOST slot=CORES\", not \"%s\"", original);
    strv_clear(&words);
    free(original);
    return ok;
}

bool rankfile_parse(const char *name, char *text, job_spec_t *spec, problem_t *problem)
{
    if (!lines_parse(name, text, read_rank_line, spec, problem))
        return false;
    for (size_t rank = 0; rank < MAX(spec->pin_count, 1); rank++)
        if (rank == spec->pin_count || !spec->pins[rank].host)
            return refuse(problem, "the rank file %s has no line for rank %zu", name, rank);
    return true;
}

bool rankfile_read(const char *path, job_spec_t *spec, problem_t *problem)
{
    char *text = file_read_text(path, "rank file", problem);
    bool ok = text && rankfile_parse(path, text, spec, problem);
    free(text);
    return ok;
}
