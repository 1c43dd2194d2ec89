#include "orte/libraries/guesses.h"

#include "opal/util/text.h"
#include "orte/libraries/cleared_environment.h"
#include "orte/libraries/containers.h"
#include "orte/libraries/linkage.h"
#include "orte/libraries/mpi_use.h"
#include "orte/libraries/shortcuts.h"
#include "orte/libraries/treematch.h"

guesses_t guesses_make(const strv_t *argv, const strv_t *env, wanted_guesses_t wanted)
{
    const char *wdir = env_get(env, "PWD");
    linkage_t linkage = linkage_of_command(argv, wdir, env);
    bool is_in_container = command_enters_container(argv, wdir, env);
    char *open_mpi = is_in_container ? NULL : linkage_find(&linkage, OPEN_MPI_SONAME, wdir, env),
         *pmix = is_in_container ? NULL : linkage_find(&linkage, PMIX_SONAME, wdir, env);
    guesses_t guesses = {.is_open_mpi = open_mpi != NULL,
                         .is_mpich = linkage_has_mpich(&linkage),
                         .needs_terminal = wanted.terminal &&
                                           (open_mpi || command_needs_terminal(argv, wdir, env)),
                         .expects_pmix = linkage_has_pmix(&linkage),
                         .may_use_pmix = !linkage_lacks_pmix(&linkage, argv->count),
                         .lacks_ulfm = wanted.ulfm && open_mpi && !open_mpi_has_ulfm(open_mpi),
                         .is_in_container = is_in_container,
                         .needs_old_server = linkage_is_pmix_4_2_2(pmix) &&
                                             !linkage_mentions(&linkage, "PMIx_Spawn"),
                         .clearing = command_find_clearing(argv, wdir, env),
                         .settings = open_mpi_read_settings(open_mpi, env)};
    free(open_mpi);
    free(pmix);
    linkage_clear(&linkage);
    return guesses;
}

void guesses_clear(guesses_t *guesses)
{
    free(guesses->clearing);
    open_mpi_settings_clear(&guesses->settings);
}

void guesses_apply(const guesses_t *guesses, const job_options_t *options, bool is_crowded,
                   bool is_alone, strv_t *env)
{
    const open_mpi_settings_t *settings = &guesses->settings;
    if (is_crowded) {
        open_mpi_default(settings, env, "OMPI_MCA_mpi_oversubscribe", "1");
        open_mpi_default(settings, env, "OMPI_MCA_mpi_yield_when_idle", "1");
    }
    if (options->stdout_kind == STDOUT_TERMINAL_FOR_MPI)
        env_default(env, "PYTHONUNBUFFERED", "1");
    if (options->stdout_kind == STDOUT_TERMINAL_FOR_MPI && !guesses->is_open_mpi) {
        open_mpi_default(settings, env, "OMPI_MCA_ess_base_stream_buffering", "1");
        open_mpi_default(settings, env, "OMPI_MCA_ompi_stream_buffering", "1");
    }
    if (options->params.odls_shortcuts)
        shortcuts_apply(settings, env);
    if (options->pmi.reordering == REORDERING_OFF)
        treematch_exclude(settings, env);
    if (guesses->needs_old_server && is_alone)
        env_set(env, "PMIX_VERSION", "3.1.5");
}
