/* Starts each daemon with ssh, or with any agent that takes a host and a shell command. */
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/sys/children.h"
#include "opal/util/text.h"
#include "orte/mca/plm/base/plm.h"

/* Where the first alternative that exists begins, or else the last one. */
static size_t choose_agent(const strv_t *words, const char *path)
{
    size_t first = 0;
    for (size_t i = 0; i < words->count; i++) {
        if (!same_text(words->items[i], ":"))
            continue;
        if (i > first && child_program_may_exist(words->items[first], path))
            break;
        first = i + 1;
    }
    return first;
}

/* The parameter may give alternatives, as in "ssh : rsh". The choice is made once, because a search
 * of a hung PATH would hold the loop again for each host and each reconnection. */
static bool add_agent(const fleet_t *fleet, strv_t *argv, const strv_t *env)
{
    static size_t chosen = SIZE_MAX;
    strv_t words = {0};
    bool ok = split_words(fleet->params.plm_rsh_agent, &words);
    if (chosen == SIZE_MAX)
        chosen = choose_agent(&words, env_get(env, "PATH"));
    for (size_t i = chosen; i < words.count && !same_text(words.items[i], ":"); i++)
        strv_add(argv, words.items[i]);
    strv_clear(&words);
    return ok && argv->count > 0;
}

static void start(launcher_t *launcher, const fleet_t *fleet, const strv_t *env, uint32_t daemon)
{
    const fleet_host_t *host = &fleet->hosts[daemon];
    strv_t argv = {0};
    if (!add_agent(fleet, &argv, env) || !split_words(fleet->params.plm_rsh_args, &argv)) {
        launcher_fail(
            launcher,
            &(problem_t){STATUS_REFUSED,
                         "plm_rsh_agent is empty, or it or plm_rsh_args has an unmatched quote"});
        strv_clear(&argv);
        return;
    }
    if (same_text(basename(argv.items[0]), "ssh"))
        strv_add(&argv,
                 "-xT"); /* a terminal would mangle the bootstrap message, and X11 costs time */
    if (host->port) {
        strv_add(&argv, "-p");
        strv_addf(&argv, "%u", host->port);
    }
    strv_addf(&argv, "%s%s%s", host->user ? host->user : "", host->user ? "@" : "", host->name);
    launcher_add_daemon_command(launcher, daemon, &argv);
    launcher_run(launcher, daemon, &argv);
    strv_clear(&argv);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("plm", "ssh"),
    .priority = 10,
    .enabled = true,
    .description = "Starts daemons with ssh or another agent, as a tree",
};

ROLLCALL_MODULE(plm_module_t) = {.style = PLM_TREE, .start = start};
