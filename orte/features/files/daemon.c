/* Keeps this host's copies. */
#include "orte/daemon/parts.h"
#include "orte/features/files/files.h"
#include "orte/hooks/hooks.h"
#include "orte/odls/preloaded.h"
#include "orte/platform/host.h"

static void on_piece(void *context, message_t *message)
{
    const daemon_parts_t *daemon = context;
    if (fleet_may_run_ranks_on(daemon->fleet, daemon->self))
        preloaded_write(message->payload,
                        env_get(platform_environment(daemon->platform), "TMPDIR"));
}

static void answer(const daemon_parts_t *daemon, asking_t asking, const char *text)
{
    host_notes_t notes = {0};
    if (text)
        host_notes_add(&notes, daemon->self, text);
    reducer_answer(asking, &notes);
}

static void answer_written(void *daemon, asking_t asking, const void *session)
{
    answer(daemon, asking, preloaded_failure(*(const uint32_t *) session));
}

static void answer_removal(void *daemon, asking_t asking, const void *session)
{
    char *kept = preloaded_remove(*(const uint32_t *) session);
    answer(daemon, asking, kept);
    free(kept);
}

static void *create(daemon_parts_t *daemon)
{
    static const handler_t messages[] = {{MSG_FILE, on_piece}, {0}};
    overlay_listen(daemon->overlay, messages, daemon);
    reducer_respond(daemon->reducer, &written_question, answer_written, daemon);
    reducer_respond(daemon->reducer, &removal_question, answer_removal, daemon);
    return daemon;
}

DAEMON_HOOKS(files, .create = create)
