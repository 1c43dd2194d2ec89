#include "orte/pmi/compat/imports.h"

#include <link.h>
#include <pmix_server.h>
#include <sys/mman.h>
#include <unistd.h>

#include "opal/util/log.h"
#include "opal/util/text.h"

typedef struct {
    const char *name;
    import_t *replacement;
    bool is_done;
} redirection_t;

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

static void redirect_in_table(const library_t *library, int64_t table_tag, int64_t size_tag,
                              redirection_t *redirection)
{
    const Elf64_Rela *relocations = dynamic_table(library, table_tag);
    const Elf64_Sym *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    size_t count = dynamic_value(library, size_tag) / sizeof *relocations;
    for (const Elf64_Rela *relocation = relocations; relocation < relocations + count;
         relocation++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
        if (symbol->st_shndx == SHN_UNDEF && same_text(names + symbol->st_name, redirection->name))
            redirection->is_done |= overwrite(library, library->dlpi_addr + relocation->r_offset,
                                              redirection->replacement);
    }
}

/* Calls go through the first table, or through the second if libpmix was built with -fno-plt. */
static int visit_library(library_t *library, size_t size, void *redirection)
{
    if (!find_segment(library, PT_LOAD, (uintptr_t) PMIx_server_init))
        return 0;
    if (dynamic_value(library, DT_PLTREL) == DT_RELA)
        redirect_in_table(library, DT_JMPREL, DT_PLTRELSZ, redirection);
    redirect_in_table(library, DT_RELA, DT_RELASZ, redirection);
    return 1;
}

bool imports_redirect(const char *name, import_t *replacement)
{
    redirection_t redirection = {name, replacement, false};
    if (sizeof(void *) == sizeof(Elf64_Addr))
        dl_iterate_phdr(visit_library, &redirection);
    if (!redirection.is_done)
        log_verbose("libpmix does not import %s, so it is slower or less guarded", name);
    return redirection.is_done;
}
