/* Keeps this host's copies, and points the ranks at them. */
#include "opal/sys/files.h"
#include "orte/daemon/parts.h"
#include "orte/features/files/copies.h"
#include "orte/features/files/files.h"
#include "orte/hooks/hooks.h"
#include "orte/platform/host.h"

static void on_piece(void *context, message_t *message)
{
    const daemon_parts_t *daemon = context;
    const file_piece_t *piece = message->payload;
    if (piece->is_first)
        free(copies_remove(piece->session));
    copies_write(piece, env_get(platform_environment(daemon->platform), "TMPDIR"));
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
    answer(daemon, asking, copies_failure(*(const uint32_t *) session));
}

static void answer_removal(void *daemon, asking_t asking, const void *session)
{
    char *kept = copies_remove(*(const uint32_t *) session);
    answer(daemon, asking, kept);
    free(kept);
}

static void *create(daemon_parts_t *daemon)
{
    static const handler_t messages[] = {{MSG_FILE, on_piece}, {0}};
    bulk_listen(daemon->bulk, messages, daemon);
    reducer_respond(daemon->reducer, &written_question, answer_written, daemon);
    reducer_respond(daemon->reducer, &removal_question, answer_removal, daemon);
    return daemon;
}

/* A job's state is the folder of its copies. */
static void *create_for_job(local_job_t *job)
{
    const char *folder = copies_folder(local_job_description(job)->numbering.session);
    return folder ? xstrdup(folder) : NULL;
}

static void adapt_program(void *folder, program_t *program)
{
    if (program->is_preloaded) {
        char *copy = absolute_path(folder, basename(program->argv.items[0]));
        free(program->argv.items[0]);
        program->argv.items[0] = copy;
    }
    if (program->starts_among_preloads) {
        program->wdir = folder;
        program->wdir_given = true;
    }
}

static void set_environment(void *folder, uint32_t index, strv_t *env)
{
    env_set(env, "ROLLCALL_PRELOAD_DIR", folder);
}

DAEMON_HOOKS(files, .create = create, .before_exit = copies_remove_all,
             .job = {.create = create_for_job,
                     .destroy = free,
                     .adapt_program = adapt_program,

                     .set_environment = set_environment})
