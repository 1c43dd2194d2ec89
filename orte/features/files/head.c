/* Sends a session's files to each host before its first job there, and has the copies removed at
 * the session's end. A spawn or a restart that uses further hosts gets a transfer of its own. */
#include "opal/util/text.h"
#include "orte/features/files/files.h"
#include "orte/features/files/reading.h"
#include "orte/head/parts.h"
#include "orte/hooks/hooks.h"

/* A daemon that takes longer to remove them is not waited for. */
enum { REMOVAL_SECONDS = 10, FOLDERS_SHOWN = 8 };
/* How often the user hears of a transfer's progress, and the hosts are asked about their disks. */
#define TICK_SECONDS 1.0

/* One sending of all the files to some hosts. Zero stands for none. */
typedef struct {
    sender_t *sender;
    idset_t hosts;
    size_t file; /* with `offset`, how far the reading has got */
    uint64_t offset;
    bool is_cut_short; /* some host has failed to write */
    bool is_checking;  /* every host has had all that was sent */
    bool has_shown_progress;
} file_transfer_t;

typedef struct {
    const head_parts_t *head;
    const owner_t *owner;
    const files_options_t *options;
    file_version_t *versions;
    bool *has_copies; /* by daemon */
    file_transfer_t transfer;
    const batch_t *batch; /* that is being read for that, or NULL */
    enum { NO_COPIES, SOME_COPIES, REMOVING } state;
    watch_t *wake, *ticker;
} preload_t;

static void show_progress(preload_t *preload, const char *text)
{
    if (*text || preload->transfer.has_shown_progress)
        connection_send(preload->owner->connection,
                        &(message_t){.type = MSG_PRELOADING, .text = text});
    preload->transfer.has_shown_progress = *text;
}

static void end_transfer(preload_t *preload)
{
    show_progress(preload, "");
    sender_destroy(preload->transfer.sender);
    reducer_cancel(preload->head->reducer, preload);
    timer_cancel(preload->ticker);
    idset_clear(&preload->transfer.hosts);
    preload->transfer = (file_transfer_t){0};
    preload->batch = NULL;
}

static void fail(preload_t *preload, const problem_t *problem)
{
    failure_t failure = failure_of_problem(FAILURE_REFUSED, problem);
    end_transfer(preload);
    owner_fail(preload->owner, &failure);
}

/* The hosts of this transfer that could not write their copies, and one of their reasons. */
static idset_t list_failed(const file_transfer_t *transfer, const host_notes_t *notes,
                           const char **why)
{
    idset_t daemons = {0};
    for (size_t i = 0; i < notes->count; i++) {
        if (ids_find(transfer->hosts.items, transfer->hosts.count, notes->items[i].daemon)) {
            idset_add(&daemons, notes->items[i].daemon);
            *why = notes->items[i].text;
        }
    }
    return daemons;
}

static void on_checked(void *context, void *notes)
{
    preload_t *preload = context;
    const file_transfer_t *transfer = &preload->transfer;
    const char *why = NULL;
    idset_t failed = list_failed(transfer, notes, &why);
    if (why) {
        problem_t problem;
        problem_set(
            &problem, STATUS_RUNTIME,
            "cannot preload to %s: %s; make room there, or set TMPDIR for logins to another folder",
            fleet_phrase(preload->head->fleet, failed).text, why);
        fail(preload, &problem);
        return;
    }
    for (size_t i = 0; i < transfer->hosts.count; i++)
        preload->has_copies[transfer->hosts.items[i]] = !transfer->is_cut_short;
    end_transfer(preload);
    watch_trigger(preload->wake);
}

static void send_batch(void *owner, void *data)
{
    preload_t *preload = owner;
    file_transfer_t *transfer = &preload->transfer;
    batch_t *batch = data;
    if (batch != preload->batch)
        return;
    preload->batch = NULL;
    if (batch->problem.status) {
        fail(preload, &batch->problem);
        return;
    }
    memcpy(preload->versions + transfer->file, batch->versions,
           batch->paths.count * sizeof *batch->versions);
    for (file_piece_t *piece = batch->pieces; piece < batch->pieces + batch->count; piece++) {
        piece->session = preload->owner->session;
        piece->is_first = transfer->file == 0 && piece->offset == 0;
        piece->name = preload->options->files[transfer->file].name;
        sender_send(transfer->sender, &(message_t){.type = MSG_FILE, .payload = piece});
        transfer->file += piece_ends_file(piece);
    }
    transfer->offset = batch->offset;
}

static void read_batch(preload_t *preload)
{
    static const call_type_t reader = {
        .work = batch_read, .done = send_batch, .release = batch_destroy};
    const file_transfer_t *transfer = &preload->transfer;
    batch_t *batch =
        batch_create(preload->options, preload->versions, transfer->file, transfer->offset);
    preload->batch = batch;
    problem_t problem;
    if (!file_calls_start(preload->owner->file_calls, &reader, batch, preload, &problem))
        fail(preload, &problem);
}

