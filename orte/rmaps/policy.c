#include "orte/rmaps/policy.h"

#include <strings.h>

#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/hardware/gpus.h"

enum { MAX_LISTED_CPUS = 1 << 16 };

/* `words` ends with NULL, or is NULL. */
static const char *first_starting_with(const char *start, const char *const *words)
{
    for (; words && *words; words++)
        if (strlen(start) >= 2 && after_prefix(*words, start))
            return *words;
    return NULL;
}

/* Open MPI takes the start of a word for all of it. The `likeliest` words are tried first. */
static const char *unabbreviated(const char *word, const char *const *likeliest)
{
    static const char *const words[] = {"slot",
                                        "node",
                                        "none",
                                        "core",
                                        "hwthread",
                                        "socket",
                                        "package",
                                        "numa",
                                        "l1cache",
                                        "l2cache",
                                        "l3cache",
                                        "seq",
                                        "sequential",
                                        "span",
                                        "fill",
                                        "oversubscribe",
                                        "nooversubscribe",
                                        "overload-allowed",
                                        "no-overload",
                                        "if-supported",
                                        "ordered",
                                        "nolocal",
                                        "hwtcpus",
                                        "corecpus",
                                        "inherit",
                                        "noinherit",
                                        NULL};
    const char *likely = first_starting_with(word, likeliest);
    return likely ? likely : first_starting_with(word, words);
}

static strv_t split_lowercase(const char *text, const char *separators,
                              const char *const *likeliest)
{
    strv_t words = strv_split(text ? text : "", separators);
    for (size_t i = 0; i < words.count; i++) {
        lower_case(words.items[i]);
        const char *whole = unabbreviated(words.items[i], likeliest);
        if (whole)
            replace_text(&words.items[i], whole);
    }
    return words;
}

static bool is_gpu(const char *word)
{
    return same_text(word, "gpu") || same_text(word, "device=gpu");
}

static bool parse_cpu_list(const char *option, const char *text, policy_t *policy,
                           problem_t *problem)
{
    policy->cpu_count = 0;
    const char *at = text;
    for (uint32_t low, high; (at = cpu_range_parse(at, &low, &high)); at++) {
        for (; low <= high && policy->cpu_count < MAX_LISTED_CPUS; low++)
            *APPEND(policy->cpu_list, policy->cpu_count) = low;
        if (*at != ',')
            break;
    }
    return (at && !*at) ||
           refuse(problem, "%s needs a list of core numbers such as 0,2,4-7, not \"%s\"", option,
                  text);
}

static bool names_card(const char *word)
{
    return same_text(word, "auto") || after_prefix(word, "device=") || strpbrk(word, "0123456789");
}

static bool parse_modifier(const char *word, policy_t *policy, problem_t *problem)
{
    const char *value;
    if ((value = after_prefix(word, "pe-list=")))
        return parse_cpu_list("--map-by pe-list", value, policy, problem);
    if ((value = after_prefix(word, "pe=")))
        return parse_count(value, 1, MAX_LISTED_CPUS, &policy->width) ||
               refuse(problem, "--map-by: PE must be a whole number above 0, not \"%s\"", value);
    if (same_text(word, "span"))
        policy->deal = DEAL_SPAN;
    else if (same_text(word, "oversubscribe") || same_text(word, "nooversubscribe"))
        policy->oversubscribe = *word == 'o';
    else if (same_text(word, "hwtcpus") || same_text(word, "corecpus"))
        policy->cpu_level = *word == 'h' ? LEVEL_HWTHREAD : LEVEL_CORE;
    else if (same_text(word, "ordered"))
        policy->ordered = true;
    else if (same_text(word, "nolocal"))
        policy->no_local = true;
    else if (same_text(word, "inherit") || same_text(word, "noinherit"))
        policy->is_inherited = *word == 'i';
    else if (policy->by_distance && names_card(word))
        snprintf(policy->device, sizeof policy->device, "%s",
                 strstr(word, "auto") ? ""
                 : strchr(word, '=')  ? strchr(word, '=') + 1
                                      : word);
    else
        return refuse(problem,
                      "--map-by does not know \"%s\"; it takes slot, node, seq, hwthread, core, "
                      "l1cache, l2cache, l3cache, numa, "
                      "package, dist, gpu, ppr:N:OBJECT or pe-list=LIST, then :PE=N, :span, "
                      ":oversubscribe, :hwtcpus, :nolocal or :ordered",
                      word);
    return true;
}

