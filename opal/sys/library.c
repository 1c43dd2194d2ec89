#include "opal/sys/library.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "opal/util/text.h"

typedef struct dl_phdr_info library_t;

static const Elf64_Phdr *find_segment(const library_t *library, uint32_t type, uintptr_t address)
{
    const Elf64_Phdr *segments = (const Elf64_Phdr *) library->dlpi_phdr;
    for (const Elf64_Phdr *segment = segments; segment < segments + library->dlpi_phnum; segment++)
        if (segment->p_type == type &&
            (!address || address - library->dlpi_addr - segment->p_vaddr < segment->p_memsz))
            return segment;
    return NULL;
}

static uintptr_t dynamic_value(const library_t *library, int64_t tag)
{
    const Elf64_Phdr *segment = find_segment(library, PT_DYNAMIC, 0);
    const Elf64_Dyn *entry = (const Elf64_Dyn *) (library->dlpi_addr + segment->p_vaddr);
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* The dynamic linker makes these absolute on some processors only. */
static const void *dynamic_table(const library_t *library, int64_t tag)
{
    uintptr_t address = dynamic_value(library, tag);
    return (const void *) (address < library->dlpi_addr ? library->dlpi_addr + address : address);
}

static bool overwrite(const library_t *library, uintptr_t slot, import_t *replacement)
{
    size_t page_size = (size_t) sysconf(_SC_PAGESIZE);
    uintptr_t page = slot - slot % page_size;
    bool is_protected = find_segment(library, PT_GNU_RELRO, page + page_size - 1);
    if (is_protected && mprotect((void *) page, page_size, PROT_READ | PROT_WRITE) != 0)
        return false;
    *(import_t **) slot = replacement;
    return !is_protected || mprotect((void *) page, page_size, PROT_READ) == 0;
}

typedef struct {
    const void *inside;
    library_t found;
} search_t;

static int visit_library(library_t *library, size_t size, void *context)
{
    search_t *search = context;
    bool is_it = sizeof(void *) == sizeof(Elf64_Addr) &&
                 find_segment(library, PT_LOAD, (uintptr_t) search->inside);
    if (is_it)
        search->found = (library_t){.dlpi_addr = library->dlpi_addr,
                                    .dlpi_phdr = library->dlpi_phdr,
                                    .dlpi_phnum = library->dlpi_phnum};
    return is_it;
}

/* It has no segments if it is not found. */
static library_t find_library(const void *inside)
{
    search_t search = {.inside = inside};
    dl_iterate_phdr(visit_library, &search);
    return search.found;
}

/* Calls go through the first table, or through the second if it was built with -fno-plt. */
typedef struct {
    const Elf64_Rela *calls, *others;
    size_t call_count, count;
    const Elf64_Sym *symbols;
    const char *names;
} imports_t;

static imports_t find_imports(const library_t *library)
{
    if (library->dlpi_phnum == 0)
        return (imports_t){0};
    size_t calls = dynamic_value(library, DT_PLTREL) == DT_RELA
                       ? dynamic_value(library, DT_PLTRELSZ) / sizeof(Elf64_Rela)
                       : 0;
    return (imports_t){.calls = dynamic_table(library, DT_JMPREL),
                       .others = dynamic_table(library, DT_RELA),
                       .call_count = calls,
                       .count = calls + dynamic_value(library, DT_RELASZ) / sizeof(Elf64_Rela),
                       .symbols = dynamic_table(library, DT_SYMTAB),
                       .names = dynamic_table(library, DT_STRTAB)};
}

/* "" for a relocation that is no import. */
static const char *import_at(const imports_t *imports, size_t index, uintptr_t *offset)
{
    const Elf64_Rela *relocation = index < imports->call_count
                                       ? &imports->calls[index]
                                       : &imports->others[index - imports->call_count];
    if (!relocation)
        return "";
    const Elf64_Sym *symbol = &imports->symbols[ELF64_R_SYM(relocation->r_info)];
    *offset = relocation->r_offset;
    return symbol->st_shndx == SHN_UNDEF ? imports->names + symbol->st_name : "";
}

bool library_redirect(const void *inside, const char *name, import_t *replacement)
{
    library_t library = find_library(inside);
    imports_t imports = find_imports(&library);
    bool is_done = false;
    uintptr_t offset = 0;
    for (size_t i = 0; i < imports.count; i++)
        is_done |= same_text(import_at(&imports, i, &offset), name) &&
                   overwrite(&library, library.dlpi_addr + offset, replacement);
    return is_done;
}

const char *library_find_import(const void *inside, bool (*matches)(const char *name))
{
    library_t library = find_library(inside);
    imports_t imports = find_imports(&library);
    for (size_t i = 0; i < imports.count; i++)
        if (matches(import_at(&imports, i, &(uintptr_t){0})))
            return import_at(&imports, i, &(uintptr_t){0});
    return NULL;
}

void library_protect_variables(const void *inside, bool is_read_only)
{
    library_t library = find_library(inside);
    const Elf64_Phdr *segments = (const Elf64_Phdr *) library.dlpi_phdr;
    uintptr_t page_size = (uintptr_t) sysconf(_SC_PAGESIZE);
    for (size_t i = 0; i < library.dlpi_phnum; i++) {
        uintptr_t start = library.dlpi_addr + segments[i].p_vaddr, page = start - start % page_size;
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_W)
            mprotect((void *) page, start + segments[i].p_memsz - page,
                     is_read_only ? PROT_READ : PROT_READ | PROT_WRITE);
    }
}

static int drop_pages(library_t *library, size_t size, void *unused)
{
    const Elf64_Phdr *segments = (const Elf64_Phdr *) library->dlpi_phdr;
    for (size_t i = 0; i < library->dlpi_phnum; i++)
        if (segments[i].p_type == PT_LOAD && !(segments[i].p_flags & PF_W))
            madvise((void *) (library->dlpi_addr + segments[i].p_vaddr), segments[i].p_filesz,
                    MADV_DONTNEED);
    return 0;
}

void libraries_drop_pages(void)
{
    dl_iterate_phdr(drop_pages, NULL);
}

bool library_has_thread_locals(const void *inside)
{
    library_t library = find_library(inside);
    return find_segment(&library, PT_TLS, 0);
}

uintptr_t library_file_address(const void *inside, const void *address)
{
    library_t library = find_library(inside);
    return address && find_segment(&library, PT_LOAD, (uintptr_t) address)
               ? (uintptr_t) address - library.dlpi_addr
               : 0;
}
