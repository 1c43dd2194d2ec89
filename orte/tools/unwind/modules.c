#include "orte/tools/unwind/modules.h"

#include <elfutils/libdwelf.h>

#include "opal/util/loop.h"
#include "opal/util/text.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* libdw reads an image from the process's memory if it is named like the vDSO. That has all that
 * unwinding needs, and the names of the exported functions. */
static int find_image(Dwfl_Module *module, void **mapping, const char *name, Dwarf_Addr start,
                      char **path, Elf **elf)
{
    if (!*mapping)
        return *name == '/' ? -1
                            : dwfl_linux_proc_find_elf(module, mapping, name, start, path, elf);
    int fd = mapping_open(*mapping);
    if (fd >= 0)
        return fd;
    char *in_memory = xasprintf("[vdso: %d]", ((const mapping_t *) *mapping)->pid);
    fd = dwfl_linux_proc_find_elf(module, mapping, in_memory, start, path, elf);
    free(in_memory);
    return fd;
}

static bool has_build_id(int fd, const unsigned char *wanted, int size)
{
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    const void *id;
    bool has =
        elf && dwelf_elf_gnu_build_id(elf, &id) == size && memcmp(id, wanted, (size_t) size) == 0;
    elf_end(elf);
    return has;
}

/* Where gdb would look. `link` is the name that the file itself gives, or NULL. */
static strv_t list_debug_paths(const char *path, const char *link, const unsigned char *id,
                               int id_size)
{
    strv_t paths = {0};
    draft_t by_id;
    fputs(DEBUG_FOLDER "/.build-id/", draft_open(&by_id));
    for (int i = 0; i < id_size; i++)
        fprintf(by_id.stream, "%02x%s", id[i], i == 0 ? "/" : "");
    fputs(".debug", by_id.stream);
    strv_take(&paths, draft_close(&by_id));
    int folder = (int) (strrchr(path, '/') - path);
    if (link) {
        strv_addf(&paths, "%.*s/%s", folder, path, link);
        strv_addf(&paths, "%.*s/.debug/%s", folder, path, link);
        strv_addf(&paths, DEBUG_FOLDER "%.*s/%s", folder, path, link);
    }
    return paths;
}

static int open_by_build_id(const mapping_t *mapping, const char *link, const unsigned char *id,
                            int id_size)
{
    const char *path = mapping_own_path(mapping);
    strv_t paths = list_debug_paths(path, link, id, id_size);
    int fd = -1;
    for (size_t i = 0; i < paths.count && fd < 0; i++)
        if (!same_text(paths.items[i], path) &&
            (fd = open_as_process(mapping->pid, paths.items[i])) >= 0 &&
            !has_build_id(fd, id, id_size))
            fd_close(&fd);
    strv_clear(&paths);
    return fd;
}

/* A debug file counts only if its build id or its checksum is right. The process's own folders come
 * first. libdw's search then adds this host's, and files that have only a checksum. It also asks
 * for the file that dwz has made of several debug files, by a link without a checksum. */
static int find_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr start,
                           const char *image_path, const char *link, GElf_Word checksum,
                           char **found)
{
    const mapping_t *mapping = *data;
    const unsigned char *id;
    int id_size = dwfl_module_build_id(module, &id, &(GElf_Addr){0});
    if (!mapping || (id_size <= 0 && !link))
        return -1;
    bool is_for_dwz = link && !checksum;
    int fd = id_size > 0 && !is_for_dwz ? open_by_build_id(mapping, link, id, id_size) : -1;
    if (fd >= 0)
        return fd;
    char *path = xasprintf("/proc/%d/root%s", mapping->pid, mapping_own_path(mapping));
    fd = dwfl_standard_find_debuginfo(module, data, name, start, path, link, checksum, found);
    free(path);
    return fd;
}

static int attach_mapping(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr start,
                          void *mappings)
{
    *data = mappings_find(mappings, start);
    return DWARF_CB_OK;
}

int modules_report(modules_t *modules, pid_t pid)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = find_image,
                                             .find_debuginfo = find_debug_file};
    *modules = (modules_t){.dwfl = dwfl_begin(&callbacks), .mappings = mappings_read(pid)};
    int error = dwfl_linux_proc_report(modules->dwfl, pid);
    dwfl_report_end(modules->dwfl, NULL, NULL);
    dwfl_getmodules(modules->dwfl, attach_mapping, &modules->mappings, 0);
    return error;
}

void modules_clear(modules_t *modules)
{
    dwfl_end(modules->dwfl);
    mappings_clear(&modules->mappings);
}

const mapping_t *module_mapping(Dwfl_Module *module)
{
    void **data;
    dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
    return *data;
}