static void ask_if_written(preload_t *preload, answer_fn *answered)
{
    reducer_ask(preload->head->reducer, &written_question, &preload->owner->session, 0, answered,
                preload);
}

static void advance(void *context)
{
    preload_t *preload = context;
    file_transfer_t *transfer = &preload->transfer;
    if (preload->batch || transfer->is_checking || preload->owner->is_ending)
        return;
    if (transfer->file < preload->options->count && !transfer->is_cut_short) {
        if (sender_has_room(transfer->sender))
            read_batch(preload);
    } else if (sender_is_confirmed(transfer->sender)) {
        transfer->is_checking = true;
        ask_if_written(preload, on_checked);
    } else {
        sender_confirm(transfer->sender);
    }
}

/* The transfer goes on until it is confirmed, so that every host with a full disk is named. */
static void on_polled(void *context, void *notes)
{
    preload_t *preload = context;
    const char *why = NULL;
    idset_t failed = list_failed(&preload->transfer, notes, &why);
    preload->transfer.is_cut_short |= failed.count > 0;
    idset_clear(&failed);
    timer_set(preload->ticker, TICK_SECONDS);
}

static void on_tick(void *context)
{
    preload_t *preload = context;
    const file_transfer_t *transfer = &preload->transfer;
    double total = (double) preload->options->bytes,
           done = MIN((double) sender_confirmed_bytes(transfer->sender), total);
    show_progress(preload,
                  phrase_of("preloading to %zu host%s: %.0f of %.0f MB", transfer->hosts.count,
                            plural(transfer->hosts.count), done / 1e6, total / 1e6)
                      .text);
    ask_if_written(preload, on_polled);
}

/* After the loss of a host, the job is placed again, and the transfer starts over. */
static void on_transfer_failed(void *context, const char *why)
{
    preload_t *preload = context;
    if (why) {
        problem_t problem;
        problem_set(&problem, STATUS_RUNTIME, "cannot preload the files: %s", why);
        fail(preload, &problem);
    } else {
        end_transfer(preload);
        watch_trigger(preload->wake);
    }
}

static bool prepare(void *state, const map_t *map, watch_t *wake)
{
    static const sender_handlers_t handlers = {.advanced = advance, .failed = on_transfer_failed};
    preload_t *preload = state;
    file_transfer_t *transfer = &preload->transfer;
    idset_t hosts = map_list_hosts(map, preload->head->fleet->size, preload->has_copies);
    if (hosts.count == 0 || transfer->sender) {
        bool is_ready = hosts.count == 0;
        idset_clear(&hosts);
        return is_ready;
    }
    *transfer = (file_transfer_t){
        .sender = sender_create(preload->head->bulk, &hosts, &handlers, preload), .hosts = hosts};
    preload->state = SOME_COPIES;
    preload->wake = wake;
    timer_set(preload->ticker, TICK_SECONDS);
    return false;
}

static void restart(void *preload)
{
    end_transfer(preload);
}

/* Open MPI names the parent's working folder, whose name holds only on the parent's host. */
static bool chooses_folder(const program_t *program)
{
    return program->wdir_given && !after_prefix(basename(program->wdir), COPIES_PREFIX);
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
        program->starts_among_preloads = parent->starts_among_preloads && !chooses_folder(program);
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
    preload->state = NO_COPIES;
    watch_trigger(preload->wake);
}

static bool clean_up(void *state, watch_t *wake)
{
    preload_t *preload = state;
    if (preload->state == SOME_COPIES) {
        end_transfer(preload);
        preload->state = REMOVING;
        preload->wake = wake;
        reducer_ask(preload->head->reducer, &removal_question, &preload->owner->session,
                    REMOVAL_SECONDS, on_removed, preload);
    }
    return preload->state == NO_COPIES;
}

static void *create(const head_parts_t *head, const owner_t *owner)
{
    const files_options_t *options = features_find(&owner->submission->features, &files_feature);
    if (!options || options->count == 0)
        return NULL;
    preload_t *preload = NEW(preload_t);
    *preload = (preload_t){.head = head,
                           .owner = owner,
                           .options = options,
                           .versions = NEW_ARRAY(file_version_t, options->count),
                           .has_copies = NEW_ARRAY(bool, head->fleet->size),
                           .ticker = watch_timer(head->loop, on_tick, preload)};
    return preload;
}

static void destroy(void *state)
{
    preload_t *preload = state;
    end_transfer(preload);
    watch_destroy(preload->ticker);
    free(preload->versions);
    free(preload->has_copies);
    free(preload);
}

HEAD_HOOKS(files, .session = {.create = create,
                              .destroy = destroy,
                              .prepare = prepare,
                              .launch = launch,
                              .restart = restart,
                              .clean_up = clean_up})
