#include "orte/odls/leftovers.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/libraries/segments.h"
#include "orte/odls/copy_list.h"
#include "orte/odls/strays.h"

enum { MOST_JOBS = 1024, MOST_FOLDERS = 64, NSPACE_BYTES = 48 };

/* Pages that are never written cost nothing. */
static struct {
    char host_variable[2 * MAX_NAME_LENGTH];
    size_t used;         /* of the entries below, some of which may be empty again */
    size_t folder_count; /* likewise */
    char nspaces[MOST_JOBS][NSPACE_BYTES];
    removal_t removals[MOST_FOLDERS];
    char folders[MOST_FOLDERS][PATH_MAX];
} * list;

void leftovers_share(void)
{
    if (list)
        return;
    void *shared =
        mmap(NULL, sizeof *list, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    list = shared == MAP_FAILED ? NULL : shared;
}

static size_t find_folder(const char *path)
{
    size_t i = 0;
    while (i < list->folder_count && !same_text(list->folders[i], path))
        i++;
    return i;
}

void leftovers_note_folder(const char *path, removal_t removal)
{
    size_t i = list ? find_folder("") : MOST_FOLDERS;
    if (i == MOST_FOLDERS)
        return;
    snprintf(list->folders[i], PATH_MAX, "%s", path);
    list->removals[i] = removal;
    list->folder_count = MAX(list->folder_count, i + 1);
}

void leftovers_forget_folder(const char *path)
{
    size_t i = list ? find_folder(path) : 0;
    if (list && i < list->folder_count)
        *list->folders[i] = '\0';
}

/* The first unused one, if there is no such entry. */
static size_t find(const char *nspace)
{
    size_t i = 0;
    while (i < list->used && !same_text(list->nspaces[i], nspace))
        i++;
    return i;
}

void leftovers_note_job(const char *nspace, const char *host_name)
{
    size_t i = list ? find("") : MOST_JOBS;
    if (i == MOST_JOBS)
        return;
    snprintf(list->host_variable, sizeof list->host_variable, "PMIX_HOSTNAME=%s", host_name);
    snprintf(list->nspaces[i], NSPACE_BYTES, "%s", nspace);
    list->used = MAX(list->used, i + 1);
}

void leftovers_forget_job(const char *nspace)
{
    size_t i = list ? find(nspace) : 0;
    if (list && i < list->used)
        *list->nspaces[i] = '\0';
}

/* The host is checked too, since several may share one set of processes. */
static bool is_left_over(pid_t pid, const strv_t *markers)
{
    if (pid <= 0 || !process_has_variable(pid, list->host_variable))
        return false;
    for (size_t i = 0; i < markers->count; i++)
        if (process_has_variable(pid, markers->items[i]))
            return true;
    return false;
}

static size_t kill_marked(const strv_t *markers)
{
    size_t count = 0;
    DIR *everyone = markers->count > 0 ? opendir("/proc") : NULL;
    if (!everyone)
        return 0;
    for (const struct dirent *entry; (entry = readdir(everyone));) {
        pid_t pid = (pid_t) strtol(entry->d_name, NULL, 10);
        count += is_left_over(pid, markers) && kill(pid, SIGKILL) == 0;
    }
    closedir(everyone);
    return count;
}

/* The processes go first, or they could make more files. */
void leftovers_remove(void)
{
    if (!list)
        return;
    strv_t markers = {0}, segments = {0};
    for (size_t i = 0; i < list->used; i++)
        if (*list->nspaces[i])
            strv_addf(&markers, "PMIX_NAMESPACE=%s", list->nspaces[i]);
    for (int i = 0; i < MOST_SWEEPS && kill_marked(&markers) > 0; i++)
        usleep(SWEEP_MICROSECONDS);
    for (size_t i = 0; i < markers.count; i++)
        segments_note_by_name(strchr(markers.items[i], '=') + 1, &segments);
    segments_remove(&segments);
    for (size_t i = 0; i < list->folder_count; i++)
        if (*list->folders[i] && list->removals[i] == REMOVE_COPIES)
            copy_list_remove_unchanged(list->folders[i]);
        else if (*list->folders[i])
            file_remove_tree(list->folders[i]);
    strv_clear(&markers);
}
