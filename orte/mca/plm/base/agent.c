#include "orte/mca/plm/base/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/sys/children.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/mca/plm/base/bootstrap.h"
#include "orte/net/stream.h"

enum { LINE_BYTES = 512, LINES_KEPT = 3, MOST_READS_AT_EXIT = 256 };

/* Many daemons may share an agent's stdin, and one repeat serves all that ask in this time. */
#define REPEAT_DELAY_SECONDS 0.1

typedef struct {
    agent_t *agent;
    int fd;
    watch_t *watch;
    char line[LINE_BYTES];
    size_t length;
} output_t;

struct agent {
    loop_t *loop;
    char *name;
    pid_t pid;
    link_t *input;
    packer_t repeat; /* the marker, and all that has been sent */
    watch_t *repeater;
    output_t out, err;
    char *words[LINES_KEPT]; /* oldest first */
    bool is_stopping;
    watch_t *killer;
    const agent_handlers_t *handlers;
    void *context;
};

static void output_close(output_t *output)
{
    watch_destroy(output->watch);
    output->watch = NULL;
    fd_close(&output->fd);
}

/* The daemon says nothing more until it is answered, so no frame is left in our buffer. */
static void offer_link(agent_t *agent, const link_opening_t *opening)
{
    link_t *link = stream_link_over(agent->loop, agent->out.fd,
                                    fcntl(link_fd(agent->input), F_DUPFD_CLOEXEC, 0));
    link_seal(link, link_opening_seal(opening, handshake_own_key(), ROLE_PARENT), false);
    agent_close_input(agent);
    agent->out.fd = -1;
    output_close(&agent->out);
    agent->handlers->offers_link(agent->context, link);
}

static bool read_opening(const char *line, link_opening_t *opening)
{
    const char *digits = after_prefix(line, STDIO_LINK_MARKER);
    return digits && strlen(digits) == 2 * sizeof *opening &&
           sodium_hex2bin((uint8_t *) opening, sizeof *opening, digits, strlen(digits), NULL, NULL,
                          NULL) == 0;
}

static void end_line(output_t *output)
{
    agent_t *agent = output->agent;
    output->line[output->length] = '\0';
    output->length = 0;
    const char *line = trim(output->line);
    link_opening_t opening;
    if (output == &agent->out && agent->input && read_opening(line, &opening)) {
        offer_link(agent, &opening);
    } else if (strstr(line, BOOTSTRAP_REQUEST)) { /* srun may put a label in front */
        if (!timer_is_set(agent->repeater))
            timer_set(agent->repeater, REPEAT_DELAY_SECONDS);
    } else if (*line) {
        free(agent->words[0]);
        memmove(agent->words, agent->words + 1, (LINES_KEPT - 1) * sizeof *agent->words);
        agent->words[LINES_KEPT - 1] = xstrdup(line);
        agent->handlers->said(agent->context, line);
    }
}

/* False if there was nothing to read. */
static bool read_output(output_t *output)
{
    char data[LINE_BYTES];
    ssize_t got = output->fd >= 0 ? read(output->fd, data, sizeof data) : 0;
    for (ssize_t i = 0; i < got; i++) {
        if (data[i] != '\n')
            output->line[output->length++] = (char) ((unsigned char) data[i] < ' ' ? ' ' : data[i]);
        if (data[i] == '\n' || output->length == LINE_BYTES - 1)
            end_line(output);
    }
    if (got == 0 || (got < 0 && errno != EAGAIN)) {
        output_close(output);
        end_line(output);
    }
    return got > 0;
}

static void on_readable(void *context)
{
    read_output(context);
}

static void on_exit_of_agent(void *context, int wait_status)
{
    agent_t *agent = context;
    agent->pid = 0;
    for (int i = 0; i < MOST_READS_AT_EXIT; i++)
        if (!read_output(&agent->out) && !read_output(&agent->err))
            break;
    agent->handlers->exited(agent->context, wait_status);
}

static void signal_agent(const agent_t *agent, int number)
{
    if (agent->pid > 0)
        child_signal(agent->pid, number);
}

static void on_killer(void *context)
{
    signal_agent(context, SIGKILL);
}

static void on_repeater(void *context)
{
    const agent_t *agent = context;
    if (!agent->input)
        return;
    log_verbose("something has read the stdin of %s; sending the bootstrap again", agent->name);
    frame_t all = {.head = bytes_copy(agent->repeat.bytes->data, agent->repeat.bytes->size)};
    link_send_frame(agent->input, all);
    frame_unref(all);
}

