#include "orte/overlay/backlog.h"

struct backlog {
    backlog_entry_t *entries;
    size_t count;
};

backlog_t *backlog_create(void)
{
    return NEW(backlog_t);
}

void backlog_destroy(backlog_t *backlog)
{
    for (size_t i = 0; i < backlog->count; i++)
        frame_unref(backlog->entries[i].frame);
    free(backlog->entries);
    free(backlog);
}

void backlog_add(backlog_t *backlog, const backlog_entry_t *entry)
{
    *APPEND(backlog->entries, backlog->count) = *entry;
    frame_ref(entry->frame);
}

void backlog_filter(backlog_t *backlog, backlog_fn *keep, void *context)
{
    size_t kept = 0;
    for (size_t i = 0; i < backlog->count; i++) {
        if (keep(context, &backlog->entries[i]))
            backlog->entries[kept++] = backlog->entries[i];
        else
            frame_unref(backlog->entries[i].frame);
    }
    backlog->count = kept;
}

const backlog_entry_t *backlog_oldest(const backlog_t *backlog)
{
    return backlog->count > 0 ? backlog->entries : NULL;
}
