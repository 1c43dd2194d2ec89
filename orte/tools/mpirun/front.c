#include "orte/tools/mpirun/front.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/util/bounds.h"
#include "opal/util/log.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/daemon/signals.h"
#include "orte/iof/iof.h"
#include "orte/mca/ras/base/scheduler.h"
#include "orte/net/network.h"
#include "orte/net/rendezvous.h"
#include "orte/net/stream.h"
#include "orte/odls/leftovers.h"
#include "orte/tools/mpirun/input.h"
#include "orte/tools/mpirun/mpir.h"
#include "orte/tools/mpirun/outputs.h"

/* After a second Ctrl-C. The head goes on cleaning up if it needs longer. */
#define HURRY_SECONDS 1.0
/* A shell's fg sends no signal to a job that is running. */
#define FOREGROUND_CHECK_SECONDS 0.1

typedef struct {
    loop_t *loop;
    link_t *link;
    const scheduler_t *scheduler; /* or NULL */
    pid_t head;
    int status; /* -1 until the head gives one */
    input_t input;
    uint64_t input_offset;
    watch_t *readable, *foreground_check;
    bool input_wanted, input_failed;
    int interrupts, first_signal;
    watch_t *hurry, *ticker;
    unsigned silent_ticks;
    bool is_held;
    char *record;         /* from the head, or NULL */
    problem_t last_words; /* for a record of our own */
} front_t;

static void send_signal(const front_t *front, message_type_t type, int number)
{
    link_send(front->link, &(message_t){type, .signal = number});
}

/* Reading a terminal from the background would stop us. */
static void review_input(void *context)
{
    const front_t *front = context;
    bool in_background =
        isatty(STDIN_FILENO) && tcgetpgrp(STDIN_FILENO) > 0 && tcgetpgrp(STDIN_FILENO) != getpgrp();
    watch_enable(front->readable, front->input_wanted && !in_background);
    if (front->input_wanted && in_background)
        timer_set(front->foreground_check, FOREGROUND_CHECK_SECONDS);
}

static void send_input(void *context)
{
    front_t *front = context;
    uint64_t offset = front->input_offset;
    bytes_t *chunk = input_read(&front->input, offset);
    if (!chunk && (errno == EAGAIN || errno == EINTR))
        return;
    if (!chunk && errno != EBADF) { /* nohup leaves a stdin that cannot be read */
        log_notice("cannot read stdin, so the job's input is cut short: %s", strerror(errno));
        front->input_failed = true;
    }
    link_send(front->link,
              &(message_t){MSG_STDIN, .input = {offset, input_loss(&front->input, offset),
                                                chunk ? span_of(chunk) : (span_t){0}}});
    bytes_unref(chunk);
    front->input_wanted = false;
    review_input(front);
}

static void on_message(void *context, message_t *message)
{
    front_t *front = context;
    if (message->type == MSG_NOTICE) {
        log_notice("%s", message->text);
        problem_set(&front->last_words, 0, "%s", message->text);
    } else if (message->type == MSG_RECORD) {
        replace_text(&front->record, message->text);
    } else if (message->type == MSG_PROCESS_TABLE) {
        mpir_publish(message->process_table.items, message->process_table.count);
        if (front->is_held)
            send_signal(front, MSG_PASS_SIGNAL, SIGCONT);
    } else if (message->type == MSG_WANT_STDIN) {
        front->input_wanted = true;
        front->input_offset = message->input.offset;
        if (input_is_at_hand(&front->input, front->input_offset))
            send_input(front);
        review_input(front);
    } else if (message->type == MSG_FINISHED) {
        front->status = message->finished.status;
        front->input_wanted = false;
        review_input(front);
        if (!front->head)
            loop_stop(front->loop);
    }
}

static void give_up(front_t *front, const char *why)
{
    if (front->status < 0) {
        problem_set(&front->last_words, STATUS_RUNTIME,
                    "lost the daemon on %s, the launch host: %s", network_host_name(), why);
        front->status = problem_report(&front->last_words);
        leftovers_remove();
    }
    loop_stop(front->loop);
}

static void on_closed(void *context, const char *why)
{
    front_t *front = context;
    int wait_status = 0;
    if (front->head)
        waitpid(front->head, &wait_status, 0);
    char *death = xasprintf("it %s", describe_wait_status(wait_status));
    give_up(front, WIFSIGNALED(wait_status) ? death : why);
    free(death);
}

