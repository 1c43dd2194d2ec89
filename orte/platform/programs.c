#include "orte/platform/programs.h"

#include <unistd.h>

#include "opal/util/files.h"
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/odls/linkage.h"
#include "orte/odls/mpi_use.h"
#include "orte/odls/preloaded.h"
#include "orte/odls/shortcuts.h"
#include "orte/pmi/compat/client.h"

/* mpirun's own folder need not exist on every host. */
static const char *choose_wdir(const char *home, const char *preloads, const program_t *program)
{
    if (preloads && program->starts_among_preloads)
        return preloads;
    if (program->wdir && (program->wdir_given || access(program->wdir, X_OK) == 0))
        return program->wdir;
    home = home && access(home, X_OK) == 0 ? home : "/";
    if (program->wdir)
        log_notice("there is no %s, so ranks start in %s; -wdir chooses another folder",
                   program->wdir, home);
    return home;
}

/* An Open MPI that is loaded later, as by Python, gets no terminal, and is asked to flush its lines
 * instead. */
static void set_open_mpi_defaults(const job_t *job, bool is_crowded, const char *library,
                                  strv_t *env)
{
    open_mpi_settings_t settings = open_mpi_read_settings(library, env);
    if (is_crowded) {
        open_mpi_default(&settings, env, "OMPI_MCA_mpi_oversubscribe", "1");
        open_mpi_default(&settings, env, "OMPI_MCA_mpi_yield_when_idle", "1");
    }
    if (!library && job->options.stdout_kind == STDOUT_TERMINAL_FOR_MPI) {
        open_mpi_default(&settings, env, "OMPI_MCA_ess_base_stream_buffering", "1");
        open_mpi_default(&settings, env, "OMPI_MCA_ompi_stream_buffering", "1");
    }
    if (job->options.shortcuts)
        shortcuts_apply(&settings, env);
    open_mpi_settings_clear(&settings);
}

static bool may_meet_other_jobs(const rank_setting_t *setting, const linkage_t *linkage)
{
    return setting->fleet->standing || setting->job->parent.job ||
           linkage_mentions(linkage, "PMIx_Spawn");
}

static program_t localize(const program_t *program, const char *preloads)
{
    program_t local = *program;
    local.argv = (strv_t){0};
    if (preloads && program->is_preloaded)
        strv_take(&local.argv, absolute_path(preloads, basename(program->argv.items[0])));
    strv_extend(&local.argv, program->argv.items + local.argv.count);
    return local;
}

static void adapt_to_libraries(local_program_t *local, const rank_setting_t *setting,
                               const char *wdir, bool is_crowded)
{
    const job_t *job = setting->job;
    linkage_t linkage = linkage_of_command(&local->program.argv, wdir, &local->env);
    char *library = linkage_find(&linkage, OPEN_MPI_SONAME, wdir, &local->env);
    stdout_kind_t kind = job->options.stdout_kind;
    local->has_terminal =
        kind == STDOUT_TERMINAL ||
        (kind == STDOUT_TERMINAL_FOR_MPI &&
         (library || command_needs_terminal(&local->program.argv, wdir, &local->env)));
    if (kind == STDOUT_TERMINAL_FOR_MPI)
        env_default(&local->env, "PYTHONUNBUFFERED", "1");
    local->expects_pmix = linkage_has_pmix(&linkage);
    local->may_use_pmix = !linkage_lacks_pmix(&linkage, local->program.argv.count);
    local->lacks_ulfm = job->options.outlives_ranks && library && !open_mpi_has_ulfm(library);
    set_open_mpi_defaults(job, is_crowded, library, &local->env);
    if (!may_meet_other_jobs(setting, &linkage)) {
        char *pmix = linkage_find(&linkage, PMIX_SONAME, wdir, &local->env);
        client_work_around(pmix, &local->env);
        free(pmix);
    }
    free(library);
    linkage_clear(&linkage);
}

local_program_t local_program_prepare(const program_t *given, const rank_setting_t *setting,
                                      const char *home, bool is_crowded)
{
    const char *preloads = preloaded_folder(setting->job->numbering.session),
               *wdir = choose_wdir(home, preloads, given);
    local_program_t local = {.program = localize(given, preloads)};
    local.env = environment_for_program(setting, &local.program, wdir);
    if (preloads)
        env_set(&local.env, "ROLLCALL_PRELOAD_DIR", preloads);
    adapt_to_libraries(&local, setting, wdir, is_crowded);
    return local;
}

void local_program_clear(local_program_t *local)
{
    strv_clear(&local->program.argv);
    strv_clear(&local->env);
}
