#include "orte/features/files/head.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "opal/util/children.h"
#include "opal/util/text.h"

/* After each window the head waits for every host to have written it. That bounds the memory of
 * each daemon on the way, and stops the transfer when a disk is full. */
enum { PIECE_BYTES = 256 << 10, WINDOW_BYTES = 4 << 20, COST_OF_A_FILE = 4 << 10 };
/* A daemon that takes longer to remove them is not waited for. */
enum { REMOVAL_SECONDS = 10, FOLDERS_SHOWN = 8 };

struct preload {
    const head_parts_t *head;
    const owner_t *owner;
    failure_fn *failed;
    void *context;
    enum { UNSENT, SENDING, DELIVERED, REMOVING } state;
    watch_t *done;
    bool *is_needed; /* by daemon: it has ranks of the first job */
    size_t next_file;
    int open_file;
    file_piece_t piece; /* the next of that file */
};

preload_t *preload_create(const head_parts_t *head, const owner_t *owner, failure_fn *failed,
                          void *context)
{
    return owner->submission->preload_count == 0
               ? NULL
               : xmemdup(&(preload_t){head, owner, failed, context, .open_file = -1},
                         sizeof(preload_t));
}

void preload_destroy(preload_t *preload)
{
    if (!preload)
        return;
    reducer_cancel(preload->head->reducer, preload);
    fd_close(&preload->open_file);
    free(preload->is_needed);
    free(preload);
}

static bool open_next(preload_t *preload, const preloaded_file_t *file)
{
    struct stat status;
    preload->open_file = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (preload->open_file < 0 || fstat(preload->open_file, &status) != 0)
        return false;
    preload->piece = (file_piece_t){
        preload->owner->session, file->name, status.st_mode,
        .size = S_ISDIR(status.st_mode) ? 0 : (uint64_t) status.st_size,
        .is_for_head = plan_own_host(preload->head->plan, preload->head->fleet->style) != NULL};
    return true;
}

static bool send_piece(preload_t *preload, size_t *cost, problem_t *problem)
{
    const preloaded_file_t *file = &preload->owner->submission->preloads[preload->next_file];
    file_piece_t *piece = &preload->piece;
    if (preload->open_file < 0 && !open_next(preload, file))
        return refuse(problem, "cannot preload %s: %s", file->path, strerror(errno));
    bytes_t *data = bytes_create(MIN(piece->size - piece->offset, PIECE_BYTES));
    ssize_t got = data->size > 0 ? read(preload->open_file, data->data, data->size) : 0;
    bool ok = got > 0 || data->size == 0 ||
              refuse(problem, "cannot preload %s: %s", file->path,
                     got < 0 ? strerror(errno) : "it has shrunk while it was being read");
    if (ok) {
        piece->data = (span_t){data, data->data, (size_t) got};
        overlay_send(preload->head->overlay, DAEMON_ALL, &(message_t){MSG_FILE, .file = *piece});
        piece->offset += (size_t) got;
        *cost += (size_t) got + COST_OF_A_FILE;
    }
    bytes_unref(data);
    if (piece->offset == piece->size) {
        fd_close(&preload->open_file);
        preload->next_file++;
    }
    return ok;
}

static void report(const preload_t *preload, const problem_t *problem)
{
    failure_t failure = failure_of_problem(FAILURE_REQUEST, problem);
    preload->failed(preload->context, &failure);
}

/* False if none is from a host that matters. */
static bool report_complaints(const preload_t *preload, const answer_t *answer)
{
    uint32_t *daemons = NULL;
    size_t count = 0;
    const char *why = NULL;
    for (const complaint_t *complaint = answer->complaints;
         complaint < answer->complaints + answer->complaint_count; complaint++) {
        if (preload->is_needed[complaint->daemon]) {
            *APPEND(daemons, count) = complaint->daemon;
            why = complaint->text;
        }
    }
    if (count == 0)
        return false;
    char *hosts = fleet_describe(preload->head->fleet, daemons, count);
    problem_t problem;
    problem_set(
        &problem, STATUS_RUNTIME,
        "cannot preload to %s: %s; make room there, or set TMPDIR for logins to another folder",
        hosts, why);
    free(hosts);
    free(daemons);
    report(preload, &problem);
    return true;
}

static void on_written(void *context, answer_t *answer);

static void await_hosts(preload_t *preload)
{
    reducer_ask(preload->head->reducer,
                &(question_t){QUESTION_FILES, .session = preload->owner->session}, on_written,
                preload);
}

static void send_window(preload_t *preload)
{
    problem_t problem;
    for (size_t cost = 0;
         cost < WINDOW_BYTES && preload->next_file < preload->owner->submission->preload_count;) {
        if (!send_piece(preload, &cost, &problem)) {
            report(preload, &problem);
            return;
        }
    }
    await_hosts(preload);
}

static void on_written(void *context, answer_t *answer)
{
    preload_t *preload = context;
    if (preload->owner->is_ending || report_complaints(preload, answer))
        return;
    if (preload->next_file < preload->owner->submission->preload_count) {
        send_window(preload);
    } else {
        preload->state = DELIVERED;
        watch_trigger(preload->done);
    }
}

/* It starts with an empty window, so that no failure is reported from within this call. */
bool preload_ensure(preload_t *preload, const map_t *map, watch_t *done)
{
    if (preload && preload->state == UNSENT) {
        preload->is_needed = NEW_ARRAY(bool, preload->head->fleet->size);
        for (uint32_t rank = 0; rank < map->size; rank++)
            preload->is_needed[map->host[rank]] = true;
        preload->state = SENDING;
        preload->done = done;
        await_hosts(preload);
    }
    return !preload || preload->state == DELIVERED;
}

static void on_removed(void *context, answer_t *answer)
{
    preload_t *preload = context;
    for (size_t i = 0; i < MIN(answer->complaint_count, FOLDERS_SHOWN); i++)
        connection_tell(preload->owner->connection,
                        "what the ranks wrote beside the preloaded files is kept in %s:%s",
                        fleet_name(preload->head->fleet, answer->complaints[i].daemon),
                        answer->complaints[i].text);
    if (answer->complaint_count > FOLDERS_SHOWN)
        connection_tell(preload->owner->connection, "and likewise on %zu more hosts",
                        answer->complaint_count - FOLDERS_SHOWN);
    preload->state = UNSENT;
    watch_trigger(preload->done);
}

bool preload_remove(preload_t *preload, watch_t *done)
{
    if (preload && (preload->state == SENDING || preload->state == DELIVERED)) {
        reducer_cancel(preload->head->reducer, preload);
        preload->state = REMOVING;
        preload->done = done;
        reducer_ask(
            preload->head->reducer,
            &(question_t){QUESTION_REMOVAL, REMOVAL_SECONDS, .session = preload->owner->session},
            on_removed, preload);
    }
    return !preload || preload->state == UNSENT;
}