/* Open MPI 4 also separates modifiers with commas. */
static bool parse_modifiers(const char *word, policy_t *policy, problem_t *problem)
{
    strv_t words = split_lowercase(word, after_prefix(word, "pe-list=") ? "" : ",", NULL);
    bool ok = true;
    for (size_t i = 0; ok && i < words.count; i++)
        ok = parse_modifier(words.items[i], policy, problem);
    strv_clear(&words);
    return ok;
}

/* Returns how many words the object took: 0 if there is none, -1 if it is malformed. */
static int parse_object(const strv_t *words, policy_t *policy)
{
    char *const *word = words->items;
    if (words->count == 0)
        return 0;
    if (same_text(word[0], "ppr")) {
        bool ok = words->count >= 3 && parse_count(word[1], 1, MAX_RANKS, &policy->per_place) &&
                  ((policy->by_gpu = is_gpu(word[2])) || level_find(word[2], &policy->map_level));
        return ok ? 3 : -1;
    }
    if (same_text(word[0], "seq") || same_text(word[0], "sequential")) {
        policy->deal = DEAL_SEQUENCE;
        return 1;
    }
    if (same_text(word[0], "dist")) {
        policy->by_distance = true;
        policy->map_level = LEVEL_NUMA;
        return 1;
    }
    if (same_text(word[0], "node"))
        policy->deal = DEAL_BY_NODE;
    policy->by_gpu = is_gpu(word[0]);
    return policy->by_gpu || same_text(word[0], "slot") || level_find(word[0], &policy->map_level);
}

static bool parse_map_by(const char *text, policy_t *policy, bool *has_object, problem_t *problem)
{
    strv_t words = split_lowercase(text, ":", NULL);
    int used = parse_object(&words, policy);
    bool ok = used >= 0 ||
              refuse(problem, "--map-by %s should read ppr:N:OBJECT, as in ppr:2:package", text);
    for (size_t i = (size_t) used; ok && i < words.count; i++)
        ok = parse_modifiers(words.items[i], policy, problem);
    *has_object = used > 0 && policy->deal != DEAL_SEQUENCE;
    strv_clear(&words);
    return ok;
}

static bool names_device(const char *word)
{
    return env_entry_matches_any(
        word, (const char *[]){"gpu*", "pci", "ib*", "en*", "eth*", "hfi*", "hsn*", NULL});
}

static bool parse_bind_word(const char *word, policy_t *policy, problem_t *problem)
{
    if (same_text(word, "none")) {
        policy->bind = BIND_NONE;
    } else if (level_find(word, &policy->bind_level)) {
        policy->bind = BIND_LEVEL;
        policy->bind_demanded = true;
    } else if (same_text(word, "overload-allowed") || same_text(word, "no-overload")) {
        policy->overload = *word == 'o';
    } else if (same_text(word, "ordered")) {
        policy->ordered = true;
    } else if (names_device(word)) {
        return refuse(problem,
                      "--bind-to %s cannot be honoured; --map-by gpu binds each rank beside a GPU, "
                      "and --bind-to user:LIST to any cpus",
                      word);
    } else if (!same_text(word, "cpu-list") && !same_text(word, "cpulist") &&
               !same_text(word, "if-supported")) {
        return refuse(problem,
                      "--bind-to does not know \"%s\"; it takes none, hwthread, core, l1cache, "
                      "l2cache, l3cache, numa or package, then :overload-allowed",
                      word);
    }
    return true;
}

static bool parse_bind_to(const char *text, policy_t *policy, problem_t *problem)
{
    strv_t words = split_lowercase(text, ":,", (const char *[]){"none", "overload-allowed", NULL});
    bool ok = true;
    for (size_t i = 0; ok && i < words.count; i++)
        ok = parse_bind_word(words.items[i], policy, problem);
    strv_clear(&words);
    return ok;
}

static bool parse_rank_by(const char *text, policy_t *policy, problem_t *problem)
{
    strv_t words = split_lowercase(text, ":", NULL);
    const char *last = words.count ? words.items[words.count - 1] : NULL;
    level_t level;
    bool ok = true;
    if (!last)
        policy->rank_by = policy->by_distance            ? RANK_BY_SLOT
                          : policy->deal == DEAL_SPAN    ? RANK_BY_SPAN
                          : policy->deal == DEAL_BY_NODE ? RANK_BY_NODE
                                                         : RANK_BY_FILL;
    else if (same_text(last, "fill") || same_text(last, "span"))
        policy->rank_by = *last == 'f' ? RANK_BY_FILL : RANK_BY_SPAN;
    else if (same_text(last, "slot"))
        policy->rank_by = RANK_BY_SLOT;
    else if (level_find(last, &level)) /* Open MPI 4's objects */
        policy->rank_by = level == LEVEL_HOST   ? RANK_BY_NODE
                          : level >= LEVEL_CORE ? RANK_BY_FILL
                                                : RANK_BY_SLOT;
    else
        ok = refuse(problem, "--rank-by does not know \"%s\"; it takes slot, node, fill or span",
                    text);
    strv_clear(&words);
    return ok;
}

