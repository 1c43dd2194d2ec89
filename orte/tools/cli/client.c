#include "orte/tools/cli/client.h"

#include <unistd.h>

#include "opal/util/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/oob/rendezvous.h"

char *client_dvm_name(const char *given, problem_t *problem)
{
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    if (!given) /* two of a user's Slurm jobs may share a host */
        return getenv("SLURM_JOB_ID") ? xasprintf("slurm-%.20s", getenv("SLURM_JOB_ID"))
                                      : xstrdup("default");
    if (*given && strlen(given) <= RENDEZVOUS_LONGEST_LABEL && !given[strspn(given, allowed)])
        return xstrdup(given);
    problem_set(problem, STATUS_REFUSED,
                "a name for standing daemons is up to %d letters, digits, dots, dashes and "
                "underscores, not \"%s\"",
                RENDEZVOUS_LONGEST_LABEL, given);
    return NULL;
}

static void explain_absence(const char *name, problem_t *problem)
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
        explain_absence(name, problem);
    strv_clear(&sockets);
    free(prefix);
    return fd;
}

int client_ask(int fd, packer_t *request, char **output)
{
    bytes_t *frame = message_finish(request, 0, 0);
    bool sent = rendezvous_send_stdio(fd) && write_fully(fd, frame->data, frame->size);
    bytes_unref(frame);
    int status = -1;
    for (; sent && status < 0 && (frame = frame_read(fd)); bytes_unref(frame)) {
        message_t message = message_open(frame);
        if (message.type == MSG_NOTICE)
            log_notice("%s", unpack_text(&message.body));
        if (message.type != MSG_FINISHED)
            continue;
        status = (int) unpack_below(&message.body, 256);
        if (output)
            *output = xasprintf("%.*s", (int) message.body.rest.size,
                                (const char *) message.body.rest.data);
    }
    return status;
}

void client_await_exit(int fd)
{
    for (bytes_t *frame; (frame = frame_read(fd));)
        bytes_unref(frame);
    close(fd);
}
