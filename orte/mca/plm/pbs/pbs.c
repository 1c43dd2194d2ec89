/* Starts each daemon as a task of the PBS job, with pbs_tmrsh. That takes a program and its
 * arguments, with no shell, and needs the job's node file, which only the first host is sure to
 * have. */
#include <ctype.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/mca/components.h"
#include "opal/util/text.h"
#include "orte/mca/plm/base/plm.h"

static char *find_agent(void)
{
    return launcher_find_agent(
        "pbs_tmrsh", xasprintf("%s/bin", getenv("PBS_EXEC") ? getenv("PBS_EXEC") : "/opt/pbs"));
}

/* pbs_tmrsh finds a host's line in PBS_NODEFILE, and takes the job's node of that number. So it
 * needs the file as PBS wrote it. NULL if that is not found; the caller frees it. */
static char *find_original_node_file(void)
{
    char *path = xasprintf("%s/aux/%s", getenv("PBS_HOME") ? getenv("PBS_HOME") : "/var/spool/pbs",
                           getenv("PBS_JOBID"));
    if (access(path, R_OK) != 0)
        replace_text(&path, NULL);
    return path;
}

static bool is_beyond_users_reach(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_uid == 0 && geteuid() != 0;
}

/* n1 is n1.example too, and n1-ib. */
static bool is_same_host(const char *a, const char *b)
{
    size_t length = MIN(strcspn(a, "."), strcspn(b, "."));
    return strncasecmp(a, b, length) == 0 && !isalnum((unsigned char) a[length]) &&
           !isalnum((unsigned char) b[length]);
}

/* A site's names for its nodes may be nothing like the hosts' own, so PBS's own file is trusted. */
static bool check_host(const char *wanted, const char *reported, problem_t *problem)
{
    char *original = find_original_node_file();
    bool is_trusted = is_beyond_users_reach(original ? original : getenv("PBS_NODEFILE"));
    free(original);
    return is_trusted || is_same_host(wanted, reported) ||
           refuse(
               problem,
               "pbs_tmrsh has started it on %s, as it goes by line numbers in PBS_NODEFILE; leave "
               "that as PBS wrote it, and choose hosts with --hostfile or -H",
               reported);
}

static void start(launcher_t *launcher, const fleet_t *fleet, const strv_t *env, uint32_t daemon)
{
    strv_t argv = {0};
    char *original = find_original_node_file();
    const char *present = getenv("PBS_NODEFILE");
    if (original && !(present && same_text(original, present))) {
        strv_add(&argv, "env");
        strv_addf(&argv, "PBS_NODEFILE=%s", original);
    }
    free(original);
    strv_take(&argv, find_agent());
    strv_add(&argv, fleet_name(fleet, daemon));
    launcher_add_daemon_words(launcher, daemon, &argv);
    launcher_run(launcher, daemon, &argv);
    strv_clear(&argv);
}

ROLLCALL_DESCRIPTOR = {
    ROLLCALL_COMPONENT("plm", "pbs"),
    .priority = 40,
    .enabled = true,
    .description = "Starts daemons with pbs_tmrsh inside a PBS job",
    .params = {NEEDS_VARIABLES("PBS_JOBID")},
};

ROLLCALL_MODULE(plm_module_t) = {.style = PLM_TREE,
                                 .find_agent = find_agent,
                                 .start = start,
                                 .ras = "pbs",
                                 .is_flat = true,
                                 .lacks_stdin = true,
                                 .check_host = check_host};