/* What the options leave unsaid follows from what they say. */
static void settle(policy_t *policy, bool has_object)
{
    bool binds_to_threads = policy->bind == BIND_LEVEL && policy->bind_level == LEVEL_HWTHREAD;
    has_object |= policy->gpus_per_rank > 0;
    if (!has_object && policy->bind == BIND_LEVEL)
        policy->map_level = policy->bind_level;
    else if (!has_object && policy->cpu_level == LEVEL_HWTHREAD && policy->cpu_count == 0)
        policy->map_level = LEVEL_HWTHREAD;
    if (policy->map_level == LEVEL_HWTHREAD ||
        (binds_to_threads && (policy->map_level != LEVEL_CORE || policy->width > 0)))
        policy->cpu_level = LEVEL_HWTHREAD;
    if (policy->width > 0 && policy->map_level >= policy->cpu_level && !policy->per_place)
        policy->map_level = LEVEL_HOST; /* several cpus do not fit into one */
    if (policy->by_gpu)
        policy->gpus_per_rank = MAX(policy->gpus_per_rank, 1);
    if (policy->bind == BIND_NONE && policy->cpu_count > 0) /* to no core, but within the list */
        policy->bind = BIND_LIST;
    if (policy->bind != BIND_SHARE)
        return;
    if (policy->width > 0 || policy->ordered || policy->map_level != LEVEL_HOST) {
        policy->bind = BIND_LEVEL;
        policy->bind_level =
            policy->width > 0 || policy->ordered ? policy->cpu_level : policy->map_level;
        policy->bind_demanded = policy->width > 0 || policy->cpu_count > 0;
    } else if (policy->cpu_count > 0) {
        policy->bind = BIND_LIST;
    }
}

static bool parse_pattern(const segment_t *segment, policy_t *policy, problem_t *problem)
{
    bool is_off = segment->bind_to && strcasecmp(segment->bind_to, "none") == 0;
    policy->bind = is_off ? BIND_NONE : BIND_PATTERN;
    if (!pattern_takes_map_by(segment->map_by) &&
        !parse_map_by(segment->map_by, policy, &(bool){0}, problem))
        return false;
    if (policy->width || policy->cpu_count || segment->cpu_set)
        return refuse(problem, "Hydra's forms of -bind-to and -map-by say which cpus each rank "
                               "has; leave out PE=N, --cpus-per-rank and --cpu-set");
    bool ok = is_off || pattern_parse(segment, &policy->pattern, problem);
    if (policy->pattern.domains.is_off)
        policy->bind = BIND_NONE;
    return ok;
}

bool policy_parse(const job_spec_t *spec, const segment_t *segment, policy_t *policy,
                  problem_t *problem)
{
    *policy = (policy_t){.gpus_per_rank = segment->gpus_per_rank,
                         .width = segment->width,
                         .bind = BIND_SHARE,
                         .cpu_level = spec->hwthread_cpus ? LEVEL_HWTHREAD : LEVEL_CORE,
                         .oversubscribe = spec->oversubscribe,
                         .is_inherited = spec->passes_on_placement};
    bool has_object = true;
    if (!(pattern_is_used(segment) ? parse_pattern(segment, policy, problem)
                                   : parse_map_by(segment->map_by, policy, &has_object, problem) &&
                                         parse_bind_to(segment->bind_to, policy, problem)) ||
        !parse_rank_by(segment->rank_by, policy, problem) ||
        (segment->cpu_set && !parse_cpu_list("--cpu-set", segment->cpu_set, policy, problem)))
        return false;
    if (spec->is_sequential &&
        (policy->per_place || policy->deal == DEAL_BY_NODE || policy->deal == DEAL_SPAN))
        return refuse(problem, "rmaps seq and --map-by %s both choose each rank's host; keep one",
                      segment->map_by);
    if (spec->is_sequential)
        policy->deal = DEAL_SEQUENCE;
    if (policy->ordered && policy->cpu_count == 0)
        return refuse(problem, "\"ordered\" needs a list of cores: add --cpu-set LIST");
    if (policy->gpus_per_rank > MAX_GPUS)
        return refuse(problem, "--gpus-per-rank can be at most %d", MAX_GPUS);
    policy->no_local |= segment->no_local;
    policy->oversubscribe &= !spec->never_oversubscribe;
    settle(policy, has_object);
    policy->overload |= spec->wraps && policy->bind_demanded; /* Hydra goes round the cpus again */
    return true;
}
