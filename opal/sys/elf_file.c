#include "opal/sys/elf_file.h"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include "opal/sys/blocking.h"
#include "opal/util/bounds.h"

static bytes_t *read_part(int fd, uint64_t offset, uint64_t size)
{
    bytes_t *part = size <= MAX_FILE_BYTES && offset <= INT64_MAX ? bytes_create(size) : NULL;
    if (part && pread(fd, part->data, size, (off_t) offset) == (ssize_t) size)
        return part;
    bytes_unref(part);
    return NULL;
}

static ElfW(Shdr) section_at(const bytes_t *table, size_t index)
{
    ElfW(Shdr) section;
    memcpy(&section, table->data + index * sizeof section, sizeof section);
    return section;
}

static bytes_t *read_section(int fd, ElfW(Shdr) section)
{
    return read_part(fd, section.sh_offset, section.sh_size);
}

static bytes_t *read_named(int fd, const bytes_t *table, const bytes_t *labels, const char *name)
{
    size_t length = strlen(name) + 1;
    for (size_t i = 0; i < table->size / sizeof(ElfW(Shdr)); i++) {
        size_t at = section_at(table, i).sh_name;
        if (at + length <= labels->size && memcmp(labels->data + at, name, length) == 0)
            return read_section(fd, section_at(table, i));
    }
    return NULL;
}

void elf_read_sections(const char *path, const char *const *names, bytes_t **sections, size_t count)
{
    call_note_path(path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ElfW(Ehdr) header;
    bool is_elf = fd >= 0 && pread(fd, &header, sizeof header, 0) == sizeof header &&
                  memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 &&
                  header.e_shentsize == sizeof(ElfW(Shdr)) && header.e_shstrndx < header.e_shnum;
    bytes_t *table =
        is_elf ? read_part(fd, header.e_shoff, header.e_shnum * sizeof(ElfW(Shdr))) : NULL;
    bytes_t *labels = table ? read_section(fd, section_at(table, header.e_shstrndx)) : NULL;
    for (size_t i = 0; i < count; i++)
        sections[i] = labels ? read_named(fd, table, labels, names[i]) : NULL;
    bytes_unref(labels);
    bytes_unref(table);
    if (fd >= 0)
        close(fd);
}

char *elf_symbol_at(const char *path, uintptr_t address)
{
    bytes_t *sections[2];
    elf_read_sections(path, (const char *[]){".symtab", ".strtab"}, sections, 2);
    const bytes_t *symbols = sections[0], *names = sections[1];
    char *name = NULL;
    for (size_t at = 0; !name && symbols && names && at + sizeof(ElfW(Sym)) <= symbols->size;
         at += sizeof(ElfW(Sym))) {
        ElfW(Sym) symbol;
        memcpy(&symbol, symbols->data + at, sizeof symbol);
        if (address - symbol.st_value < symbol.st_size && symbol.st_name < names->size)
            name =
                xstrndup((const char *) names->data + symbol.st_name, names->size - symbol.st_name);
    }
    bytes_unref(sections[0]);
    bytes_unref(sections[1]);
    return name;
}
