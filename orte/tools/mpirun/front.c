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
#include "orte/hooks/hooks.h"
#include "orte/iof/iof.h"
#include "orte/mca/ras/base/scheduler.h"
#include "orte/net/network.h"
#include "orte/net/rendezvous.h"
#include "orte/net/stream.h"
#include "orte/odls/leftovers.h"
#include "orte/tools/mpirun/command_hooks.h"
#include "orte/tools/mpirun/input.h"

/* After a second Ctrl-C. The head goes on cleaning up if it needs longer. */
#define HURRY_SECONDS 1.0
/* A shell's fg sends no signal to a job that is running. */
#define FOREGROUND_CHECK_SECONDS 0.1

typedef struct {
    front_t shared;
    loop_t *loop;
    dispatcher_t dispatcher;
    const scheduler_t *scheduler; /* or NULL */
    pid_t head;
    int status; /* -1 until the head gives one */
    input_t input;
    uint64_t input_offset;
    watch_t *readable, *foreground_check;
    bool input_wanted, input_failed;
    int interrupts, first_signal;
    watch_t *hurry, *ticker;
    double tick_seconds;
    unsigned silent_ticks;
    problem_t last_words; /* for a record of our own */
} mpirun_t;

static void send_signal(const mpirun_t *self, message_type_t type, int number)
{
    link_send(self->shared.link, &(message_t){.type = type, .signal = number});
}

/* Reading a terminal from the background would stop us. */
static void review_input(void *context)
{
    const mpirun_t *self = context;
    bool in_background =
        isatty(STDIN_FILENO) && tcgetpgrp(STDIN_FILENO) > 0 && tcgetpgrp(STDIN_FILENO) != getpgrp();
    watch_enable(self->readable, self->input_wanted && !in_background);
    if (self->input_wanted && in_background)
        timer_set(self->foreground_check, FOREGROUND_CHECK_SECONDS);
}

static void send_input(void *context)
{
    mpirun_t *self = context;
    uint64_t offset = self->input_offset;
    bytes_t *chunk = input_read(&self->input, offset);
    if (!chunk && (errno == EAGAIN || errno == EINTR))
        return;
    if (!chunk && errno != EBADF) { /* nohup leaves a stdin that cannot be read */
        log_notice("cannot read stdin, so the job's input is cut short: %s", strerror(errno));
        self->input_failed = true;
    }
    link_send(self->shared.link,
              &(message_t){.type = MSG_STDIN,
                           .input = {.offset = offset,
                                     .loss = input_loss(&self->input, offset),
                                     .data = chunk ? span_of(chunk) : (span_t){0}}});
    bytes_unref(chunk);
    self->input_wanted = false;
    review_input(self);
}

static void on_notice(void *context, message_t *message)
{
    log_notice("%s", message->text);
    problem_set(&((mpirun_t *) context)->last_words, 0, "%s", message->text);
}

static void on_end_line(void *context, message_t *message)
{
    fputc('\n', stderr);
}

static void on_want_stdin(void *context, message_t *message)
{
    mpirun_t *self = context;
    self->input_wanted = true;
    self->input_offset = message->input.offset;
    if (input_is_at_hand(&self->input, self->input_offset))
        send_input(self);
    review_input(self);
}

static void on_finished(void *context, message_t *message)
{
    mpirun_t *self = context;
    self->status = message->finished.status;
    self->input_wanted = false;
    review_input(self);
    if (!self->head)
        loop_stop(self->loop);
}

static void on_message(void *context, message_t *message)
{
    dispatch(&((mpirun_t *) context)->dispatcher, message);
}

static void give_up(mpirun_t *self, const char *why)
{
    if (self->status < 0) {
        problem_set(&self->last_words, STATUS_RUNTIME, "lost the daemon on %s, the launch host: %s",
                    network_host_name(), why);
        self->status = problem_report(&self->last_words);
        leftovers_remove();
    }
    loop_stop(self->loop);
}

static void on_closed(void *context, const char *why)
{
    mpirun_t *self = context;
    int wait_status = 0;
    if (self->head)
        waitpid(self->head, &wait_status, 0);
    char *death = xasprintf("it %s", describe_wait_status(wait_status));
    give_up(self, WIFSIGNALED(wait_status) ? death : why);
    free(death);
}

static void on_tick(void *context)
{
    mpirun_t *self = context;
    self->silent_ticks = link_was_heard(self->shared.link) ? 1 : self->silent_ticks + 1;
    if (self->silent_ticks > TICKS_PER_TIMEOUT) {
        if (self->head && kill(self->head, SIGKILL) == 0)
            waitpid(self->head, NULL, 0);
        give_up(self, "it has not answered for errmgr_heartbeat_timeout");
    }
    link_send(self->shared.link, &(message_t){.type = MSG_HEARTBEAT});
    timer_set(self->ticker, self->tick_seconds);
}

