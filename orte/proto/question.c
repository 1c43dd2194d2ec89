#include "orte/proto/question.h"

void host_notes_add(host_notes_t *notes, uint32_t daemon, const char *text)
{
    *APPEND(notes->items, notes->count) = (host_note_t){daemon, xstrdup(text)};
}

static void code_note(codec_t *codec, host_note_t *note)
{
    code_host(codec, &note->daemon);
    code_required_string(codec, &note->text);
}

void code_host_notes(codec_t *codec, void *notes)
{
    host_notes_t *all = notes;
    CODE_ARRAY(codec, all->items, all->count, code_note);
}

void merge_host_notes(void *whole, void *part)
{
    host_notes_t *to = whole, *from = part;
    MOVE_ALL(to->items, to->count, from->items, from->count);
}
