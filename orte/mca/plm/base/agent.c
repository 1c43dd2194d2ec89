#include "orte/mca/plm/base/agent.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "opal/util/children.h"
#include "opal/util/text.h"
#include "orte/mca/plm/base/invitation.h"

enum { LINE_BYTES = 512, LINES_KEPT = 3, MOST_READS_AT_EXIT = 256 };

typedef struct {
    agent_t *agent;
    int fd;
    watch_t *watch;
    char line[LINE_BYTES];
    size_t length;
} voice_t;

struct agent {
    char *name;
    pid_t pid;
    link_t *input;
    voice_t out, err;
    char *words[LINES_KEPT]; /* oldest first */
    watch_t *killer;
    const agent_handlers_t *handlers;
    void *context;
};

static void voice_close(voice_t *voice)
{
    watch_destroy(voice->watch);
    voice->watch = NULL;
    fd_close(&voice->fd);
}

/* The daemon says nothing more until it is answered, so no frame is left in our buffer. */
static void hand_over(agent_t *agent)
{
    link_t *link = agent->input;
    agent->input = NULL;
    link_read_from(link, agent->out.fd);
    agent->out.fd = -1;
    voice_close(&agent->out);
    agent->handlers->offers_link(agent->context, link);
}

static void end_line(voice_t *voice)
{
    agent_t *agent = voice->agent;
    voice->line[voice->length] = '\0';
    voice->length = 0;
    const char *line = trim(voice->line);
    if (voice == &agent->out && agent->input && same_text(line, STDIO_LINK_MARKER)) {
        hand_over(agent);
    } else if (*line) {
        free(agent->words[0]);
        memmove(agent->words, agent->words + 1, (LINES_KEPT - 1) * sizeof *agent->words);
        agent->words[LINES_KEPT - 1] = xstrdup(line);
        agent->handlers->said(agent->context, line);
    }
}

/* False if there was nothing to read. */
static bool listen_to(voice_t *voice)
{
    char data[LINE_BYTES];
    ssize_t got = voice->fd >= 0 ? read(voice->fd, data, sizeof data) : 0;
    for (ssize_t i = 0; i < got; i++) {
        if (data[i] != '\n')
            voice->line[voice->length++] = (char) ((unsigned char) data[i] < ' ' ? ' ' : data[i]);
        if (data[i] == '\n' || voice->length == LINE_BYTES - 1)
            end_line(voice);
    }
    if (got == 0 || (got < 0 && errno != EAGAIN)) {
        voice_close(voice);
        end_line(voice);
    }
    return got > 0;
}

static void on_readable(void *context)
{
    listen_to(context);
}

static void on_exit_of_agent(void *context, int wait_status)
{
    agent_t *agent = context;
    agent->pid = 0;
    for (int i = 0; i < MOST_READS_AT_EXIT; i++)
        if (!listen_to(&agent->out) && !listen_to(&agent->err))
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

void agent_stop(agent_t *agent, double grace)
{
    if (timer_is_set(agent->killer))
        return;
    signal_agent(agent, SIGTERM);
    signal_agent(agent, SIGCONT);
    timer_set(agent->killer, grace);
}

static void voice_init(voice_t *voice, agent_t *agent, int fd)
{
    fd_set_nonblocking(fd);
    *voice =
        (voice_t){.agent = agent, .fd = fd, .watch = watch_fd(fd, EV_READ, on_readable, voice)};
}

agent_t *agent_start(const strv_t *argv, const strv_t *env, const agent_handlers_t *handlers,
                     void *context, problem_t *problem)
{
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
    *agent = (agent_t){.name = xstrdup(basename(argv->items[0])),
                       .pid = pid,
                       .input = link_create(in[1]),
                       .killer = watch_timer(on_killer, agent),
                       .handlers = handlers,
                       .context = context};
    voice_init(&agent->out, agent, out[0]);
    voice_init(&agent->err, agent, err[0]);
    child_watch(pid, on_exit_of_agent, agent);
    return agent;
}

void agent_destroy(agent_t *agent)
{
    voice_close(&agent->out);
    voice_close(&agent->err);
    link_destroy(agent->input);
    watch_destroy(agent->killer);
    for (size_t i = 0; i < LINES_KEPT; i++)
        free(agent->words[i]);
    free(agent->name);
    free(agent);
}

void agent_send(agent_t *agent, bytes_t *frame)
{
    if (agent->input)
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
