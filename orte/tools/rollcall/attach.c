/* rollcall attach */
#include <errno.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/bounds.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/features/attach/attach.h"
#include "orte/net/rendezvous.h"
#include "orte/net/stream.h"
#include "orte/tools/cli/client.h"
#include "orte/tools/rollcall/commands.h"
#include "orte/tools/rollcall/launches.h"

static const char usage[] =
    "usage: rollcall attach RANK [JOB] [--here]\n"
    "Runs gdb on a rank, on whichever host that is, and connects it to this terminal. When you "
    "leave\n"
    "gdb, the rank goes on. JOB and --here are as for ps, and JOB is needed if you have several.\n";

typedef struct {
    loop_t *loop;
    link_t *link;
    watch_t *keyboard;
    problem_t ending; /* with any words for the user */
} relay_t;

static void on_keys(void *context)
{
    const relay_t *relay = context;
    uint8_t keys[4096];
    ssize_t got = read(STDIN_FILENO, keys, sizeof keys);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    link_send(relay->link,
              &(message_t){.type = MSG_KEYS,
                           .data = {.owner = NULL, .data = keys, .size = (size_t) MAX(got, 0)}});
    watch_enable(relay->keyboard, got > 0);
}

static void on_message(void *context, message_t *message)
{
    relay_t *relay = context;
    if (message->type == MSG_SCREEN) {
        write_fully(STDOUT_FILENO, message->data.data, message->data.size);
    } else if (message->type == MSG_NOTICE) {
        problem_set(&relay->ending, -1, "%s", message->text);
    } else if (message->type == MSG_FINISHED) {
        relay->ending.status = message->finished.status;
        loop_stop(relay->loop);
    }
}

static void on_closed(void *context, const char *why)
{
    relay_t *relay = context;
    if (relay->ending.status < 0)
        problem_set(&relay->ending, STATUS_RUNTIME, "the job has ended");
    loop_stop(relay->loop);
}

static void on_signal(void *context, signal_t signal)
{
    relay_t *relay = context;
    relay->ending.status = STATUS_SIGNAL_BASE + signal.number;
    loop_stop(relay->loop);
}

/* In raw mode, Ctrl-C and the editing keys go to gdb's own terminal. */
static int relay_terminal(int fd, bool is_terminal)
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    static relay_t relay = {.ending.status = -1};
    relay.loop = loop_create_for_files();
    relay.link = stream_link(relay.loop, fd);
    relay.keyboard = watch_fd(relay.loop, STDIN_FILENO, EV_READ, on_keys, &relay);
    link_listen(relay.link, MAX_FRAME_BYTES, &handlers, &relay);
    loop_on_signal(relay.loop, SIGTERM, on_signal, &relay);
    struct termios original, raw;
    if (is_terminal && tcgetattr(STDIN_FILENO, &original) == 0) {
        raw = original;
        cfmakeraw(&raw);
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    loop_run(relay.loop);
    if (is_terminal)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &original);
    return *relay.ending.text ? problem_report(&relay.ending) : relay.ending.status;
}

static int attach_remote(const target_t *target, uint32_t rank)
{
    strv_t words = {0};
    strv_add(&words, "attach");
    strv_addf(&words, "%u", rank);
    target_add_name(target, &words);
    int status = batch_job_run(&target->batch_job, &words,
                               isatty(STDIN_FILENO) ? ENTER_WITH_TERMINAL : ENTER_WITH_STDIN);
    strv_clear(&words);
    return status;
}

static int attach_local(const target_t *target, uint32_t rank)
{
    struct winsize size = {0};
    bool is_terminal = isatty(STDIN_FILENO);
    const char *type = getenv("TERM");
    ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    attach_t request = {.rank = rank,
                        .terminal = !is_terminal    ? ""
                                    : type && *type ? type
                                                    : "dumb",
                        .rows = size.ws_row,
                        .columns = size.ws_col,
                        .session = target->session,
                        .job_number = target->job_number};
    int fd = rendezvous_connect(target->socket);
    if (fd >= 0 && client_send(fd, &(message_t){.type = MSG_ATTACH, .payload = &request}))
        return relay_terminal(fd, is_terminal);
    log_notice("the job has ended");
    return STATUS_RUNTIME;
}

int attach_main(char **words)
{
    const char *operands[2] = {0}, *here = NULL;
    uint32_t rank;
    problem_t problem;
    if (!read_flags(words, (flag_t[]){{"--here", &here, true}, {0}}, usage, operands,
                    COUNT_OF(operands), NULL, &problem) ||
        !((operands[0] && parse_count(operands[0], 0, MAX_RANKS, &rank)) ||
          refuse(&problem, "which rank? Give its number, as in `rollcall attach 3`")))
        return problem_report(&problem);
    signal(SIGPIPE, SIG_IGN);
    targets_t targets = targets_find_jobs(operands[1], (search_t){.here = here});
    int status = targets_check(&targets, operands[1], true, &problem)
                     ? (targets.items->socket ? attach_local : attach_remote)(targets.items, rank)
                     : problem_report(&problem);
    targets_clear(&targets);
    return status;
}
