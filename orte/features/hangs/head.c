/* Decides when a session's ranks are watched, and what follows, by the table `life`. */
#include "opal/util/machine.h"
#include "opal/util/text.h"
#include "orte/features/hangs/culprits.h"
#include "orte/features/stacks/groups.h"
#include "orte/head/parts.h"
#include "orte/hooks/hooks.h"

/* A watch begins after this share of its own length has passed without a sign of progress. Each
 * watch may stop a rank for some milliseconds, so there is a least time too. */
#define QUIET_SHARE 0.25
#define LEAST_QUIET_SECONDS 2.0

enum { RESTING = 1 << 0, WATCHING = 1 << 1, TRACING = 1 << 2 };
enum {
    PROGRESS_SEEN = 1 << 0,
    QUIET_FOR_LONG = 1 << 1,
    HANG_IS_NEWS = 1 << 2,
    NOTHING_TO_SAY = 1 << 3,
    REPORTED = 1 << 4,
};

typedef struct {
    uint32_t id;
    idset_t by_finding[FINDINGS];
} watched_job_t;

typedef struct {
    const head_parts_t *head;
    const owner_t *owner;
    machine_t life;
    double last_progress;
    watch_t *timer;
    bool has_reported; /* since the last progress */
    /* Of the latest watch */
    uint32_t number;
    double seconds;
    size_t hosts_awaited;
    watched_job_t *jobs;
    size_t job_count;
} hangs_t;

static const job_params_t *params_of(const hangs_t *hangs)
{
    return &hangs->owner->submission->options.params;
}

/* With both settings, the watch that may end the job begins after the report. */
static double next_length(const hangs_t *hangs)
{
    double timeout = params_of(hangs)->errmgr_hang_timeout,
           report = params_of(hangs)->errmgr_report_hang;
    return timeout == 0 || (report > 0 && report < timeout && !hangs->has_reported) ? report
                                                                                    : timeout;
}

static double quiet_seconds(const hangs_t *hangs)
{
    return MAX(QUIET_SHARE * next_length(hangs), LEAST_QUIET_SECONDS);
}

static void forget_findings(hangs_t *hangs)
{
    for (size_t i = 0; i < hangs->job_count; i++)
        for (finding_t finding = 0; finding < FINDINGS; finding++)
            idset_clear(&hangs->jobs[i].by_finding[finding]);
    free(hangs->jobs);
    hangs->jobs = NULL;
    hangs->job_count = 0;
}

static void rest(void *context)
{
    hangs_t *hangs = context;
    reducer_cancel(hangs->head->reducer, hangs);
    forget_findings(hangs);
    timer_set(hangs->timer, quiet_seconds(hangs));
}

static void tell_daemons(const hangs_t *hangs, double seconds)
{
    FOR_EACH_RUNNING (job, hangs->head->jobs, hangs->owner)
        job_tell(
            job, DAEMON_ALL,
            (message_t){.type = MSG_WATCH,
                        .payload = &(watch_order_t){.number = hangs->number, .seconds = seconds}});
}

static void begin_watch(void *context)
{
    hangs_t *hangs = context;
    hangs->number++;
    hangs->seconds = next_length(hangs);
    hangs->hosts_awaited = 0;
    FOR_EACH_RUNNING (job, hangs->head->jobs, hangs->owner) {
        const roster_t *roster = &job->description->roster;
        *APPEND(hangs->jobs, hangs->job_count) = (watched_job_t){.id = job->description->id};
        for (size_t i = 0; i < roster->host_count; i++)
            hangs->hosts_awaited += job_is_busy_on(job, roster->hosts[i]);
    }
    tell_daemons(hangs, hangs->seconds);
}

static void end_watch(void *hangs)
{
    tell_daemons(hangs, 0);
    rest(hangs);
}

static size_t count_findings(const hangs_t *hangs, finding_t finding)
{
    size_t count = 0;
    for (size_t i = 0; i < hangs->job_count; i++)
        count += hangs->jobs[i].by_finding[finding].count;
    return count;
}

/* The likeliest finding that leaves doubt, or FINDING_WAITS. */
static finding_t find_doubt(const hangs_t *hangs)
{
    finding_t finding = FINDINGS - 1;
    while (finding > FINDING_WAITS &&
           !(finding_leaves_doubt(finding) && count_findings(hangs, finding) > 0))
        finding--;
    return finding;
}

static bool ends_job(const hangs_t *hangs)
{
    return hangs->seconds == params_of(hangs)->errmgr_hang_timeout &&
           find_doubt(hangs) == FINDING_WAITS;
}

static phrase_t describe_culprits(const running_job_t *job, const culprits_t *culprits)
{
    if (culprits->ranks.count == 0)
        return phrase_of("no rank stands out");
    bool is_one = culprits->ranks.count == 1;
    return phrase_of(
        "the likely cause is %s, which %s",
        job_describe_ranks(job, idset_of(culprits->ranks.items, culprits->ranks.count)).text,
        finding_describe(culprits->finding, is_one));
}

static phrase_t describe_sequel(const hangs_t *hangs)
{
    finding_t doubt = find_doubt(hangs);
    if (doubt != FINDING_WAITS)
        return phrase_of(". The job goes on, as a rank that %s may be healthy",
                         finding_describe(doubt, true));
    return phrase_of("%s", ends_job(hangs) ? "" : ". The job goes on");
}

