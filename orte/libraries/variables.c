#include "orte/libraries/variables.h"

#include "opal/util/text.h"

/* Open MPI 4 fills MPI_INFO_ENV from these. */
static void describe_command(const job_t *job, const program_t *program, strv_t *env)
{
    enum { LONGEST_ARGV = 4096 };
    char *arguments = strv_join(
        &(strv_t){.items = program->argv.items + 1, .count = program->argv.count - 1}, " ");
    env_setf(env, "OMPI_ARGV", "%.*s", LONGEST_ARGV, arguments);
    free(arguments);
    env_set(env, "OMPI_COMMAND", basename(program->argv.items[0]));
    env_set(env, "OMPI_MCA_initial_wdir", env_get(env, "PWD"));
    env_setf(env, "OMPI_NUM_APP_CTX", "%zu", job->program_count);
    env_setf(env, "OMPI_MCA_orte_ess_num_procs", "%u", job->map.size);
}

void open_mpi_set_variables(const job_t *job, const program_t *program, const char *launch_id,
                            strv_t *env)
{
    describe_command(job, program, env);
    env_set(env, "OMPI_MCA_schizo", "ompi");            /* or each 4.1 rank runs alone, unawares */
    env_set(env, "OMPI_MCA_orte_bound_at_launch", "1"); /* or it binds itself */
    /* Or libpmix drops a host's repeats of a 5.0 warning, before they can be counted or filed. */
    env_set(env, "OMPI_MCA_base_help_aggregate", "0");
    if (job->options.outlives_ranks)
        env_set(env, "OMPI_MCA_mpi_ft_enable", "1");
    /* The key that PSM and OFI endpoints of one launch must share. */
    env_setf(env, "OMPI_MCA_orte_precondition_transports", "%s-%s", launch_id, launch_id);
}

/* With a URI, 4.1 refuses to connect to a job that its own mpirun has not numbered, even a spawned
 * one. It prefers a parameter's long name, and takes an empty value for none. */
void open_mpi_set_hidden_uri(const char *uri, strv_t *env)
{
    env_set(env, OPEN_MPI_LAUNCHER_URI, uri);
    env_set(env, "OMPI_MCA_orte_orte_hnp_uri", "");
}
