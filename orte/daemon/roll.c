/* Answers a roll call: how this host's ranks are, and which fences they are in. */
#include "opal/util/text.h"
#include "orte/daemon/state.h"

enum { MOST_STACKS = 32, GDB_SECONDS = 20 };

typedef struct {
    daemon_t *daemon;
    uint32_t ticket;
    roll_answer_t answer;
    size_t pending;
} reply_in_progress_t;

typedef struct {
    reply_in_progress_t *reply;
    size_t index;
} stack_request_t;

static void count_down(reply_in_progress_t *reply)
{
    if (--reply->pending > 0)
        return;
    packer_t message = message_begin(MSG_ROLL_ANSWER);
    pack_u32(&message, reply->ticket);
    roll_answer_pack(&message, &reply->answer);
    router_send(reply->daemon->router, DAEMON_HEAD, &message);
    roll_answer_clear(&reply->answer);
    free(reply);
}

static char *keep_frames(const char *output)
{
    strv_t lines = strv_split(output, "\n"), kept = {0};
    for (size_t i = 0; i < lines.count; i++)
        if (lines.items[i][0] == '#' || after_prefix(lines.items[i], "Thread ") ||
            after_prefix(lines.items[i], "ptrace"))
            strv_add(&kept, lines.items[i]);
    char *text = kept.count ? strv_join(&kept, "\n") : xstrdup("gdb showed no stack");
    strv_clear(&kept);
    strv_clear(&lines);
    return text;
}

static void on_stack(void *context, const char *output)
{
    stack_request_t *request = context;
    request->reply->answer.ranks[request->index].stack =
        output ? keep_frames(output) : xstrdup("no stack: gdb is not installed on this host");
    count_down(request->reply);
    free(request);
}

static void take_stack(reply_in_progress_t *reply, size_t index)
{
    char pid[16];
    snprintf(pid, sizeof pid, "%u", reply->answer.ranks[index].pid);
    reply->pending++;
    child_capture((char *[]){"gdb", "-batch", "-nx", "-iex", "set debuginfod enabled off", "-ex",
                             "thread apply all -ascending backtrace", "-p", pid, NULL},
                  NULL, GDB_SECONDS, on_stack,
                  xmemdup(&(stack_request_t){reply, index}, sizeof(stack_request_t)));
}

static rank_report_t describe(const local_rank_t *rank)
{
    rank_state_t state = rank->ended        ? RANK_ENDED
                         : rank->in_mpi     ? RANK_JOINED
                         : rank->has_joined ? RANK_FINALIZED
                                            : RANK_STARTED;
    return (rank_report_t){{rank->job->id, rank->rank},
                           rank->process && !rank->ended ? (uint32_t) process_pid(rank->process)
                                                         : 0,
                           state,
                           rank->has_joined,
                           rank->wait_status,
                           NULL};
}

void roll_answer(daemon_t *daemon, unpacker_t *call)
{
    reply_in_progress_t *reply = NEW(reply_in_progress_t);
    *reply = (reply_in_progress_t){.daemon = daemon, .ticket = unpack_u32(call), .pending = 1};
    uint32_t stacks_of = unpack_u32(call);
    for (const local_job_t *job = daemon->jobs; job; job = job->hh.next) {
        for (uint32_t i = 0; i < job->count; i++) {
            *APPEND(reply->answer.ranks, reply->answer.rank_count) = describe(&job->ranks[i]);
            if (job->id == stacks_of && i < MOST_STACKS && describe(&job->ranks[i]).pid)
                take_stack(reply, reply->answer.rank_count - 1);
        }
    }
    fences_describe(daemon, &reply->answer);
    count_down(reply);
}