/* Returns the failure that this job would end the session with. */
static failure_t report_job(const hangs_t *hangs, const watched_job_t *watched,
                            const stacks_t *stacks, finding_t *finding)
{
    const running_job_t *job = jobs_find(hangs->head->jobs, watched->id);
    stacks_t groups = groups_make(stacks, job);
    culprits_t culprits = culprits_find(watched->by_finding, &groups);
    groups_put_first(&groups, &culprits.ranks);
    groups_report(job, &groups,
                  phrase_of("no rank has been seen to make progress for %g s; %s%s", hangs->seconds,
                            describe_culprits(job, &culprits).text, describe_sequel(hangs).text)
                      .text);
    failure_t failure = {
        .kind = FAILURE_HANG, .job = watched->id, .rank = RANK_ALL, .host = DAEMON_UNKNOWN};
    if (culprits.ranks.count > 0) {
        failure.rank = culprits.ranks.items[0];
        failure.host = job->description->map.host[failure.rank];
    }
    *finding = culprits.ranks.count > 0 ? culprits.finding : FINDING_PROGRESS;
    idset_clear(&culprits.ranks);
    groups_clear(&groups);
    return failure;
}

static void on_stacks(void *context, void *stacks)
{
    hangs_t *hangs = context;
    failure_t cause = {0};
    finding_t likeliest = FINDING_PROGRESS;
    for (size_t i = 0; i < hangs->job_count; i++) {
        finding_t finding;
        failure_t failure = report_job(hangs, &hangs->jobs[i], stacks, &finding);
        cause = i == 0 || finding > likeliest ? failure : cause;
        likeliest = MAX(likeliest, finding);
    }
    phrase_t time = phrase_of("%g s", hangs->seconds);
    cause.detail = time.text;
    bool fails = ends_job(hangs);
    hangs->has_reported = true;
    machine_raise(&hangs->life, REPORTED);
    if (fails)
        owner_fail(hangs->owner, &cause);
}

static void take_stacks(void *context)
{
    hangs_t *hangs = context;
    reducer_ask(hangs->head->reducer, &stacks_question,
                &(stacks_wanted_t){.session = hangs->owner->session, .is_gentle = !ends_job(hangs)},
                STACKS_SECONDS, on_stacks, hangs);
}

/* clang-format off */
static const transition_t life[] = {
    {RESTING,  QUIET_FOR_LONG,           begin_watch, WATCHING},
    {WATCHING, PROGRESS_SEEN,            end_watch,   RESTING},
    {WATCHING, NOTHING_TO_SAY,           rest,        RESTING},
    {WATCHING, HANG_IS_NEWS,             take_stacks, TRACING},
    {TRACING,  REPORTED | PROGRESS_SEEN, rest,        RESTING},
    {0},
};
/* clang-format on */

static void note_progress(hangs_t *hangs)
{
    hangs->last_progress = loop_now(hangs->head->loop);
    hangs->has_reported = false;
    machine_raise(&hangs->life, PROGRESS_SEEN);
}

static void on_timer(void *context)
{
    hangs_t *hangs = context;
    double left = hangs->last_progress + quiet_seconds(hangs) - loop_now(hangs->head->loop);
    if (left > 0)
        timer_set(hangs->timer, left);
    else if (hangs->owner->is_ending || !jobs_next(hangs->head->jobs, hangs->owner, NULL))
        timer_set(hangs->timer, quiet_seconds(hangs));
    else
        machine_raise(&hangs->life, QUIET_FOR_LONG);
}

/* A job whose ranks are all stopped has been suspended. */
static bool is_suspended(const hangs_t *hangs)
{
    for (finding_t finding = 0; finding < FINDINGS; finding++)
        if (finding != FINDING_STOPPED && count_findings(hangs, finding) > 0)
            return false;
    return true;
}

static void on_watched(void *context, message_t *message)
{
    hangs_t *hangs = context;
    const findings_of_host_t *findings = message->payload;
    if (findings->number != hangs->number || !machine_is_in(&hangs->life, WATCHING))
        return;
    if (findings->count == 0) {
        note_progress(hangs);
        return;
    }
    uint32_t size = jobs_find(hangs->head->jobs, message->job)->description->map.size;
    for (watched_job_t *job = hangs->jobs; job < hangs->jobs + hangs->job_count; job++)
        for (size_t i = 0; job->id == message->job && i < findings->count; i++)
            if (findings->items[i].rank < size)
                idset_add(&job->by_finding[findings->items[i].finding], findings->items[i].rank);
    if (--hangs->hosts_awaited > 0)
        return;
    bool is_news = !hangs->owner->is_ending && !is_suspended(hangs) &&
                   (ends_job(hangs) || !hangs->has_reported);
    machine_raise(&hangs->life, is_news ? HANG_IS_NEWS : NOTHING_TO_SAY);
}

static void on_output(void *hangs, message_t *message)
{
    note_progress(hangs);
}

static void launch(void *hangs, const running_job_t *job)
{
    note_progress(hangs);
}

static void host_done(void *hangs, const running_job_t *job, uint32_t daemon)
{
    note_progress(hangs);
}

static void *create(const head_parts_t *head, const owner_t *owner)
{
    static const handler_t messages[] = {{MSG_WATCHED, on_watched}, {MSG_OUTPUT, on_output}, {0}};
    if (!features_find(&owner->submission->features, &hangs_feature))
        return NULL;
    hangs_t *hangs = NEW(hangs_t);
    *hangs = (hangs_t){.head = head,
                       .owner = owner,
                       .life = {.table = life, .owner = hangs, .state = RESTING},
                       .timer = watch_timer(head->loop, on_timer, hangs)};
    dispatcher_add(owner->reports, messages, hangs);
    rest(hangs);
    return hangs;
}

static void destroy(void *state)
{
    hangs_t *hangs = state;
    reducer_cancel(hangs->head->reducer, hangs);
    forget_findings(hangs);
    watch_destroy(hangs->timer);
    free(hangs);
}

HEAD_HOOKS(hangs,
           .session = {
               .create = create, .destroy = destroy, .launch = launch, .host_done = host_done})
