#include "orte/platform/checks.h"

#include <errno.h>
#include <pwd.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "opal/util/text.h"
#include "orte/hardware/fabric.h"
#include "orte/libraries/linkage.h"

enum {
    ENOUGH_FILES = 4096,    /* for a few hundred ranks */
    ENOUGH_SHARED_MB = 256, /* a container's default is 64 */
    ENOUGH_TEMPORARY_MB = 64,
    TOLERATED_SKEW_SECONDS = 2, /* includes the time that the question takes to arrive */
};

static void check_login(const checked_host_t *host, answer_t *answer)
{
    const struct passwd *user = getpwuid(geteuid());
    if (user)
        answer_add_check(answer, host->self, CHECK_LOGIN, NULL, "as %s, uid %u", user->pw_name,
                         geteuid());
    else
        answer_add_check(answer, host->self, CHECK_LOGIN, NULL, "as uid %u, which has no name",
                         geteuid());
    answer_add_check(answer, host->self, CHECK_VERSION, NULL, "Rollcall " PACKAGE_VERSION);
}

static void check_folder(const checked_host_t *host, const char *folder, answer_t *answer)
{
    if (access(folder, X_OK) != 0)
        answer_add_check(answer, host->self, CHECK_FOLDER,
                         "mount it there, or use -wdir or --preload-files", "%s: %s", folder,
                         strerror(errno));
    else
        answer_add_check(answer, host->self, CHECK_FOLDER, NULL, "%s is there%s", folder,
                         access(folder, W_OK) == 0 ? "" : ", read-only");
}

static void check_space(const checked_host_t *host, const char *folder, unsigned enough_mb,
                        const char *cure, answer_t *answer)
{
    struct statvfs space;
    if (access(folder, W_OK) != 0 || statvfs(folder, &space) != 0)
        answer_add_check(answer, host->self, CHECK_SCRATCH, cure, "%s: %s", folder,
                         strerror(errno));
    else if ((uint64_t) space.f_bavail * space.f_frsize < (uint64_t) enough_mb << 20)
        answer_add_check(answer, host->self, CHECK_SCRATCH, cure, "%s has less than %u MB free",
                         folder, enough_mb);
    else
        answer_add_check(answer, host->self, CHECK_SCRATCH, NULL, "%s has room", folder);
}

static void check_limits(const checked_host_t *host, answer_t *answer)
{
    struct rlimit files, locked;
    getrlimit(RLIMIT_NOFILE, &files);
    getrlimit(RLIMIT_MEMLOCK, &locked);
    answer_add_check(answer, host->self, CHECK_LIMITS,
                     files.rlim_max < ENOUGH_FILES
                         ? "each rank takes about 4; raise the hard limit on nofile in limits.conf"
                         : NULL,
                     "%llu open files", (unsigned long long) files.rlim_max);
    if (locked.rlim_cur == RLIM_INFINITY)
        answer_add_check(answer, host->self, CHECK_LIMITS, NULL, "unlimited locked memory");
    else
        answer_add_check(
            answer, host->self, CHECK_LIMITS,
            fabric_has_rdma_device() ? "ranks that use RDMA need more; " LOCKED_MEMORY_CURE : NULL,
            "%llu kB of locked memory", (unsigned long long) locked.rlim_cur >> 10);
}

static void check_clock(const checked_host_t *host, double asked_at, answer_t *answer)
{
    double skew = (double) time(NULL) - asked_at, size = skew < 0 ? -skew : skew;
    if (size <= TOLERATED_SKEW_SECONDS)
        answer_add_check(answer, host->self, CHECK_CLOCK, NULL, "within %d s of the launch host's",
                         TOLERATED_SKEW_SECONDS);
    else
        answer_add_check(
            answer, host->self, CHECK_CLOCK,
            "times in logs and on shared files will mislead; run chrony or another NTP client",
            "%.0f s %s the launch host's", size, skew < 0 ? "behind" : "ahead of");
}

/* Only a link over TCP is sealed by us. */
static void check_uplink(const checked_host_t *host, answer_t *answer)
{
    if (link_was_dialled(host->uplink))
        answer_add_check(answer, host->self, CHECK_CONTROL_LINK, NULL,
                         "TCP to the daemon that started it");
    else
        answer_add_check(answer, host->self, CHECK_CONTROL_LINK,
                         "set oob_tcp_port and open it in the firewall, or name the network with "
                         "oob_tcp_if_include",
                         "TCP does not get through, so each launch waits for it and then uses the "
                         "agent's stdin and stdout");
}

static void check_libraries(const checked_host_t *host, const char *library_path, answer_t *answer)
{
    static const char *const known[][2] = {{OPEN_MPI_SONAME, "Open MPI"},
                                           {"libmpi.so.12", "MPICH or its kin"},
                                           {"libmpich.so.12", "MPICH"}};
    strv_t found = {0};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        char *path = linkage_find_library(known[i][0], library_path);
        if (path)
            strv_addf(&found, "%s in %s", known[i][1], path);
        free(path);
    }
    char *list = strv_join(&found, ", ");
    answer_add_check(answer, host->self, CHECK_LIBRARIES, NULL, "%s",
                     *list ? list : "none on the library path");
    free(list);
    strv_clear(&found);
}

void checks_make(const checked_host_t *host, const question_t *question, answer_t *answer)
{
    const char *tmpdir = env_get(host->env, "TMPDIR");
    check_clock(host, question->asked_at, answer);
    check_login(host, answer);
    check_folder(host, question->folder ? question->folder : "/", answer);
    check_space(host, tmpdir && *tmpdir ? tmpdir : "/tmp", ENOUGH_TEMPORARY_MB,
                "make room, or set TMPDIR for logins", answer);
    check_space(host, "/dev/shm", ENOUGH_SHARED_MB,
                "ranks on one host talk through it; enlarge it, as with docker's --shm-size",
                answer);
    check_limits(host, answer);
    if (host->uplink)
        check_uplink(host, answer);
    check_libraries(host,
                    question->library_path ? question->library_path
                                           : env_get(host->env, "LD_LIBRARY_PATH"),
                    answer);
}
