/* The upcall that spawns a job, and what its keys mean. */
#include <stdlib.h>

#include "opal/util/mem.h"
#include "opal/util/text.h"
#include "orte/pmi/pmix/calls.h"
#include "orte/pmi/pmix/infos.h"
#include "orte/pmi/pmix/registry.h"
#include "orte/pmi/pmix/site.h"
#include "orte/pmi/pmix/upcalls.h"
#include "orte/pmi/spawn_info.h"

typedef struct {
    pmix_spawn_cbfunc_t callback;
    void *callback_data;
    proc_t asker;
    problem_t refusal;
    strv_t ignored; /* keys */
} spawn_t;

static const char *const mpi_keys[][2] = {
    {PMIX_HOST, "host"},         {PMIX_HOSTFILE, "hostfile"},
    {PMIX_ADD_HOST, "add-host"}, {PMIX_ADD_HOSTFILE, "add-hostfile"},
    {PMIX_WDIR, "wdir"},         {PMIX_MAPBY, "map_by"},
    {PMIX_RANKBY, "rank_by"},    {PMIX_BINDTO, "bind_to"},
    {PMIX_PPR, "ppr"},           {PMIX_PSET_NAME, "pset"},
    {PMIX_CPU_LIST, "cpu_set"}};

/* They ask for what happens anyway, or only describe the caller. */
static const char *const needless[] = {PMIX_PERSONALITY,
                                       PMIX_FWD_STDOUT,
                                       PMIX_FWD_STDERR,
                                       PMIX_FWD_STDDIAG,
                                       PMIX_SPAWNED,
                                       PMIX_PARENT_ID,
                                       PMIX_REQUESTOR_IS_CLIENT,
                                       PMIX_USERID,
                                       PMIX_GRPID,
                                       PMIX_PROGRAMMING_MODEL,
                                       PMIX_MODEL_LIBRARY_NAME,
                                       PMIX_MODEL_LIBRARY_VERSION,
                                       PMIX_SETUP_APP_ENVARS,
                                       NULL};

static const char *const impossible[] = {
    PMIX_PRELOAD_BIN,        PMIX_PRELOAD_FILES,      PMIX_MAPPER, PMIX_DEBUGGER_DAEMONS,
    PMIX_DEBUG_STOP_ON_EXEC, PMIX_DEBUG_STOP_IN_INIT, NULL};

/* The new ranks inherit the spawning rank's variables, so those that its library passes stand for
 * their old values. */
static void join_values(strv_t *env, const pmix_envar_t *change, bool goes_first)
{
    const char *old = env_get(env, change->envar);
    if (old && *old)
        env_setf(env, change->envar, "%s%c%s", goes_first ? change->value : old, change->separator,
                 goes_first ? old : change->value);
    else
        env_set(env, change->envar, change->value);
}

static bool apply_variable(strv_t *env, const pmix_info_t *info)
{
    const pmix_envar_t *change = &info->value.data.envar;
    if (info->value.type != PMIX_ENVAR || !change->envar || !change->value)
        return false;
    if (same_text(info->key, PMIX_SET_ENVAR))
        env_set(env, change->envar, change->value);
    else if (same_text(info->key, PMIX_ADD_ENVAR))
        env_default(env, change->envar, change->value);
    else
        join_values(env, change, same_text(info->key, PMIX_PREPEND_ENVAR));
    return true;
}

static bool apply_info(spawn_t *spawn, segment_t *segment, const pmix_info_t *info)
{
    const char *text = info_text(info, 1, info->key);
    for (size_t i = 0; text && i < COUNT_OF(mpi_keys); i++)
        if (same_text(info->key, mpi_keys[i][0]))
            return spawn_info_apply(segment, mpi_keys[i][1], text, &spawn->refusal);
    if (text && same_text(info->key, PMIX_PREFIX)) {
        free(segment->program.path);
        segment->program.path = xasprintf("%s/bin:%s", text, text);
    } else if (info_is_true(info) && !apply_variable(&segment->program.env, info) &&
               !env_entry_matches_any(info->key, needless)) {
        if (env_entry_matches_any(info->key, impossible) || info->flags & PMIX_INFO_REQD)
            return refuse(&spawn->refusal, "Rollcall cannot honour the key %s", info->key);
        if (!strv_contains(&spawn->ignored, info->key))
            strv_add(&spawn->ignored, info->key);
    }
    return true;
}

static bool apply_infos(spawn_t *spawn, segment_t *segment, const pmix_info_t *infos, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!apply_info(spawn, segment, &infos[i]))
            return false;
    return true;
}

static void describe_app(segment_t *segment, const pmix_app_t *app)
{
    program_t *program = &segment->program;
    segment->count = (uint32_t) MAX(app->maxprocs, 1);
    strv_add(&program->argv, app->cmd ? app->cmd : app->argv ? app->argv[0] : "");
    strv_extend(&program->argv, app->argv && app->argv[0] ? app->argv + 1 : NULL);
    strv_extend(&program->env, app->env);
    replace_text(&program->wdir, app->cwd);
}

static void finish(void *context, const reply_t *reply)
{
    spawn_t *spawn = context;
    bool has_started = reply->status == REPLY_OK;
    pmix_proc_t job = proc_to_pmix((proc_t){reply->spawned, RANK_ALL});
    for (size_t i = 0; has_started && i < spawn->ignored.count; i++)
        host_warn(site.host, spawn->asker,
                  xasprintf("the key %s has no effect on the job that rank %u spawns",
                            spawn->ignored.items[i], spawn->asker.rank));
    registry_add(reply->spawned);
    spawn->callback(has_started ? PMIX_SUCCESS : PMIX_ERR_JOB_FAILED_TO_LAUNCH,
                    has_started ? job.nspace : NULL, spawn->callback_data);
    strv_clear(&spawn->ignored);
    free(spawn);
}

static void on_refused(void *context)
{
    const spawn_t *spawn = context;
    host_warn(site.host, spawn->asker,
              xasprintf("rank %u cannot spawn: %s", spawn->asker.rank, spawn->refusal.text));
    finish(context, &(reply_t){.status = REPLY_FAILED});
}

static pmix_status_t spawn_job(const pmix_proc_t *proc, const pmix_info_t info[], size_t info_count,
                               const pmix_app_t apps[], size_t app_count,
                               pmix_spawn_cbfunc_t callback, void *data)
{
    proc_t asker = proc_from_pmix(proc);
    if (asker.job == 0)
        return PMIX_ERR_NOT_SUPPORTED;
    spawn_t *spawn = xmemdup(
        &(spawn_t){.callback = callback, .callback_data = data, .asker = asker}, sizeof *spawn);
    job_spec_t spec = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < app_count; i++) {
        segment_t *segment = APPEND(spec.segments, spec.segment_count);
        describe_app(segment, &apps[i]);
        ok = apply_infos(spawn, segment, info, info_count) &&
             apply_infos(spawn, segment, apps[i].info, apps[i].ninfo);
    }
    if (ok)
        call_host(&(message_t){.type = MSG_SPAWN, .job = asker.job, .spawn = {asker.rank, spec}},
                  (replier_t){finish, spawn});
    else
        loop_post(site.host->loop, on_refused, spawn);
    job_spec_clear(&spec);
    return PMIX_SUCCESS;
}

void spawn_fill_module(pmix_server_module_t *module)
{
    module->spawn = spawn_job;
}
