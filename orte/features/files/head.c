/* Sends a session's files down the tree in windows, and has the copies removed at its end. */
#include "opal/util/text.h"
#include "orte/features/files/copies.h"
#include "orte/features/files/files.h"
#include "orte/head/parts.h"
#include "orte/hooks/hooks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* After each window the head waits for every host to have written it. That bounds the memory of
 * each daemon on the way, and stops the transfer when a disk is full. */
enum { PIECE_BYTES = 256 << 10, WINDOW_BYTES = 4 << 20, COST_OF_A_FILE = 4 << 10 };
/* A daemon that takes longer to remove them is not waited for. */
enum { REMOVAL_SECONDS = 10, FOLDERS_SHOWN = 8 };

/* How far the reading has got. */
typedef struct {
    size_t file;
    uint64_t offset, size; /* the size is as it was when the file's first piece was read */
} position_t;

typedef struct {
    const head_parts_t *head;
    const owner_t *owner;
    const files_options_t *options;
    enum { UNSENT, SENDING, DELIVERED, REMOVING } state;
    watch_t *wake;
    bool *is_needed; /* by daemon: it has ranks of the first job */
    position_t position;
} preload_t;

/* One window's pieces, which are read off the loop. */
typedef struct {
    strv_t paths; /* of the files that may fit, from the one at the position */
    position_t position;
    file_piece_t *pieces;
    size_t count;
    problem_t problem;
} window_t;

