#include "orte/mca/ras/slurm/control.h"

#include <sys/param.h>
#include <unistd.h>

#include "opal/sys/children.h"
#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/mca/ras/slurm/allocation.h"

enum {
    QUERY_SECONDS = 10,
    LEAST_KILL_WAIT = 5,     /* slurmd allows that much, whatever is configured */
    UNKNOWN_KILL_WAIT = 600, /* too long does little harm, as Slurm kills by itself */
};

typedef struct {
    allocation_state_fn *answer;
    void *context;
    allocation_state_t result;
} question_t;

/* slurmstepd runs as root, and /proc may hide other users' processes. */
bool slurm_has_sent(signal_t signal)
{
    if (signal.sender < 0)
        return false;
    char *name = proc_file_read(signal.sender, "comm", NULL);
    bool is_slurm =
        name ? same_text(trim(name), "slurmstepd") : signal.sender == 0 || signal.user != getuid();
    free(name);
    return is_slurm;
}

static void conclude(question_t *question)
{
    question->answer(question->context, question->result);
    free(question);
}

static void on_configuration(void *context, const char *output)
{
    question_t *question = context;
    const char *line = output ? strstr(output, "\nKillWait") : NULL;
    const char *value = line ? strchr(line, '=') : NULL;
    if (value)
        question->result.grace = MAX(strtod(value + 1, NULL), LEAST_KILL_WAIT);
    conclude(question);
}

static void on_failed_nodes(void *context, const char *output)
{
    question_t *question = context;
    const char *names = output ? after_prefix(output, "down ") : NULL;
    if (names)
        snprintf(question->result.failed_nodes, sizeof question->result.failed_nodes, "%.*s",
                 (int) strcspn(names, " \n"), names);
    slurm_query((char *[]){"scontrol", "show", "config", NULL}, QUERY_SECONDS, on_configuration,
                question);
}

/* The id of an array's or a heterogeneous job's first part lists the other parts too. */
static char *find_state(const char *output)
{
    char *start = xasprintf("%s ", slurm_leader_id()), *state = NULL;
    strv_t lines = strv_split(output ? output : "", "\n");
    for (size_t i = 0; i < lines.count; i++)
        default_text(&state, after_prefix(lines.items[i], start));
    strv_clear(&lines);
    free(start);
    return state;
}

/* squeue prints [[DAYS-]HOURS:]MINUTES:SECONDS, or a word. INVALID means that the limit is past. */
static void read_time_left(const char *text, allocation_state_t *result)
{
    static const double units[] = {1, 60, 3600, 86400};
    strv_t parts = strv_split(text, "-:");
    bool is_time = parts.count >= 2 && parts.count <= COUNT_OF(units);
    for (size_t i = 0; is_time && i < parts.count; i++)
        result->seconds_left += units[i] * strtod(parts.items[parts.count - 1 - i], NULL);
    result->has_time_limit = is_time || same_text(text, "INVALID");
    strv_clear(&parts);
}

static void on_state(void *context, const char *output)
{
    static const char *const suspended[] = {"SUSPENDED", "STOPPED", NULL};
    static const char *const running[] = {"RUNNING", "CONFIGURING", "SIGNALING", "RESIZING", NULL};
    question_t *question = context;
    char *state = find_state(output), *time_left = state;
    strsep(&time_left, " ");
    read_time_left(time_left ? time_left : "", &question->result);
    question->result.state = !state                                    ? ALLOCATION_UNKNOWN
                             : env_entry_matches_any(state, running)   ? ALLOCATION_RUNNING
                             : env_entry_matches_any(state, suspended) ? ALLOCATION_SUSPENDED
                                                                       : ALLOCATION_ENDING;
    free(state);
    /* The job's own state is COMPLETING by now, whatever the cause. */
    if (question->result.state == ALLOCATION_ENDING)
        slurm_query((char *[]){"sinfo", "--noheader", "--all", "--states=down", "--format=down %N",
                               "--nodes", (char *) slurm_group_value("SLURM_JOB_NODELIST", -1),
                               NULL},
                    QUERY_SECONDS, on_failed_nodes, question);
    else
        conclude(question);
}

void slurm_ask_state(const scheduler_t *self, allocation_state_fn *answer, void *context)
{
    question_t question = {.answer = answer,
                           .context = context,
                           .result = {.state = ALLOCATION_UNKNOWN, .grace = UNKNOWN_KILL_WAIT}};
    slurm_query((char *[]){"squeue", "--noheader", "--all", "--states=all", "--format=%A %T %L",
                           "--jobs", (char *) slurm_leader_id(), NULL},
                QUERY_SECONDS, on_state, xmemdup(&question, sizeof question));
}
