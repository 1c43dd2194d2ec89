#include "opal/util/elf_file.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static unpacker_t seek(span_t file, uint64_t offset)
{
    unpacker_t in = {.rest = file};
    unpack_span(&in, offset);
    return in;
}

static bool read_section(span_t file, const ElfW(Ehdr) * header, size_t index, span_t *contents,
                         size_t *name)
{
    ElfW(Shdr) section;
    unpacker_t table = seek(file, header->e_shoff + index * sizeof section);
    unpack_raw(&table, &section, sizeof section);
    unpacker_t body = seek(file, section.sh_offset);
    *contents = unpack_span(&body, section.sh_size);
    *name = section.sh_name;
    return !table.failed && !body.failed;
}

bool elf_find_section(span_t file, const char *name, span_t *section)
{
    ElfW(Ehdr) header;
    unpacker_t in = {.rest = file};
    unpack_raw(&in, &header, sizeof header);
    span_t names;
    size_t at, length = strlen(name) + 1;
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_shentsize != sizeof(ElfW(Shdr)) ||
        !read_section(file, &header, header.e_shstrndx, &names, &at))
        return false;
    for (size_t i = 0; i < header.e_shnum; i++)
        if (read_section(file, &header, i, section, &at) && at + length <= names.size &&
            memcmp(names.data + at, name, length) == 0)
            return true;
    return false;
}

bytes_t *elf_read_section(const char *path, const char *name)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    struct stat status;
    void *mapped = fstat(fd, &status) == 0 && S_ISREG(status.st_mode)
                       ? mmap(NULL, (size_t) status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                       : MAP_FAILED;
    close(fd);
    if (mapped == MAP_FAILED)
        return NULL;
    span_t file = {.data = mapped, .size = (size_t) status.st_size}, section;
    bytes_t *copy =
        elf_find_section(file, name, &section) ? bytes_copy(section.data, section.size) : NULL;
    munmap(mapped, file.size);
    return copy;
}
