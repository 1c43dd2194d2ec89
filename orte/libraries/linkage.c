#include "orte/libraries/linkage.h"

#include <fnmatch.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/sys/elf_file.h"
#include "opal/sys/files.h"
#include "opal/util/text.h"

/* The real path of the first file of this name in a list of folders. */
static char *search(const char *folders, const char *name, const char *wdir, const char *origin)
{
    strv_t list = strv_split(folders ? folders : "", ":");
    char *found = NULL;
    for (size_t i = 0; i < list.count && !found; i++) {
        const char *rest = after_prefix(list.items[i], "$ORIGIN");
        rest = rest ? rest : after_prefix(list.items[i], "${ORIGIN}");
        char *folder = xasprintf("%s%s", rest ? origin : "", rest ? rest : list.items[i]),
             *relative = same_text(folder, ".") ? xstrdup(name) : absolute_path(folder, name),
             *path = absolute_path(wdir, relative);
        found = file_allows(path, F_OK) ? realpath(path, NULL) : NULL;
        free(path);
        free(relative);
        free(folder);
    }
    strv_clear(&list);
    return found;
}

/* The cache holds each library's full path as a string. Two different answers are none. */
static char *search_linker_cache(const char *soname)
{
    size_t size = 0, length = strlen(soname) + 1;
    char *cache = file_read("/etc/ld.so.cache", &size), *found = NULL;
    bool is_sure = true;
    for (char *at = cache; at && (at = memmem(at, size - (size_t) (at - cache), soname, length));
         at += length) {
        char *start = memrchr(cache, '\0', (size_t) (at - cache));
        char *path = start && start[1] == '/' && at[-1] == '/' ? realpath(start + 1, NULL) : NULL;
        is_sure &= !path || !found || same_text(path, found);
        if (path)
            replace_text(&found, path);
        free(path);
    }
    free(cache);
    if (!is_sure)
        replace_text(&found, NULL);
    return found;
}

/* The string of the next entry with this tag, from the byte `*at` on, which it moves past that. */
static const char *next_text(const linkage_t *linkage, long tag, size_t *at)
{
    const bytes_t *entries = linkage->entries, *strings = linkage->strings;
    ElfW(Dyn) entry;
    while (entries && strings && *at + sizeof entry <= entries->size) {
        memcpy(&entry, entries->data + *at, sizeof entry);
        *at += sizeof entry;
        if (entry.d_tag != tag || entry.d_un.d_val >= strings->size)
            continue;
        const char *text = (const char *) strings->data + entry.d_un.d_val;
        if (memchr(text, '\0', strings->size - entry.d_un.d_val))
            return text;
    }
    return NULL;
}

static const char *first_text(const linkage_t *linkage, long tag)
{
    return next_text(linkage, tag, &(size_t){0});
}

char *linkage_find_program(const char *name, const char *wdir, const strv_t *env)
{
    char *path = strchr(name, '/') ? NULL : search(env_get(env, "PATH"), name, wdir, "");
    path = path ? path : search(".", name, wdir, "");
    struct stat status;
    if (path && (stat(path, &status) != 0 || !S_ISREG(status.st_mode)))
        replace_text(&path, NULL);
    return path;
}

linkage_t linkage_of_file(const char *path)
{
    bytes_t *sections[2];
    elf_read_sections(path, (const char *[]){".dynamic", ".dynstr"}, sections, 2);
    return (linkage_t){.folder = xstrndup(path, (size_t) (strrchr(path, '/') - path)),
                       .entries = sections[0],
                       .strings = sections[1]};
}

/* Takes the path, which may be NULL. */
static linkage_t linkage_take(char *path)
{
    linkage_t linkage = path ? linkage_of_file(path) : (linkage_t){0};
    free(path);
    return linkage;
}

static linkage_t linkage_read(const char *program, const char *wdir, const strv_t *env)
{
    return linkage_take(linkage_find_program(program, wdir, env));
}

void linkage_clear(linkage_t *linkage)
{
    free(linkage->folder);
    bytes_unref(linkage->entries);
    bytes_unref(linkage->strings);
}