static void on_hurry(void *context)
{
    mpirun_t *self = context;
    self->status = self->status < 0 ? STATUS_SIGNAL_BASE + self->first_signal : self->status;
    loop_stop(self->loop);
}

static void interrupt(mpirun_t *self, int number)
{
    self->first_signal = self->interrupts++ ? self->first_signal : number;
    send_signal(self, MSG_INTERRUPT, number);
    if (self->interrupts > 1 && number == SIGINT && !timer_is_set(self->hurry))
        timer_set(self->hurry, HURRY_SECONDS);
}

/* What the scheduler sends is meant for the ranks. What the kernel raises, such as SIGWINCH, is
 * not. */
static void on_signal(void *context, signal_t signal)
{
    mpirun_t *self = context;
    int number = signal.number;
    bool for_ranks = scheduler_has_sent(self->scheduler, signal);
    if (signal_asks_to_end(number) && !for_ranks) {
        interrupt(self, number);
    } else if (number == SIGTSTP && !for_ranks) {
        send_signal(self, MSG_PASS_SIGNAL, signal_for_ranks(number));
        raise(SIGSTOP);
    } else if (for_ranks || signal.sender >= 0 || number == SIGCONT || number == SIGALRM) {
        send_signal(self, MSG_PASS_SIGNAL, number);
    }
    review_input(self);
}

static void watch_signals(mpirun_t *self)
{
    sigset_t numbers = signals_catchable(self->scheduler != NULL);
    sigdelset(&numbers, SIGTTIN);
    sigdelset(&numbers, SIGTTOU);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN) /* nohup */
        sigdelset(&numbers, SIGHUP);
    loop_on_signals(self->loop, &numbers, on_signal, self);
}

static int conclude(const mpirun_t *self, const submission_t *submission)
{
    bool spoils_success = self->status == 0 && self->input_failed;
    int status = spoils_success ? STATUS_RUNTIME : self->status;
    failure_t failure = self->first_signal && status == STATUS_SIGNAL_BASE + self->first_signal
                            ? (failure_t){.kind = FAILURE_INTERRUPT, .signal = self->first_signal}
                            : (failure_t){.kind = spoils_success ? FAILURE_OUTPUT : FAILURE_LAUNCH,
                                          .status = status,
                                          .detail = spoils_success ? "stdin could not be read"
                                                                   : self->last_words.text};
    return features_finish(submission, &failure, status);
}

int front_run(int fd, pid_t head, const submission_t *submission, double heartbeat_timeout)
{
    static const link_handlers_t handlers = {.message = on_message, .closed = on_closed};
    static mpirun_t self;
    rendezvous_send_stdio(fd);
    loop_t *loop = loop_create_for_files();
    self = (mpirun_t){.loop = loop,
                      .shared = {stream_link(loop, fd), submission},
                      .scheduler = scheduler_named(submission->options.scheduler),
                      .head = head,
                      .status = -1,
                      .tick_seconds = heartbeat_timeout / TICKS_PER_TIMEOUT,
                      .input.may_repeat = submission->restarts > 0,
                      .readable = watch_fd(loop, STDIN_FILENO, EV_READ, send_input, &self),
                      .foreground_check = watch_timer(loop, review_input, &self),
                      .hurry = watch_timer(loop, on_hurry, &self),
                      .ticker = watch_timer(loop, on_tick, &self)};
    static const handler_t messages[] = {{MSG_NOTICE, on_notice},
                                         {MSG_END_LINE, on_end_line},
                                         {MSG_WANT_STDIN, on_want_stdin},
                                         {MSG_FINISHED, on_finished},
                                         {0}};
    dispatcher_add(&self.dispatcher, messages, &self);
    FOR_EACH_HOOKS (hooks, command_hooks)
        if (hooks->from_head)
            dispatcher_add(&self.dispatcher, hooks->from_head, &self.shared);
    watch_enable(self.readable, false);
    watch_signals(&self);
    link_send(self.shared.link,
              &(message_t){.type = MSG_SUBMIT, .submit.submission = (submission_t *) submission});
    link_listen(self.shared.link, MAX_FRAME_BYTES, &handlers, &self);
    if (heartbeat_timeout > 0)
        timer_set(self.ticker, self.tick_seconds);
    loop_run(loop);
    return conclude(&self, submission);
}
