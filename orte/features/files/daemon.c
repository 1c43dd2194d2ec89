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
    if (fleet_may_run_ranks_on(daemon->fleet, daemon->self))
        copies_write(message->payload, env_get(platform_environment(daemon->platform), "TMPDIR"));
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
    overlay_listen(daemon->overlay, messages, daemon);
    reducer_respond(daemon->reducer, &written_question, answer_written, daemon);
    reducer_respond(daemon->reducer, &removal_question, answer_removal, daemon);
    return daemon;
}

typedef struct {
    const char *host;
    char *folder, *failure; /* either may be NULL */
} job_files_t;

static void *create_for_job(local_job_t *job)
{
    const overlay_t *overlay = local_job_needs(job)->overlay;
    uint32_t session = local_job_description(job)->numbering.session;
    if (!copies_folder(session) && !copies_failure(session))
        return NULL;
    job_files_t *files = NEW(job_files_t);
    files->host = fleet_name(overlay_fleet(overlay), overlay_self(overlay));
    replace_text(&files->folder, copies_folder(session));
    replace_text(&files->failure, copies_failure(session));
    return files;
}

static void destroy_for_job(void *state)
{
    job_files_t *files = state;
    free(files->folder);
    free(files->failure);
    free(files);
}

static void adapt_program(void *state, program_t *program)
{
    const job_files_t *files = state;
    if (files->folder && program->is_preloaded) {
        char *copy = absolute_path(files->folder, basename(program->argv.items[0]));
        free(program->argv.items[0]);
        program->argv.items[0] = copy;
    }
    if (files->folder && program->starts_among_preloads) {
        program->wdir = files->folder;
        program->wdir_given = true;
    }
}

/* A spawned job may be the first to use this host's copies. */
static bool check(void *state, problem_t *problem)
{
    const job_files_t *files = state;
    return !files->failure || fail_with(problem, STATUS_RUNTIME, "cannot preload to %s: %s",
                                        files->host, files->failure);
}

static void set_environment(void *state, uint32_t index, strv_t *env)
{
    env_set(env, "ROLLCALL_PRELOAD_DIR", ((job_files_t *) state)->folder);
}

DAEMON_HOOKS(files, .create = create, .before_exit = copies_remove_all,
             .job = {.create = create_for_job,
                     .destroy = destroy_for_job,
                     .adapt_program = adapt_program,
                     .check = check,
                     .set_environment = set_environment})