/* The name may be a pattern. */
static bool linkage_needs(const linkage_t *linkage, const char *soname)
{
    const char *needed;
    for (size_t at = 0; (needed = next_text(linkage, DT_NEEDED, &at));)
        if (fnmatch(soname, needed, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

bool linkage_mentions(const linkage_t *linkage, const char *text)
{
    const bytes_t *strings = linkage->strings;
    return strings && memmem(strings->data, strings->size, text, strlen(text));
}

bool linkage_has_symbol(const linkage_t *linkage, const char *ending)
{
    const bytes_t *strings = linkage->strings;
    return strings && memmem(strings->data, strings->size, ending, strlen(ending) + 1);
}

char *linkage_find(const linkage_t *linkage, const char *soname, const char *wdir,
                   const strv_t *env)
{
    if (!linkage_needs(linkage, soname))
        return NULL;
    const char *runpath = first_text(linkage, DT_RUNPATH);
    const char *lists[] = {runpath ? NULL : first_text(linkage, DT_RPATH),
                           env_get(env, "LD_LIBRARY_PATH"), runpath};
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(lists) && !found; i++)
        found = search(lists[i], soname, wdir, linkage->folder);
    return found ? found : search_linker_cache(soname);
}

bool linkage_is_pmix_4_2_2(const char *path)
{
    return path && same_text(basename(path), "libpmix.so.2.6.2");
}

bool linkage_has_pmix(const linkage_t *linkage)
{
    return linkage_needs(linkage, OPEN_MPI_SONAME) || linkage_needs(linkage, PMIX_SONAME);
}

bool linkage_has_mpich(const linkage_t *linkage)
{
    return linkage_needs(linkage, "libmpich.so.12") || linkage_needs(linkage, "libmpi.so.12");
}

bool linkage_reaches_mpi(const linkage_t *linkage, const char *wdir, const strv_t *env)
{
    static const char mpi[] = "libmpi@(.|_|ch|fort|cxx)*",
                      base[] = "@(lib@(c|m|z|dl|rt|pthread|stdc++|gcc_s|tinfo).so|ld-)*";
    bool reaches = linkage_needs(linkage, mpi);
    const char *needed;
    for (size_t at = 0; !reaches && (needed = next_text(linkage, DT_NEEDED, &at));) {
        if (fnmatch(base, needed, FNM_EXTMATCH) == 0)
            continue;
        linkage_t library = linkage_take(linkage_find(linkage, needed, wdir, env));
        reaches = linkage_needs(&library, mpi);
        linkage_clear(&library);
    }
    return reaches;
}

/* A program without arguments that needs the C library first of all is no wrapper, and no MPI
 * program. */
bool linkage_lacks_pmix(const linkage_t *linkage, size_t argc)
{
    const char *first = first_text(linkage, DT_NEEDED);
    return linkage_has_mpich(linkage) ||
           (argc == 1 && first && after_prefix(first, "libc.so") && !linkage_has_pmix(linkage));
}

bool linkage_has_pmi_client(const linkage_t *linkage)
{
    return linkage_has_pmix(linkage) || linkage_has_mpich(linkage);
}

linkage_t linkage_of_command(const strv_t *argv, const char *wdir, const strv_t *env)
{
    enum { MOST_WORDS = 12 };
    linkage_t first = linkage_read(argv->items[0], wdir, env);
    for (size_t i = 1; i < argv->count && i < MOST_WORDS && !linkage_has_pmi_client(&first); i++) {
        linkage_t later =
            *argv->items[i] == '-' ? (linkage_t){0} : linkage_read(argv->items[i], wdir, env);
        bool is_better = linkage_has_pmi_client(&later);
        linkage_clear(is_better ? &first : &later);
        first = is_better ? later : first;
    }
    return first;
}

char *linkage_find_library(const char *soname, const char *library_path)
{
    char *found = search(library_path, soname, "/", "/");
    return found ? found : search_linker_cache(soname);
}
