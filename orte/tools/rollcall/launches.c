#include "orte/tools/rollcall/launches.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/iof/stdin_passing.h"
#include "orte/net/rendezvous.h"
#include "orte/tools/cli/client.h"

enum { PATIENCE_SECONDS = 8, PATIENCE_FOR_STACKS = 32 };

int target_ask(const target_t *target, const message_t *request, char **output)
{
    int fd = rendezvous_connect(target->socket);
    if (fd < 0)
        return -1;
    bool is_slow = request->type == MSG_STATUS && request->inquiry.kind == INQUIRY_FEATURES;
    struct ucred peer = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO,
               &(struct timeval){.tv_sec = is_slow ? PATIENCE_FOR_STACKS : PATIENCE_SECONDS},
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
targets_t targets_list_launches(bool everybodys)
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

/* Each gets the name of its launch's socket. */
static json_t *list_jobs(bool everybodys, bool *is_incomplete)
{
    targets_t launches = targets_list_launches(everybodys);
    json_t *all = json_array();
    for (size_t i = 0; i < launches.count; i++) {
        char *report = NULL;
        *is_incomplete |=
            target_ask(&launches.items[i],
                       &(message_t){.type = MSG_STATUS,
                                    .inquiry = {.as_json = true, .kind = INQUIRY_JOBS}},
                       &report) == TARGET_FROZEN;
        json_t *parsed = json_loads(report ? report : "", 0, NULL),
               *jobs = json_object_get(parsed, "jobs");
        for (size_t j = 0; j < json_array_size(jobs); j++)
            json_object_set_new(json_array_get(jobs, j), "socket",
                                json_from_text(launches.items[i].socket));
        json_array_extend(all, jobs);
        json_decref(parsed);
        free(report);
    }
    targets_clear(&launches);
    return all;
}

static void add_target(targets_t *targets, const json_t *job)
{
    const char *socket = json_string_value(json_object_get(job, "socket"));
    uint32_t session = number_in(job, "session");
    for (size_t i = 0; socket && i < targets->count; i++)
        if (targets->items[i].session == session && same_text(targets->items[i].socket, socket))
            return;
    if (socket)
        *APPEND(targets->items, targets->count) = (target_t){.socket = xstrdup(socket),
                                                             .session = session,
                                                             .job_number = number_in(job, "job"),
                                                             .pid = number_in(job, "pid")};
}

targets_t targets_find_jobs(const char *wanted, bool everybodys)
{
    static const char *const keys[] = {"name", "scheduler_job", "pid", "job"};
    targets_t targets = {0};
    json_t *jobs = list_jobs(everybodys, &targets.is_incomplete);
    for (size_t k = 0; k < COUNT_OF(keys) && targets.count == 0; k++) {
        targets.are_named = wanted && k == 0;
        for (size_t i = 0; i < json_array_size(jobs); i++)
            if (has_value(json_array_get(jobs, i), keys[k], wanted))
                add_target(&targets, json_array_get(jobs, i));
    }
    json_decref(jobs);
    return targets;
}

bool targets_check(const targets_t *targets, const char *wanted, bool needs_one, problem_t *problem)
{
    if (targets->count == 0 && targets->is_incomplete)
        return fail_with(problem, STATUS_RUNTIME, "the job may belong to that daemon");
    if (targets->count == 0)
        return refuse(problem,
                      "you have no job %s%son this host; `rollcall ps` lists those that there are",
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