static void on_tick(void *context)
{
    front_t *front = context;
    front->silent_ticks = link_was_heard(front->link) ? 1 : front->silent_ticks + 1;
    if (front->silent_ticks > TICKS_PER_TIMEOUT) {
        if (front->head && kill(front->head, SIGKILL) == 0)
            waitpid(front->head, NULL, 0);
        give_up(front, "it has not answered for errmgr_heartbeat_timeout");
    }
    link_send(front->link, &(message_t){.type = MSG_HEARTBEAT});
    timer_set(front->ticker, param_seconds("errmgr_heartbeat_timeout") / TICKS_PER_TIMEOUT);
}

static void on_hurry(void *context)
{
    front_t *front = context;
    front->status = front->status < 0 ? STATUS_SIGNAL_BASE + front->first_signal : front->status;
    loop_stop(front->loop);
}

static void interrupt(front_t *front, int number)
{
    front->first_signal = front->interrupts++ ? front->first_signal : number;
    send_signal(front, MSG_INTERRUPT, number);
    if (front->interrupts > 1 && number == SIGINT && !timer_is_set(front->hurry))
        timer_set(front->hurry, HURRY_SECONDS);
}

/* What the scheduler sends is meant for the ranks. What the kernel raises, such as SIGWINCH, is
 * not. */
static void on_signal(void *context, signal_t signal)
{
    front_t *front = context;
    int number = signal.number;
    bool for_ranks = scheduler_has_sent(front->scheduler, signal);
    if (signal_asks_to_end(number) && !for_ranks) {
        interrupt(front, number);
    } else if (number == SIGTSTP && !for_ranks) {
        send_signal(front, MSG_PASS_SIGNAL, signal_for_ranks(number));
        raise(SIGSTOP);
    } else if (for_ranks || signal.sender >= 0 || number == SIGCONT || number == SIGALRM) {
        send_signal(front, MSG_PASS_SIGNAL, number);
    }
    review_input(front);
}

static void watch_signals(front_t *front)
{
    sigset_t numbers = signals_catchable(front->scheduler != NULL);
    sigdelset(&numbers, SIGTTIN);
    sigdelset(&numbers, SIGTTOU);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN) /* nohup */
        sigdelset(&numbers, SIGHUP);
    loop_on_signals(front->loop, &numbers, on_signal, front);
}

static int conclude(const front_t *front, const submission_t *submission)
{
    bool spoils_success = front->status == 0 && front->input_failed;
    int status = spoils_success ? STATUS_RUNTIME : front->status;
    failure_t failure =
        front->first_signal && status == STATUS_SIGNAL_BASE + front->first_signal
            ? (failure_t){FAILURE_INTERRUPT, .signal = front->first_signal}
            : (failure_t){spoils_success ? FAILURE_OUTPUT : FAILURE_LAUNCH, .status = status,
                          .detail =
                              spoils_success ? "stdin could not be read" : front->last_words.text};
    return outputs_write_record(submission, spoils_success ? NULL : front->record, &failure,
                                status);
}

int front_run(int fd, pid_t head, const submission_t *submission)
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    static front_t front;
    rendezvous_send_stdio(fd);
    loop_t *loop = loop_create_for_files();
    front = (front_t){.loop = loop,
                      .link = stream_link(loop, fd),
                      .scheduler = scheduler_named(submission->options.scheduler),
                      .head = head,
                      .status = -1,
                      .is_held = submission->options.is_held,
                      .input.may_repeat = submission->restarts > 0,
                      .readable = watch_fd(loop, STDIN_FILENO, EV_READ, send_input, &front),
                      .foreground_check = watch_timer(loop, review_input, &front),
                      .hurry = watch_timer(loop, on_hurry, &front),
                      .ticker = watch_timer(loop, on_tick, &front)};
    watch_enable(front.readable, false);
    watch_signals(&front);
    link_send(front.link,
              &(message_t){MSG_SUBMIT, .submit.submission = (submission_t *) submission});
    link_listen(front.link, MAX_FRAME_BYTES, &handlers, &front);
    if (param_seconds("errmgr_heartbeat_timeout") > 0)
        timer_set(front.ticker, param_seconds("errmgr_heartbeat_timeout") / TICKS_PER_TIMEOUT);
    loop_run(loop);
    return conclude(&front, submission);
}
