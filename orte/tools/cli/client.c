#include "orte/tools/cli/client.h"

#include <fcntl.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/mca/ras/base/scheduler.h"
#include "orte/net/rendezvous.h"

char *client_dvm_name(const char *given, problem_t *problem)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    if (!given) { /* two of a user's batch jobs may share a host */
        const char *scheduler = scheduler_around_us();
        return scheduler ? xasprintf("%s-%.20s", scheduler, scheduler_named(scheduler)->job_id())
                         : xstrdup("default");
    }
    if (*given && strlen(given) <= RENDEZVOUS_LONGEST_LABEL && !given[strspn(given, allowed)])
        return xstrdup(given);
    problem_set(problem, STATUS_REFUSED,
                "a name for standing daemons is up to %d letters, digits, dots, dashes and "
                "underscores, not \"%s\"",
                RENDEZVOUS_LONGEST_LABEL, given);
    return NULL;
}

static void explain_no_dvm(const char *name, problem_t *problem)
{
    strv_t sockets = rendezvous_find("dvm/"), names = {0};
    for (size_t i = 0; i < sockets.count; i++) {
        const char *other = strstr(sockets.items[i], "/dvm/") + strlen("/dvm/");
        strv_take(&names, xstrndup(other, strcspn(other, "/")));
    }
    char *others = strv_join(&names, ", ");
    problem_set(problem, STATUS_REFUSED,
                "you have no standing daemons named \"%s\" that were started on this host%s%s",
                name, *others ? ", only " : "", others);
    free(others);
    strv_clear(&names);
    strv_clear(&sockets);
}

int client_connect_dvm(const char *name, problem_t *problem)
{
    char *prefix = xasprintf("dvm/%s/", name);
    strv_t sockets = rendezvous_find(prefix);
    int fd = -1;
    for (size_t i = 0; fd < 0 && i < sockets.count; i++)
        fd = rendezvous_connect(sockets.items[i]);
    if (fd < 0)
        explain_no_dvm(name, problem);
    strv_clear(&sockets);
    free(prefix);
    return fd;
}

int client_take_reply(bytes_t *frame, char **output)
{
    message_t message;
    int status = -1;
    bool is_sound = message_decode(span_of(frame), (span_t){0}, 0, &message);
    if (is_sound && message.type == MSG_NOTICE) {
        char *text = xstrdup(message.text); /* which may be another user's */
        log_notice("%s", text);
        free(text);
    }
    if (is_sound && message.type == MSG_FINISHED)
        status = message.finished.status;
    if (status >= 0 && output)
        *output = xasprintf("%.*s", (int) message.finished.output.size,
                            (const char *) message.finished.output.data);
    message_release(&message);
    return status;
}

bool client_send_more(int fd, const message_t *request)
{
    frame_t frame = message_encode(request);
    bool sent = write_fully(fd, frame.head->data, frame.head->size);
    frame_unref(frame);
    return sent;
}

/* The other end may be another user's, so it gets none of our own descriptors. */
bool client_send(int fd, const message_t *request)
{
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    bool sent = rendezvous_send_fds(fd, (int[]){null, null, null}) && client_send_more(fd, request);
    fd_close(&null);
    return sent;
}

int client_ask(int fd, const message_t *request, char **output)
{
    bool sent = client_send(fd, request);
    int status = -1;
    for (bytes_t *reply; sent && status < 0 && (reply = frame_read(fd)); bytes_unref(reply))
        status = client_take_reply(reply, output);
    return status;
}

void client_await_exit(int fd)
{
    for (bytes_t *frame; (frame = frame_read(fd));)
        bytes_unref(frame);
    close(fd);
}
