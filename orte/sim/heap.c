#include "orte/sim/heap.h"

#include <errno.h>
#include <stdalign.h>
#include <sys/mman.h>
#include <unistd.h>

#include "opal/sys/library.h"
#include "opal/util/containers.h"

enum { MARGIN_BYTES = 32, MARGIN_FILL = 0xa5, UNSET_FILL = 0xcb, MOST_WITH_PAGES = 8000 };

typedef struct {
    uint8_t *data, *region;
    size_t size, region_size; /* without the page that faults */
    bool is_state, has_pages, is_freed;
    UT_hash_handle hh;
} block_t;

static struct {
    block_t *blocks;
    bool has_pages;
    const char *fault;
} heap;

static size_t page_size(void)
{
    return (size_t) getpagesize();
}

static void note_fault(const char *fault)
{
    heap.fault = heap.fault ? heap.fault : fault;
}

static void *allocate(size_t size, size_t alignment, int fill, bool is_state)
{
    if (size > (size_t) 1 << 40)
        return NULL;
    block_t *block = NEW(block_t);
    *block = (block_t){.size = size,
                       .region_size = size + alignment + 2 * MARGIN_BYTES,
                       .is_state = is_state,
                       .has_pages = heap.has_pages && HASH_COUNT(heap.blocks) < MOST_WITH_PAGES};
    if (block->has_pages) {
        block->region_size = roundup(block->region_size, page_size());
        block->region = mmap(NULL, block->region_size + page_size(), PROT_NONE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (block->region == MAP_FAILED ||
            mprotect(block->region, block->region_size, PROT_READ | PROT_WRITE) != 0)
            out_of_memory();
    } else {
        block->region = xmalloc(block->region_size);
    }
    block->data = block->region + block->region_size - size - (block->has_pages ? 0 : MARGIN_BYTES);
    block->data -= (uintptr_t) block->data % alignment;
    memset(block->region, MARGIN_FILL, block->region_size);
    memset(block->data, fill, size);
    HASH_ADD_PTR(heap.blocks, data, block);
    return block->data;
}

static const char *overrun_of(const block_t *block)
{
    return block->is_state ? "went outside its state; is state_size too small, or an array in it?"
                           : "went outside memory that it had allocated";
}

static bool is_untouched(const uint8_t *from, const uint8_t *end)
{
    while (from < end && *from == MARGIN_FILL)
        from++;
    return from == end;
}

static void check_margins(const block_t *block)
{
    if (!is_untouched(block->region, block->data) ||
        !is_untouched(block->data + block->size, block->region + block->region_size))
        note_fault(overrun_of(block));
}

static void block_destroy(block_t *block)
{
    if (block->has_pages)
        munmap(block->region, block->region_size + page_size());
    else
        free(block->region);
    free(block);
}

static block_t *find(const void *data)
{
    block_t *block;
    HASH_FIND_PTR(heap.blocks, &data, block);
    return block;
}

/* What is not ours may come from a function such as asprintf. */
static void release(void *data, bool is_base)
{
    block_t *block = find(data);
    if (!block) {
        free(data);
    } else if (block->is_freed || (block->is_state && !is_base)) {
        note_fault(block->is_state ? "freed its state, which is the base's to free"
                                   : "freed memory twice");
    } else if (block->has_pages) {
        check_margins(block);
        block->is_freed = true;
        mprotect(block->region, block->region_size, PROT_NONE);
    } else {
        check_margins(block);
        memset(block->data, UNSET_FILL, block->size);
        HASH_DEL(heap.blocks, block);
        block_destroy(block);
    }
}

/* A struct's size is a multiple of its alignment, so this leaves the least room after it. */
static size_t alignment_for(size_t size)
{
    return size ? MIN(size & -size, alignof(max_align_t)) : 1;
}

void *heap_allocate_state(size_t count, size_t size)
{
    return allocate(count * size, alignment_for(count * size), 0, true);
}

void heap_release_state(void *memory)
{
    release(memory, true);
}

static void *checked_aligned_alloc(size_t alignment, size_t size)
{
    return allocate(size, MAX(alignment, 1), UNSET_FILL, false);
}

static void *checked_malloc(size_t size)
{
    return checked_aligned_alloc(alignof(max_align_t), size);
}

static int checked_posix_memalign(void **memory, size_t alignment, size_t size)
{
    return (*memory = checked_aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}

static void *checked_calloc(size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size)
               ? NULL
               : allocate(size, alignof(max_align_t), 0, false);
}

static void checked_free(void *memory)
{
    release(memory, false);
}

static void *checked_realloc(void *old, size_t size)
{
    const block_t *block = find(old);
    void *memory = block || !old ? checked_malloc(size) : realloc(old, size);
    if (memory && block) {
        memcpy(memory, old, MIN(size, block->size));
        checked_free(old);
    }
    return memory;
}

static void *checked_reallocarray(void *old, size_t count, size_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? NULL : checked_realloc(old, size);
}

static char *checked_strdup(const char *text)
{
    char *copy = checked_malloc(strlen(text) + 1);
    return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

void heap_take_over(const void *inside)
{
    static const struct {
        const char *name;
        import_t *replacement;
    } functions[] = {{"malloc", (import_t *) checked_malloc},
                     {"calloc", (import_t *) checked_calloc},
                     {"realloc", (import_t *) checked_realloc},
                     {"reallocarray", (import_t *) checked_reallocarray},
                     {"aligned_alloc", (import_t *) checked_aligned_alloc},
                     {"posix_memalign", (import_t *) checked_posix_memalign},
                     {"strdup", (import_t *) checked_strdup},
                     {"free", (import_t *) checked_free}};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        library_redirect(inside, functions[i].name, functions[i].replacement);
}

void heap_begin_run(bool has_pages)
{
    heap.has_pages = has_pages;
    heap.fault = NULL;
}

const char *heap_end_run(bool may_leak)
{
    for (const block_t *block = heap.blocks; block; block = block->hh.next) {
        if (block->is_freed)
            continue;
        check_margins(block);
        if (!may_leak)
            note_fault("leaked memory; what coll->host->allocate gives is freed for it");
    }
    HASH_DESTROY(heap.blocks, block_destroy);
    return heap.fault;
}

const char *heap_explain_fault(const void *address)
{
    for (const block_t *block = heap.blocks; block; block = block->hh.next)
        if (block->has_pages &&
            (uintptr_t) address - (uintptr_t) block->region < block->region_size + page_size())
            return block->is_freed ? "used memory after it was freed" : overrun_of(block);
    return NULL;
}
