/* A program is prepared in one blocking call. Its first part touches only what the ranks need
 * anyway, their folder and their program, so it is waited for without limit. The second makes
 * guesses from files that the ranks may never open, so it is given up when it is stuck. The call
 * works on its own copies, and only the loop changes the local_program_t. */
#include "orte/platform/programs.h"

#include <errno.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/hooks/hooks.h"
#include "orte/libraries/guesses.h"
#include "orte/libraries/linkage.h"

enum { GUESS_SECONDS = 3 };

typedef struct inspection {
    strv_t argv, env;
    strv_t folders; /* in which the ranks may start, the best first */
    size_t chosen;
    wanted_guesses_t wanted;
    guesses_t guesses;
} inspection_t;

static void inspection_destroy(void *data)
{
    inspection_t *inspection = data;
    strv_clear(&inspection->argv);
    strv_clear(&inspection->env);
    strv_clear(&inspection->folders);
    guesses_clear(&inspection->guesses);
    free(inspection);
}

static void inspect(void *data)
{
    inspection_t *inspection = data;
    const strv_t *folders = &inspection->folders;
    call_set_essential(true);
    while (!file_allows(folders->items[inspection->chosen], X_OK) &&
           inspection->chosen + 1 < folders->count)
        inspection->chosen++;
    const char *wdir = folders->items[inspection->chosen];
    env_set(&inspection->env, "PWD", wdir);
    free(linkage_find_program(inspection->argv.items[0], wdir, &inspection->env));
    call_set_essential(false);
    inspection->guesses = guesses_make(&inspection->argv, &inspection->env, inspection->wanted);
}

static void set_environment(local_program_t *local, const char *wdir)
{
    strv_clear(&local->env);
    local->env = environment_for_program(local->needs.setting, &local->program, wdir);
}

static void move_to(local_program_t *local, const char *wdir)
{
    set_environment(local, wdir);
    if (local->program.wdir)
        strv_addf(local->needs.warnings,
                  "there is no %s, so ranks start in %s; -wdir chooses another folder",
                  local->program.wdir, wdir);
}

static void conclude(local_program_t *local, const guesses_t *guesses)
{
    const rank_setting_t *setting = local->needs.setting;
    const job_t *job = setting->job;
    if (local->inspection->chosen > 0)
        move_to(local, local->inspection->folders.items[local->inspection->chosen]);
    local->call = NULL;
    local->has_terminal = job->options.stdout_kind == STDOUT_TERMINAL || guesses->needs_terminal;
    local->expects_pmix = guesses->expects_pmix;
    local->may_use_pmix = guesses->may_use_pmix;
    local->lacks_ulfm = guesses->lacks_ulfm;
    local->is_mpich = guesses->is_mpich;
    local->is_in_container = guesses->is_in_container;
    replace_text(&local->clearing, guesses->clearing);
    guesses_apply(guesses, &job->options, local->needs.is_crowded,
                  !setting->fleet->standing && !job->parent.job, &local->env);
    local->needs.prepared(local->needs.context, 0);
}

static void on_inspected(void *local, void *inspection)
{
    conclude(local, &((inspection_t *) inspection)->guesses);
}

static void do_without_guesses(void *local, const char *path)
{
    strv_addf(((local_program_t *) local)->needs.warnings,
              "%s does not answer, so the ranks start without it; is its file system hung?", path);
    conclude(local, &(guesses_t){0});
}

static void start_inspection(local_program_t *local, strv_t folders)
{
    static const call_type_t type = {
        .work = inspect, .done = on_inspected, .release = inspection_destroy};
    const job_options_t *options = &local->needs.setting->job->options;
    inspection_t *inspection = NEW(inspection_t);
    *inspection =
        (inspection_t){.folders = folders,
                       .wanted = {.terminal = options->stdout_kind == STDOUT_TERMINAL_FOR_MPI,
                                  .ulfm = options->outlives_ranks}};
    strv_extend(&inspection->argv, local->program.argv.items);
    strv_extend(&inspection->env, local->env.items);
    local->inspection = inspection;
    if ((local->call = call_start(local->needs.loop, &type, inspection, local)))
        call_limit(local->call, GUESS_SECONDS, do_without_guesses);
    else
        local->needs.prepared(local->needs.context, errno);
}

/* mpirun's own folder need not exist on every host. */
static strv_t list_folders(const program_t *program, const char *home)
{
    strv_t folders = {0};
    if (program->wdir)
        strv_add(&folders, program->wdir);
    if (program->wdir && program->wdir_given)
        return folders;
    if (home)
        strv_add(&folders, home);
    strv_add(&folders, "/");
    return folders;
}

void local_program_prepare(local_program_t *local, const program_t *given,
                           const program_needs_t *needs)
{
    *local = (local_program_t){.needs = *needs, .program = *given};
    local->program.argv = (strv_t){0};
    strv_extend(&local->program.argv, given->argv.items);
    RUN_HOOK(*needs->features, job_hooks_t, adapt_program, &local->program);
    strv_t folders = list_folders(&local->program, needs->home);
    set_environment(local, folders.items[0]);
    start_inspection(local, folders);
}

void local_program_clear(local_program_t *local)
{
    call_abandon(local->call);
    free(local->clearing);
    strv_clear(&local->program.argv);
    strv_clear(&local->env);
}
