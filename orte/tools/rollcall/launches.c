#include "orte/tools/rollcall/launches.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/features/stacks/stacks.h"
#include "orte/iof/stdin_passing.h"
#include "orte/net/rendezvous.h"
#include "orte/tools/cli/client.h"

enum { PATIENCE_SECONDS = 8 };

int inquiry_patience(const inquiry_t *inquiry)
{
    const stacks_options_t *stacks = features_find(&inquiry->features, &stacks_feature);
    return PATIENCE_SECONDS + (stacks ? (int) stacks_patience(stacks) : 0);
}

int target_ask(const target_t *target, const message_t *request, char **output)
{
    int fd = rendezvous_connect(target->socket);
    if (fd < 0)
        return -1;
    int seconds =
        request->type == MSG_STATUS ? inquiry_patience(&request->inquiry) : PATIENCE_SECONDS;
    struct ucred peer = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = seconds},
               sizeof(struct timeval));
    errno = 0;
    int status = client_ask(fd, request, output);
    bool is_frozen = status < 0 && errno == EAGAIN;
    if (is_frozen)
        log_notice("the daemon with pid %d does not answer; it or its mpirun's is frozen",
                   peer.pid);
    close(fd);
    return is_frozen ? TARGET_FROZEN : status;
}

static bool is_heads(const char *socket)
{
    const char *label = strchr(socket + strlen("rollcall/"), '/');
    return label && (after_prefix(label, "/job/") || after_prefix(label, "/dvm/"));
}

/* A launch may have both its head and a daemon here. Their names end alike. */
static targets_t list_local_launches(bool everybodys)
{
    strv_t sockets = everybodys ? rendezvous_find_everybodys() : rendezvous_find(""), keys = {0};
    targets_t launches = {0};
    for (size_t i = 0; i < 2 * sockets.count; i++) {
        const char *socket = sockets.items[i < sockets.count ? i : i - sockets.count];
        bool has_its_turn =
            i < sockets.count ? is_heads(socket) : !strstr(socket, "/" STDIN_LABEL "/");
        char *key = xasprintf("%u %s", rendezvous_owner(socket), basename(socket));
        if (has_its_turn && !strv_contains(&keys, key)) {
            strv_add(&keys, key);
            *APPEND(launches.items, launches.count) = (target_t){.socket = xstrdup(socket)};
        }
        free(key);
    }
    strv_clear(&keys);
    strv_clear(&sockets);
    return launches;
}

static uint32_t number_in(const json_t *job, const char *key)
{
    return (uint32_t) json_integer_value(json_object_get(job, key));
}

static bool has_value(const json_t *job, const char *key, const char *wanted)
{
    const char *text = json_string_value(json_object_get(job, key));
    uint32_t number;
    return !wanted ||
           (text ? same_text(text, wanted)
                 : parse_count(wanted, 1, UINT32_MAX, &number) && number == number_in(job, key));
}

/* Appends a report's jobs, each with one more field. Takes the report and the value. */
static void take_jobs(json_t *all, char *report, const char *key, json_t *value)
{
    json_t *parsed = json_loads(report ? report : "", 0, NULL),
           *jobs = json_object_get(parsed, "jobs");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        json_object_set(json_array_get(jobs, i), key, value);
    json_array_extend(all, jobs);
    json_decref(parsed);
    json_decref(value);
    free(report);
}

/* Each gets the name of its launch's socket. */
static json_t *list_local_jobs(bool everybodys, bool *is_incomplete)
{
    targets_t launches = list_local_launches(everybodys);
    json_t *all = json_array();
    for (size_t i = 0; i < launches.count; i++) {
        char *report = NULL;
        *is_incomplete |=
            target_ask(&launches.items[i],
                       &(message_t){.type = MSG_STATUS,
                                    .inquiry = {.as_json = true, .kind = INQUIRY_JOBS}},
                       &report) == TARGET_FROZEN;
        take_jobs(all, report, "socket", json_from_text(launches.items[i].socket));
    }
    targets_clear(&launches);
    return all;
}

static void add_target(targets_t *targets, const json_t *job, const batch_jobs_t *batch_jobs)
{
    const char *socket = json_string_value(json_object_get(job, "socket"));
    target_t target = {.session = number_in(job, "session"),
                       .job_number = number_in(job, "job"),
                       .pid = number_in(job, "pid")};
    if (batch_jobs)
        target.batch_job = batch_jobs->items[number_in(job, "batch_job")];
    for (const target_t *other = targets->items; other < targets->items + targets->count; other++)
        if (other->session == target.session &&
            (batch_jobs
                 ? other->pid == target.pid && same_text(other->batch_job.id, target.batch_job.id)
                 : same_text(other->socket, socket)))
            return;
    target.socket = batch_jobs ? NULL : xstrdup(socket);
    *APPEND(targets->items, targets->count) = target;
}