static bool read_piece(window_t *window, const char *path, file_piece_t *piece)
{
    position_t *at = &window->position;
    struct stat status;
    call_note_path(path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_open = fd >= 0 && fstat(fd, &status) == 0;
    if (is_open && at->offset == 0)
        at->size = S_ISDIR(status.st_mode) ? 0 : (uint64_t) status.st_size;
    bytes_t *data = bytes_create(is_open ? MIN(at->size - at->offset, PIECE_BYTES) : 0);
    ssize_t got = !is_open         ? -1
                  : data->size > 0 ? pread(fd, data->data, data->size, (off_t) at->offset)
                                   : 0;
    bool ok = got > 0 || (got == 0 && data->size == 0) ||
              refuse(&window->problem, "cannot preload %s: %s", path,
                     got < 0 ? strerror(errno) : "it has shrunk while it was being read");
    *piece =
        (file_piece_t){.mode = is_open ? status.st_mode : 0,
                       .size = at->size,
                       .offset = at->offset,
                       .data = {.owner = data, .data = data->data, .size = (size_t) MAX(got, 0)}};
    fd_close(&fd);
    return ok;
}

static bool ends_file(const file_piece_t *piece)
{
    return piece->offset + piece->data.size == piece->size;
}

static void read_window(void *data)
{
    window_t *window = data;
    for (size_t i = 0, cost = 0; i < window->paths.count && cost < WINDOW_BYTES;) {
        file_piece_t *piece = APPEND(window->pieces, window->count);
        if (!read_piece(window, window->paths.items[i], piece))
            return;
        cost += piece->data.size + COST_OF_A_FILE;
        window->position.offset = ends_file(piece) ? 0 : piece->offset + piece->data.size;
        i += ends_file(piece);
    }
}

static void release_window(void *data)
{
    window_t *window = data;
    for (size_t i = 0; i < window->count; i++)
        bytes_unref(window->pieces[i].data.owner);
    strv_clear(&window->paths);
    free(window->pieces);
    free(window);
}

static void fail(const preload_t *preload, const problem_t *problem)
{
    failure_t failure = failure_of_problem(FAILURE_REFUSED, problem);
    owner_fail(preload->owner, &failure);
}

/* False if a host that matters could not write its copies, which fails the job. */
static bool check_hosts(const preload_t *preload, const host_notes_t *notes)
{
    idset_t daemons = {0};
    const char *why = NULL;
    for (size_t i = 0; i < notes->count; i++) {
        if (preload->is_needed[notes->items[i].daemon]) {
            idset_add(&daemons, notes->items[i].daemon);
            why = notes->items[i].text;
        }
    }
    if (!why)
        return true;
    problem_t problem;
    problem_set(
        &problem, STATUS_RUNTIME,
        "cannot preload to %s: %s; make room there, or set TMPDIR for logins to another folder",
        fleet_phrase(preload->head->fleet, daemons).text, why);
    fail(preload, &problem);
    return false;
}

static void on_written(void *context, void *notes);

static void await_hosts(preload_t *preload)
{
    reducer_ask(preload->head->reducer, &written_question, &preload->owner->session, 0, on_written,
                preload);
}

static void send_window(void *owner, void *data)
{
    preload_t *preload = owner;
    window_t *window = data;
    if (window->problem.status) {
        fail(preload, &window->problem);
        return;
    }
    preload->position = window->position;
    for (file_piece_t *piece = window->pieces; piece < window->pieces + window->count; piece++) {
        piece->session = preload->owner->session;
        piece->name = preload->options->files[preload->position.file].name;
        overlay_send(preload->head->overlay, DAEMON_ALL,
                     &(message_t){.type = MSG_FILE, .payload = piece});
        preload->position.file += ends_file(piece);
    }
    await_hosts(preload);
}

static void start_window(preload_t *preload)
{
    static const call_type_t reader = {
        .work = read_window, .done = send_window, .release = release_window};
    window_t *window = xmemdup(&(window_t){.position = preload->position}, sizeof *window);
    size_t end =
        MIN(preload->options->count, preload->position.file + WINDOW_BYTES / COST_OF_A_FILE);
    for (size_t i = preload->position.file; i < end; i++)
        strv_add(&window->paths, preload->options->files[i].path);
    problem_t problem;
    if (!file_calls_start(preload->owner->file_calls, &reader, window, preload, &problem))
        fail(preload, &problem);
}

static void on_written(void *context, void *notes)
{
    preload_t *preload = context;
    if (preload->owner->is_ending || !check_hosts(preload, notes))
        return;
    if (preload->position.file < preload->options->count) {
        start_window(preload);
    } else {
        preload->state = DELIVERED;
        watch_trigger(preload->wake);
    }
}

/* It starts with an empty window, so that no failure is reported from within this call. */
static bool prepare(void *state, const map_t *map, watch_t *wake)
{
    preload_t *preload = state;
    if (preload->state == UNSENT) {
        for (uint32_t rank = 0; rank < map->size; rank++)
            preload->is_needed[map->host[rank]] = true;
        preload->state = SENDING;
        preload->wake = wake;
        await_hosts(preload);
    }
    return preload->state == DELIVERED;
}

/* A spawned job uses the copies as its parent does. */
static void launch(void *state, const running_job_t *job)
{
    const job_t *child = job->description;
    const running_job_t *spawner = jobs_find(((preload_t *) state)->head->jobs, child->parent.job);
    for (size_t i = 0; spawner && i < child->program_count; i++) {
        const job_t *elder = spawner->description;
        const program_t *parent = &elder->programs[elder->map.program[child->parent.rank]];
        program_t *program = &child->programs[i];
        program->is_preloaded =
            parent->is_preloaded && same_text(program->argv.items[0], parent->argv.items[0]);
        program->starts_among_preloads = parent->starts_among_preloads && !program->wdir_given;
    }
}

static void on_removed(void *context, void *answer)
{
    preload_t *preload = context;
    const host_notes_t *kept = answer;
    for (size_t i = 0; i < MIN(kept->count, FOLDERS_SHOWN); i++)
        connection_tell(preload->owner->connection,
                        "what the ranks wrote beside the preloaded files is kept in %s:%s",
                        fleet_name(preload->head->fleet, kept->items[i].daemon),
                        kept->items[i].text);
    if (kept->count > FOLDERS_SHOWN)
        connection_tell(preload->owner->connection, "and likewise on %zu more hosts",
                        kept->count - FOLDERS_SHOWN);
    preload->state = UNSENT;
    watch_trigger(preload->wake);
}

static bool clean_up(void *state, watch_t *wake)
{
    preload_t *preload = state;
    if (preload->state == SENDING || preload->state == DELIVERED) {
        reducer_cancel(preload->head->reducer, preload);
        preload->state = REMOVING;
        preload->wake = wake;
        reducer_ask(preload->head->reducer, &removal_question, &preload->owner->session,
                    REMOVAL_SECONDS, on_removed, preload);
    }
    return preload->state == UNSENT;
}

static void *create(const head_parts_t *head, const owner_t *owner)
{
    const files_options_t *options = features_find(&owner->submission->features, &files_feature);
    if (!options || options->count == 0)
        return NULL;
    return xmemdup(&(preload_t){.head = head,
                                .owner = owner,
                                .options = options,
                                .is_needed = NEW_ARRAY(bool, head->fleet->size)},
                   sizeof(preload_t));
}

static void destroy(void *state)
{
    preload_t *preload = state;
    reducer_cancel(preload->head->reducer, preload);
    free(preload->is_needed);
    free(preload);
}

HEAD_HOOKS(files, .session = {.create = create,
                              .destroy = destroy,
                              .prepare = prepare,
                              .launch = launch,
                              .clean_up = clean_up})
