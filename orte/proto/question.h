/* A kind of question that the head can ask all daemons at once. overlay/reduction.h carries it. */
#pragma once

#include "opal/util/codec.h"

typedef struct {
    const char *name; /* which identifies it on the wire */
    payload_type_t question, answer;
    /* Adds one answer to another. It may take from `part`, which is cleared afterwards. A zeroed
     * answer must be an empty answer. NULL if answers have no fields. */
    void (*merge)(void *whole, void *part);
} question_type_t;

/* An answer for questions to which a host has only words to say, if anything. */
typedef struct {
    uint32_t daemon;
    char *text;
} host_note_t;

typedef struct {
    host_note_t *items;
    size_t count;
} host_notes_t;

void host_notes_add(host_notes_t *notes, uint32_t daemon, const char *text);
void code_host_notes(codec_t *codec, void *notes);
void merge_host_notes(void *whole, void *part);
