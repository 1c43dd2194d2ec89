/* rollcall ps */
#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "opal/util/json.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/iof/stdin_passing.h"
#include "orte/net/rendezvous.h"
#include "orte/tools/cli/client.h"
#include "orte/tools/rollcall/commands.h"

static const char usage[] =
    "usage: rollcall ps [--json]\n"
    "Shows your jobs that were started from this host or have a daemon on it: their ranks,\n"
    "and any collective that is waiting, with who is missing from it.\n";

enum { PATIENCE_SECONDS = 6 };

/* NULL if that launch has just ended, or does not answer. */
static char *ask(const char *socket_name, bool as_json)
{
    int fd = rendezvous_connect(socket_name);
    if (fd < 0)
        return NULL;
    struct ucred peer = {0};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = PATIENCE_SECONDS},
               sizeof(struct timeval));

    char *report = NULL;
    errno = 0;
    if (client_ask(fd, &(message_t){MSG_STATUS, .as_json = as_json}, &report) < 0 &&
        errno == EAGAIN)
        log_notice("the daemon with pid %d does not answer; it or its mpirun's is frozen",
                   peer.pid);
    close(fd);
    return report;
}

/* A launch may have both its head and a daemon here. Their names end alike. */
static strv_t find_launches(void)
{
    strv_t sockets = rendezvous_find(""), keys = {0}, chosen = {0};
    for (size_t i = 0; i < sockets.count; i++) {
        if (!strstr(sockets.items[i], "/dvm/") && strstr(sockets.items[i], "/" STDIN_LABEL "/"))
            continue;
        if (!strv_contains(&keys, basename(sockets.items[i]))) {
            strv_add(&keys, basename(sockets.items[i]));
            strv_add(&chosen, sockets.items[i]);
        }
    }
    strv_clear(&keys);
    strv_clear(&sockets);
    return chosen;
}

static void merge(json_t *all, const char *report)
{
    json_t *parsed = json_loads(report, 0, NULL), *list;
    const char *key;
    json_object_foreach(all, key, list) json_array_extend(list, json_object_get(parsed, key));
    json_decref(parsed);
}

int ps_main(char **words)
{
    const char *json = NULL;
    problem_t problem;
    if (!read_flags(words, (flag_t[]){{"--json", &json, true}, {0}}, usage, NULL, 0, NULL,
                    &problem))
        return problem_report(&problem);
    signal(SIGPIPE, SIG_IGN);
    strv_t launches = find_launches();
    json_t *all = json_pack("{s[] s[]}", "jobs", "dvms");
    bool any = false;
    for (size_t i = 0; i < launches.count; i++) {
        char *report = ask(launches.items[i], json);
        if (report && json)
            merge(all, report);
        else if (report)
            fputs(report, stdout);
        any |= report && *report;
        free(report);
    }
    if (json)
        json_print(json_incref(all));
    else if (!any)
        puts("no jobs");
    json_decref(all);
    strv_clear(&launches);
    return 0;
}
