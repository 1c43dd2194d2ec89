#include "orte/head/start.h"

#include "opal/sys/children.h"
#include "opal/sys/files.h"
#include "opal/util/log.h"
#include "orte/head/head.h"
#include "orte/head/setup.h"
#include "orte/net/client_listener.h"
#include "orte/net/stream.h"
#include "orte/odls/leftovers.h"
#include "orte/platform/host.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    loop_t *loop;
    head_t *head;
    client_listener_t *listener;
} head_process_t;

static void admit(void *context, link_t *link, int fds[RENDEZVOUS_FDS])
{
    const head_process_t *process = context;
    head_admit(process->head, link,
               (client_stdio_t){thread_writer_create(process->loop, &fds[STDOUT_FILENO]),
                                fds[STDIN_FILENO]});
}

static void on_exiting(void *context)
{
    client_listener_close(((head_process_t *) context)->listener);
}

static void on_finished(void *context)
{
    loop_stop(((head_process_t *) context)->loop);
}

static void tell_users(void *head, const char *line)
{
    head_tell(head, line);
}

/* Checked after we listen, so that two heads that start together cannot both miss the other. */
static void insist_on_name(head_t *head, const char *label, const char *name)
{
    char *prefix = xasprintf("%s/", label);
    strv_t sockets = rendezvous_find(prefix);
    size_t ours = 0;
    for (size_t i = 0; i < sockets.count; i++) {
        int fd = rendezvous_connect(sockets.items[i]);
        ours += fd >= 0;
        fd_close(&fd);
    }
    strv_clear(&sockets);
    free(prefix);
    char *why = xasprintf(
        "standing daemons named \"%s\" are running already; stop them, or choose another --name",
        name);
    if (ours > 1)
        head_stop(head,
                  &(failure_t){.kind = FAILURE_LAUNCH, .status = STATUS_REFUSED, .detail = why});
    free(why);
}

static _Noreturn void run(head_plan_t *plan, fleet_t *fleet, int client)
{
    static head_process_t process;
    int fds[RENDEZVOUS_FDS];
    const host_entry_t *own = plan_own_host(plan, fleet);
    plan->own_cores = own && own->slots == 0 && own->slot_level == LEVEL_HOST
                          ? hardware_count_cores_quickly()
                          : 0;
    plan->env = platform_prepare_process();
    process.loop = loop_create();
    process.head = head_create(
        platform_create(process.loop, fleet, DAEMON_HEAD, &plan->env), plan, fleet,
        &(head_handlers_t){.exiting = on_exiting, .finished = on_finished, .context = &process});
    char *label = plan->dvm_name ? xasprintf("dvm/%s", plan->dvm_name) : xstrdup("job");
    process.listener = client_listener_create(process.loop, label, &fleet->id, admit, &process);
    if (!rendezvous_receive_stdio(client, fds))
        platform_exit_process(STATUS_RUNTIME);
    admit(&process, stream_link(process.loop, client), fds);
    log_set_sink(tell_users, process.head);
    if (plan->dvm_name)
        insist_on_name(process.head, label, plan->dvm_name);
    free(label);
    loop_run(process.loop);
    platform_exit_process(0);
}

/* Detaching keeps the terminal's signals, and a kill of mpirun's process group, away. A
 * client's descriptors come through the socket, so none that was inherited is kept open. */
static int detach(int client, bool standing)
{
    const scheduler_t *scheduler = scheduler_named(scheduler_around_us());
    if (scheduler && scheduler->tracks_sessions)
        children_keep_session();
    process_detach();
    prctl(PR_SET_NAME, "rollcalld");
    int null = open("/dev/null", O_RDWR);
    dup2(null, STDIN_FILENO);
    dup2(standing ? null : STDERR_FILENO, STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    int kept = STDERR_FILENO + 1;
    if (client != kept)
        dup3(client, kept, O_CLOEXEC);
    fd_close_from(kept + 1);
    return kept;
}

/* A scheduler that signals mpirun's descendants would reach the agent, which passes some signals on
 * and ends the daemons for others. So the head is then nobody's descendant. */
static pid_t fork_orphan(const int ends[2])
{
    pid_t middle = fork(), pid = -1;
    if (middle == 0 && (pid = fork()) != 0)
        _exit(!write_fully(ends[1], &pid, sizeof pid));
    if (middle > 0) {
        waitpid(middle, NULL, 0);
        recv(ends[0], &pid, sizeof pid, MSG_DONTWAIT);
    }
    return pid;
}

int head_start(head_plan_t *plan, pid_t *pid, problem_t *problem)
{
    fleet_t fleet = {0};
    int ends[2] = {-1, -1};
    if (setup_fleet(plan, &fleet, problem)) {
        leftovers_share();
        fflush(NULL);
        *pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 ? -1
               : fleet.daemons.agent_passes_signals                          ? fork_orphan(ends)
                                                                             : fork();
        if (*pid == 0)
            run(plan, &fleet, detach(ends[1], fleet.standing));
        if (*pid < 0) {
            problem_set(problem, STATUS_RUNTIME, "cannot start a process: %s",
                        child_error_text(errno));
            fd_close(&ends[0]);
        }
    }
    fd_close(&ends[1]);
    fleet_clear(&fleet);
    return ends[0];
}
