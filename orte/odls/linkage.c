#include "orte/odls/linkage.h"

#include <link.h>
#include <unistd.h>

#include "opal/util/elf_file.h"
#include "opal/util/files.h"
#include "opal/util/text.h"

/* The real path of the first file of this name in a list of folders. */
static char *search(const char *folders, const char *name, const char *wdir, const char *origin)
{
    strv_t list = strv_split(folders ? folders : "", ":");
    char *found = NULL;
    for (size_t i = 0; i < list.count && !found; i++) {
        const char *rest = after_prefix(list.items[i], "$ORIGIN");
        rest = rest ? rest : after_prefix(list.items[i], "${ORIGIN}");
        char *relative =
            xasprintf("%s%s/%s", rest ? origin : "", rest ? rest : list.items[i], name);
        char *path = absolute_path(wdir, relative);
        found = access(path, F_OK) == 0 ? realpath(path, NULL) : NULL;
        free(path);
        free(relative);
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

/* The string of the first entry with this tag; with `wanted`, only if it is that. */
static const char *dynamic_text(const bytes_t *entries, const bytes_t *strings, long tag,
                                const char *wanted)
{
    ElfW(Dyn) entry;
    for (size_t at = 0; at + sizeof entry <= entries->size; at += sizeof entry) {
        memcpy(&entry, entries->data + at, sizeof entry);
        if (entry.d_tag != tag || entry.d_un.d_val >= strings->size)
            continue;
        const char *text = (const char *) strings->data + entry.d_un.d_val;
        if (memchr(text, '\0', strings->size - entry.d_un.d_val) &&
            (!wanted || same_text(text, wanted)))
            return text;
    }
    return NULL;
}

static char *find_for_file(char *path, const char *soname, const char *wdir, const strv_t *env)
{
    bytes_t *entries = elf_read_section(path, ".dynamic"),
            *strings = entries ? elf_read_section(path, ".dynstr") : NULL;
    char *found = NULL;
    if (strings && dynamic_text(entries, strings, DT_NEEDED, soname)) {
        *strrchr(path, '/') = '\0';
        const char *runpath = dynamic_text(entries, strings, DT_RUNPATH, NULL);
        const char *lists[] = {runpath ? NULL : dynamic_text(entries, strings, DT_RPATH, NULL),
                               env_get(env, "LD_LIBRARY_PATH"), runpath};
        for (size_t i = 0; i < COUNT_OF(lists) && !found; i++)
            found = search(lists[i], soname, wdir, path);
        found = found ? found : search_linker_cache(soname);
    }
    bytes_unref(entries);
    bytes_unref(strings);
    return found;
}

char *linkage_find_library(const char *program, const char *soname, const char *wdir,
                           const strv_t *env)
{
    char *path = strchr(program, '/') ? NULL : search(env_get(env, "PATH"), program, wdir, "");
    path = path ? path : search(*program == '/' ? "/" : ".", program, wdir, "");
    char *library = path ? find_for_file(path, soname, wdir, env) : NULL;
    free(path);
    return library;
}