/* Takes the jobs. `batch_jobs` is NULL for those of this host. */
static void add_matches(targets_t *targets, json_t *jobs, const char *wanted,
                        const batch_jobs_t *batch_jobs)
{
    static const char *const keys[] = {"name", "scheduler_job", "pid", "job"};
    for (size_t k = 0; k < COUNT_OF(keys) && targets->count == 0; k++) {
        targets->are_named = wanted && k == 0;
        for (size_t i = 0; i < json_array_size(jobs); i++)
            if (has_value(json_array_get(jobs, i), keys[k], wanted))
                add_target(targets, json_array_get(jobs, i), batch_jobs);
    }
    json_decref(jobs);
}

/* Each gets the index of its scheduler's job. */
static json_t *list_jobs_inside(const batch_jobs_t *batch_jobs, bool *is_incomplete)
{
    json_t *all = json_array();
    for (size_t i = 0; i < batch_jobs->count; i++) {
        strv_t words = {0};
        strv_extend(&words, (char *[]){"ps", "--brief", "--json", batch_jobs->items[i].id, NULL});
        char *report;
        int status = batch_job_ask(&batch_jobs->items[i], &words, PATIENCE_SECONDS, &report);
        *is_incomplete |= status != 0 && status != STATUS_REFUSED;
        take_jobs(all, report, "batch_job", json_integer((json_int_t) i));
        strv_clear(&words);
    }
    return all;
}

static void add_whole(targets_t *targets, const batch_job_t *batch_job)
{
    *APPEND(targets->items, targets->count) = (target_t){.batch_job = *batch_job};
}

static void find_in_batch_jobs(targets_t *targets, const char *wanted, bool everybodys)
{
    batch_jobs_t jobs = batch_jobs_list(everybodys ? wanted : NULL);
    if (everybodys && wanted && jobs.count == 0 && !jobs.is_incomplete)
        jobs = batch_jobs_list(NULL);
    targets->is_incomplete |= jobs.is_incomplete;
    for (size_t i = 0; wanted && i < jobs.count; i++)
        if (same_text(wanted, jobs.items[i].id) || same_text(wanted, jobs.items[i].shown_id))
            add_whole(targets, &jobs.items[i]);
    if (targets->count == 0 && jobs.count > MOST_JOBS_ENTERED)
        targets->unentered = jobs.count;
    else if (targets->count == 0)
        add_matches(targets, list_jobs_inside(&jobs, &targets->is_incomplete), wanted, &jobs);
    free(jobs.items);
}

targets_t targets_find_jobs(const char *wanted, search_t search)
{
    targets_t targets = {0};
    add_matches(&targets, list_local_jobs(search.everybodys, &targets.is_incomplete), wanted, NULL);
    if (targets.count == 0 && !search.here)
        find_in_batch_jobs(&targets, wanted, search.everybodys);
    return targets;
}

static bool has_job_in(const json_t *jobs, const batch_job_t *batch_job)
{
    for (size_t i = 0; i < json_array_size(jobs); i++)
        if (has_value(json_array_get(jobs, i), "scheduler_job", batch_job->id))
            return true;
    return false;
}

/* A scheduler's job that has a launch here, as after salloc, is not listed a second time. */
targets_t targets_list_launches(search_t search)
{
    targets_t targets = list_local_launches(search.everybodys);
    batch_jobs_t batch_jobs = search.here ? (batch_jobs_t){0} : batch_jobs_list(NULL);
    json_t *local_jobs = batch_jobs.count > 0 ? list_local_jobs(false, &(bool){false}) : NULL;
    targets.is_incomplete = batch_jobs.is_incomplete;
    for (size_t i = 0, entered = 0; i < batch_jobs.count; i++) {
        if (has_job_in(local_jobs, &batch_jobs.items[i]))
            continue;
        if (entered++ < MOST_JOBS_ENTERED)
            add_whole(&targets, &batch_jobs.items[i]);
        else
            targets.unentered++;
    }
    json_decref(local_jobs);
    free(batch_jobs.items);
    return targets;
}

void target_add_name(const target_t *target, strv_t *words)
{
    strv_take(words, target->pid ? xasprintf("%u", target->pid) : xstrdup(target->batch_job.id));
}

bool targets_check(const targets_t *targets, const char *wanted, bool needs_one, problem_t *problem)
{
    if (targets->count == 0 && targets->is_incomplete)
        return fail_with(problem, STATUS_RUNTIME, "the job may be among those that cannot be seen");
    if (targets->count == 0 && targets->unentered > 0)
        return refuse(problem,
                      "that could be in any of your %zu scheduler's jobs; give the id of one",
                      targets->unentered);
    if (targets->count == 0)
        return refuse(problem,
                      "you have no job %s%sthat can be seen from this host; `rollcall ps` lists "
                      "those that there are",
                      wanted ? wanted : "", wanted ? " " : "");
    return targets->count == 1 || (targets->are_named && !needs_one) ||
           refuse(problem,
                  "that could be any of %zu jobs; give the pid of its mpirun, such as %u, as "
                  "`rollcall ps` shows it",
                  targets->count, targets->items[0].pid);
}

void targets_clear(targets_t *targets)
{
    for (size_t i = 0; i < targets->count; i++)
        free(targets->items[i].socket);
    free(targets->items);
    *targets = (targets_t){0};
}
