/* --preload-files and --preload-binary: copies files to a job's hosts before it starts, and
 * removes the copies when its mpirun ends. */
#pragma once

#include "orte/proto/message.h"
#include "orte/proto/question.h"
#include "orte/runtime/features.h"

/* How the name of each host's folder of copies begins. */
#define COPIES_PREFIX "rollcall-files."

/* A file or a folder that is sent. A folder comes before what is in it. */
typedef struct {
    char *path; /* absolute, on the launch host */
    char *name; /* relative, on the others */
} preloaded_file_t;

typedef struct {
    strv_t given; /* the paths of --preload-files; not on the wire */
    preloaded_file_t *files;
    size_t count;
    uint64_t bytes; /* of them all, when mpirun looked */
} files_options_t;

extern const feature_t files_feature;

/* A file's pieces come in order, and one file after another. A folder is one empty piece. */
typedef struct {
    uint32_t session;
    bool is_first; /* of a transfer, which replaces any that was broken off */
    const char *name;
    uint32_t mode; /* as stat has it */
    uint64_t size, offset;
    span_t data;
} file_piece_t;

#define FILES_MESSAGES(ROW)                                                                        \
    ROW(MSG_FILE, UNNUMBERED, code_piece)           /* a file_piece_t, in a transfer */            \
    ROW(MSG_PRELOADING, UNNUMBERED, code_text_body) /* progress, to mpirun; empty at the end */
FILES_MESSAGES(DECLARE_MESSAGE)

/* Both ask about a session, by its number, and are answered with host_notes_t. A note on the first
 * says why the pieces so far could not be written. The second removes the copies, and a note is a
 * folder that has been kept. */
extern const question_type_t written_question, removal_question;
