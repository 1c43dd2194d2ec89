#include "orte/tools/unwind/symbols.h"

#include <dlfcn.h>
#include <dwarf.h>

#include "opal/util/containers.h"
#include "opal/util/text.h"
#include "orte/libraries/waits.h"

/* An address in a file, and its frames: more than one where functions were inlined. */
typedef struct {
    Dwarf_Addr offset;
    strv_t frames;
    UT_hash_handle hh;
} place_t;

/* As the first process that was seen in it has it mapped. Ranks in different containers may have
 * different files at one path, so the key is the file's identity. */
typedef struct {
    const Dwfl *modules;
    Dwfl_Module *module;
    const char *path;
    Dwarf_Addr start;
    place_t *places;
    UT_hash_handle hh;
} file_t;

static file_t *files;

/* Caller frees. */
static char *readable_name(const char *symbol)
{
    static char *(*demangle)(const char *, char *, size_t *, int *);
    char *name = xstrndup(symbol, strcspn(symbol, "@"));
    if (!after_prefix(name, "_Z"))
        return name;
    void *library = demangle ? NULL : dlopen("libstdc++.so.6", RTLD_LAZY);
    if (library)
        *(void **) &demangle = dlsym(library, "__cxa_demangle");
    char *demangled = demangle ? demangle(name, NULL, NULL, &(int){0}) : NULL;
    if (demangled)
        free(name);
    return demangled ? demangled : name;
}

static void add_frame(strv_t *frames, const file_t *file, const char *symbol, const char *source,
                      int line)
{
    char *name = readable_name(symbol ? symbol : "??");
    strv_addf(frames, "%s\t%s\t%s\t%d", name, basename(file->path),
              source && line > 0 ? source : "", line);
    free(name);
}

static int attribute_number(Dwarf_Die *scope, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dwarf_formudata(dwarf_attr(scope, name, &attribute), &value);
    return (int) value;
}

/* Adds the inlined functions, and moves `source` and `line` out to the call of the outermost. */
static void add_inlined(strv_t *frames, const file_t *file, Dwarf_Addr address, const char **source,
                        int *line)
{
    Dwarf_Addr bias;
    Dwarf_Die *unit = dwfl_module_addrdie(file->module, address, &bias), *innermost = NULL,
              *scopes = NULL;
    Dwarf_Files *sources;
    if (!unit || dwarf_getsrcfiles(unit, &sources, NULL) != 0)
        return;
    int count = dwarf_getscopes(unit, address - bias, &innermost) > 0
                    ? dwarf_getscopes_die(innermost, &scopes)
                    : 0;
    for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        add_frame(frames, file, dwarf_diename(&scopes[i]), *source, *line);
        *source = dwarf_filesrc(sources, (size_t) attribute_number(&scopes[i], DW_AT_call_file),
                                NULL, NULL);
        *line = attribute_number(&scopes[i], DW_AT_call_line);
    }
    free(scopes);
    free(innermost);
}

/* Open MPI's MPI_Finalize ends with a jump, and so leaves no frame of its own. */
static const char *public_name(const char *symbol)
{
    return same_text(symbol, "ompi_mpi_finalize")
               ? "MPI_Finalize"
               : symbol + (after_prefix(symbol, "PMPI_") != NULL);
}

/* The line within an entry point would tell ranks apart that are in the same call. */
static const place_t *find_place(file_t *file, Dwarf_Addr offset)
{
    place_t *place;
    HASH_FIND(hh, file->places, &offset, sizeof offset, place);
    if (place)
        return place;
    place = xmemdup(&(place_t){.offset = offset}, sizeof *place);
    HASH_ADD(hh, file->places, offset, sizeof offset, place);
    Dwarf_Addr address = file->start + offset;
    const char *symbol = dwfl_module_addrname(file->module, address), *source = NULL;
    int line = 0;
    if (!library_is_mpi(file->path) && !(symbol && after_prefix(symbol, "PMPI_"))) {
        source =
            dwfl_lineinfo(dwfl_module_getsrc(file->module, address), NULL, &line, NULL, NULL, NULL);
        add_inlined(&place->frames, file, address, &source, &line);
    }
    add_frame(&place->frames, file, symbol ? public_name(symbol) : NULL, source, line);
    return place;
}

/* NULL for an address in no file, as in code that was made at run time. */
static file_t *find_file(Dwfl *modules, Dwarf_Addr address, Dwarf_Addr *offset)
{
    Dwfl_Module *module = dwfl_addrmodule(modules, address);
    Dwarf_Addr start;
    const char *path =
        module ? dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL) : NULL;
    if (!path)
        return NULL;
    *offset = address - start;
    const mapping_t *mapping = module_mapping(module);
    if (!mapping && !after_prefix(path, "[vdso"))
        return NULL;
    path = mapping ? path : "vdso"; /* whose name has the pid in it */
    const char *identity = mapping ? mapping->identity : path;
    file_t *file;
    HASH_FIND_STR(files, identity, file);
    if (!file) {
        file =
            xmemdup(&(file_t){.modules = modules, .module = module, .path = path, .start = start},
                    sizeof *file);
        HASH_ADD_KEYPTR(hh, files, identity, strlen(identity), file);
    }
    return file;
}

static size_t find_entry_point(const trace_t *trace)
{
    for (size_t i = trace->count; i-- > 0;) {
        const file_t *file = find_file(trace->modules.dwfl, trace->addresses[i], &(Dwarf_Addr){0});
        if (file && library_is_mpi(file->path))
            return i;
    }
    return 0;
}

/* Frames that are left out are not named, which spares reading the C library's debug information.
 */
strv_t symbols_name_frames(const trace_t *trace)
{
    const strv_t unknown = {(char *[]){"??\t\t\t0", NULL}, 1};
    strv_t frames = {0};
    for (size_t i = find_entry_point(trace); i < trace->count; i++) {
        Dwarf_Addr offset;
        file_t *file = find_file(trace->modules.dwfl, trace->addresses[i], &offset);
        const strv_t *named = file ? &find_place(file, offset)->frames : &unknown;
        if (after_prefix(named->items[0], "__libc_start_") && frames.count > 0)
            break;
        if (after_prefix(named->items[0], "MPI_")) /* of a library that is linked statically */
            strv_clear(&frames);
        strv_extend(&frames, named->items);
        if (after_prefix(frames.items[frames.count - 1], "main\t"))
            break;
    }
    return frames;
}

void symbols_release(trace_t *trace)
{
    const file_t *file = files;
    while (file && file->modules != trace->modules.dwfl)
        file = file->hh.next;
    if (!file)
        modules_clear(&trace->modules);
    free(trace->reason);
    *trace = (trace_t){.pid = trace->pid};
}