bool agent_is_stopping(const agent_t *agent)
{
    return agent->is_stopping;
}

void agent_stop(agent_t *agent, double grace)
{
    if (agent->is_stopping)
        return;
    agent->is_stopping = true;
    signal_agent(agent, SIGTERM);
    signal_agent(agent, SIGCONT);
    timer_set(agent->killer, grace);
}

static void output_init(output_t *output, agent_t *agent, int fd)
{
    fd_set_nonblocking(fd);
    *output = (output_t){
        .agent = agent, .fd = fd, .watch = watch_fd(agent->loop, fd, EV_READ, on_readable, output)};
}

agent_t *agent_start(loop_t *loop, const strv_t *argv, const strv_t *env,
                     const agent_handlers_t *handlers, void *context, problem_t *problem)
{
    char *command = strv_join(argv, " ");
    log_verbose("running %s", command);
    free(command);
    int in[2] = {-1, -1}, out[2] = {-1, -1}, err[2] = {-1, -1};
    bool piped =
        pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0 && pipe2(err, O_CLOEXEC) == 0;
    pid_t pid = piped ? child_spawn(argv->items, env->items, (int[]){in[0], out[1], err[1]}) : -1;
    if (pid < 0)
        problem_set(problem, STATUS_RUNTIME, "cannot run %s: %s", argv->items[0],
                    child_error_text(errno));
    fd_close(&in[0]);
    fd_close(&out[1]);
    fd_close(&err[1]);
    if (pid < 0) {
        fd_close(&in[1]);
        fd_close(&out[0]);
        fd_close(&err[0]);
        return NULL;
    }
    agent_t *agent = NEW(agent_t);
    *agent = (agent_t){.loop = loop,
                       .name = xstrdup(basename(argv->items[0])),
                       .pid = pid,
                       .input = stream_link_over(loop, -1, in[1]),
                       .repeater = watch_timer(loop, on_repeater, agent),
                       .killer = watch_timer(loop, on_killer, agent),
                       .handlers = handlers,
                       .context = context};
    /* A daemon that expects a frame here takes this header for a bad one, and looks for the marker.
     */
    pack_raw(&agent->repeat, (uint8_t[FRAME_HEADER_BYTES]){0}, FRAME_HEADER_BYTES);
    pack_raw(&agent->repeat, BOOTSTRAP_REPEAT_MARKER, strlen(BOOTSTRAP_REPEAT_MARKER));
    output_init(&agent->out, agent, out[0]);
    output_init(&agent->err, agent, err[0]);
    child_watch(pid, on_exit_of_agent, agent);
    return agent;
}

void agent_destroy(agent_t *agent)
{
    if (!agent)
        return;
    output_close(&agent->out);
    output_close(&agent->err);
    link_destroy(agent->input);
    bytes_unref(agent->repeat.bytes);
    watch_destroy(agent->repeater);
    watch_destroy(agent->killer);
    for (size_t i = 0; i < LINES_KEPT; i++)
        free(agent->words[i]);
    free(agent->name);
    free(agent);
}

void agent_send(agent_t *agent, frame_t frame)
{
    if (!agent->input)
        return;
    pack_raw(&agent->repeat, frame.head->data, frame.head->size);
    link_send_frame(agent->input, frame);
}

void agent_close_input(agent_t *agent)
{
    link_destroy(agent->input);
    agent->input = NULL;
}

const char *agent_name(const agent_t *agent)
{
    return agent->name;
}

bool agent_lacks_daemon(int wait_status)
{
    return WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == STATUS_NOT_FOUND;
}

char *agent_describe_exit(const agent_t *agent, int wait_status)
{
    return xasprintf("%s %s%s", agent->name, describe_wait_status(wait_status),
                     agent_lacks_daemon(wait_status)
                         ? " (install Rollcall at the same path there, or set plm_daemon_path)"
                         : "");
}

char *agent_last_words(const agent_t *agent)
{
    strv_t lines = {0};
    for (size_t i = 0; i < LINES_KEPT; i++)
        if (agent->words[i])
            strv_add(&lines, agent->words[i]);
    if (agent->err.length > 0) /* a prompt, perhaps */
        strv_take(&lines, xstrndup(agent->err.line, agent->err.length));
    char *words = strv_join(&lines, " / ");
    strv_clear(&lines);
    return words;
}
