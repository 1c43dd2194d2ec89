#include "orte/proto/message.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "opal/util/bounds.h"
#include "opal/util/text.h"

enum { AT_SIZE = 0, AT_VERSION = 4, AT_TYPE = 5, AT_SOURCE = 8, AT_DESTINATION = 12 };
enum { LONGEST_COPIED_TAIL = 1024 };

/* False if the rest is another release's, and so cannot be read. */
static bool code_version(codec_t *codec, const char **version)
{
    const char *ours = PACKAGE_VERSION;
    code_text(codec, codec->mode == DECODING ? version : &ours);
    return codec->mode != DECODING || same_text(*version, ours);
}

static void code_nothing(codec_t *codec, message_t *message)
{
}

static void code_invitation(codec_t *codec, message_t *message)
{
    invitation_t *invitation = &message->invitation;
    if (!code_version(codec, &invitation->version))
        return;
    code_raw(codec, &invitation->secret, sizeof invitation->secret);
    code_strv(codec, &invitation->endpoints);
    code_seconds(codec, &invitation->dial_seconds);
    code_u32(codec, &invitation->first);
    code_text(codec, &invitation->node_variable);
    code_strv(codec, &invitation->nodes);
    code_raw(codec, invitation->running.text, sizeof invitation->running.text - 1);
    code_raw(codec, &invitation->parent_key, sizeof invitation->parent_key);
}

static void code_hello(codec_t *codec, message_t *message)
{
    handshake_t *nonces = &message->handshake.nonces;
    bool is_ours = code_version(codec, &message->handshake.version);
    code_u32(codec, &nonces->daemon);
    code_raw(codec, nonces->child_nonce, sizeof nonces->child_nonce);
    if (!is_ours)
        return;
    code_bool(codec, &nonces->is_reconnecting);
    code_raw(codec, &nonces->child_key, sizeof nonces->child_key);
}

static void code_challenge(codec_t *codec, message_t *message)
{
    handshake_step_t *step = &message->handshake;
    bool is_ours = code_version(codec, &step->version);
    code_raw(codec, step->nonces.parent_nonce, sizeof step->nonces.parent_nonce);
    code_raw(codec, &step->proof, sizeof step->proof);
    if (is_ours)
        code_raw(codec, &step->nonces.parent_key, sizeof step->nonces.parent_key);
}

static void code_proof(codec_t *codec, message_t *message)
{
    code_raw(codec, &message->handshake.proof, sizeof message->handshake.proof);
    code_text(codec, &message->handshake.host_name);
}

static void code_welcome(codec_t *codec, message_t *message)
{
    welcome_t *welcome = &message->welcome;
    if (!code_version(codec, &welcome->version))
        return;
    code_fleet(codec, &welcome->fleet);
    code_below(codec, &welcome->daemon, welcome->fleet.size);
    code_text(codec, &welcome->folder);
    code_tail(codec, &welcome->hosts);
}

static void code_line(codec_t *codec, message_t *message)
{
    code_text(codec, &message->text);
}

static void code_data(codec_t *codec, message_t *message)
{
    code_tail(codec, &message->data);
}

static void code_input(codec_t *codec, message_t *message)
{
    code_u64(codec, &message->input.offset);
    code_text(codec, &message->input.loss);
    code_tail(codec, &message->input.data);
}

static void code_flag(codec_t *codec, message_t *message)
{
    code_bool(codec, &message->wants_more);
}

static void code_inquiry(codec_t *codec, message_t *message)
{
    inquiry_t *inquiry = &message->inquiry;
    code_bool(codec, &inquiry->as_json);
    CODE_ENUM(codec, inquiry->kind, INQUIRIES);
    code_u32(codec, &inquiry->session);
    code_bool(codec, &inquiry->lists_all);
}

static void code_kill(codec_t *codec, message_t *message)
{
    code_u32(codec, &message->kill.session);
    code_below(codec, (uint32_t *) &message->kill.signal, NSIG);
}

/* Its name must stay inside the folder that it is put in. */
static bool stays_inside(const char *name)
{
    strv_t parts = strv_split(name, "/");
    bool ok = *name && *name != '/' && !strv_contains(&parts, "..");
    strv_clear(&parts);
    return ok;
}

static void code_file(codec_t *codec, message_t *message)
{
    file_piece_t *file = &message->file;
    code_u32(codec, &file->session);
    code_text(codec, &file->name);
    code_u32(codec, &file->mode);
    code_u64(codec, &file->size);
    code_u64(codec, &file->offset);
    code_bool(codec, &file->is_for_head);
    code_tail(codec, &file->data);
    if (codec->mode == DECODING)
        code_require(codec, stays_inside(file->name) && file->size <= INT64_MAX &&
                                file->offset <= file->size);
}

static void code_attach(codec_t *codec, message_t *message)
{
    attach_t *attach = &message->attach;
    code_u32(codec, &attach->rank);
    code_text(codec, &attach->terminal);
    code_u32(codec, &attach->rows);
    code_u32(codec, &attach->columns);
    code_u32(codec, &attach->session);
    code_u32(codec, &attach->job_number);
}

static void code_account(codec_t *codec, account_t *account)
{
    code_u32(codec, &account->rank);
    code_int(codec, &account->wait_status);
    code_seconds(codec, &account->cpu_seconds);
    code_u64(codec, &account->max_rss_kb);
}

static void code_accounts(codec_t *codec, message_t *message)
{
    CODE_ARRAY(codec, message->accounts.items, message->accounts.count, code_account);
}

static void code_process(codec_t *codec, debugged_process_t *process)
{
    code_text(codec, &process->host);
    code_text(codec, &process->program);
    code_u32(codec, &process->pid);
}

static void code_process_table(codec_t *codec, message_t *message)
{
    CODE_ARRAY(codec, message->process_table.items, message->process_table.count, code_process);
}

static void code_pids(codec_t *codec, message_t *message)
{
    CODE_ARRAY(codec, message->pids.items, message->pids.count, code_u32);
}

static void code_signal(codec_t *codec, message_t *message)
{
    code_below(codec, (uint32_t *) &message->signal, NSIG);
}

static void code_number(codec_t *codec, message_t *message)
{
    code_u32(codec, &message->rank);
}

static void code_ack(codec_t *codec, message_t *message)
{
    code_u64(codec, &message->acknowledged);
}

static void code_admission(codec_t *codec, message_t *message)
{
    CODE_ENUM(codec, message->admission, ADMISSIONS);
}

static void code_submit(codec_t *codec, message_t *message)
{
    if (code_version(codec, &message->submit.version))
        CODE_OBJECT(codec, message->submit.submission, code_submission);
}

static void code_finished(codec_t *codec, message_t *message)
{
    code_below(codec, (uint32_t *) &message->finished.status, 256);
    code_tail(codec, &message->finished.output);
}

static void code_trial_request(codec_t *codec, message_t *message)
{
    code_trial(codec, &message->trial);
}

static void code_tried(codec_t *codec, message_t *message)
{
    code_trial_result(codec, &message->tried.result);
    code_text(codec, &message->tried.failure);
}

static void code_ask(codec_t *codec, message_t *message)
{
    code_question(codec, &message->question);
}

static void code_subtree_answer(codec_t *codec, message_t *message)
{
    code_answer(codec, &message->answer);
}

static void code_launch(codec_t *codec, message_t *message)
{
    code_bool(codec, &message->launch.facts.crowded);
    code_bool(codec, &message->launch.is_served);
    CODE_OBJECT(codec, message->launch.job, code_job);
}

static void code_ending(codec_t *codec, ending_t *ending)
{
    CODE_ENUM(codec, ending->manner, END_WITH_KILL + 1);
    code_seconds(codec, &ending->scheduler_grace);
    code_bool(codec, &ending->is_patient);
}

static void code_end(codec_t *codec, message_t *message)
{
    code_ending(codec, &message->ending);
}

static void code_exit(codec_t *codec, message_t *message)
{
    code_int(codec, &message->exit.status);
    code_ending(codec, &message->exit.ending);
}

static void code_lost(codec_t *codec, message_t *message)
{
    code_host(codec, &message->lost);
    code_require(codec, message->lost != DAEMON_HEAD);
}

static void code_ranks(codec_t *codec, message_t *message)
{
    CODE_ARRAY(codec, message->ranks.items, message->ranks.count, code_u32);
}

static void code_switches(codec_t *codec, message_t *message)
{
    uint32_t count = (uint32_t) message->switches.count;
    code_below(codec, &count, codec->hosts + 1);
    code_require(codec, count == codec->hosts);
    code_series(codec, &message->switches.items, count, count);
    message->switches.count = count;
}

static void code_failure_report(codec_t *codec, message_t *message)
{
    code_failure(codec, &message->failure);
}

static void code_output(codec_t *codec, message_t *message)
{
    code_u32(codec, &message->output.rank);
    CODE_ENUM(codec, message->output.stream, STREAMS);
    code_tail(codec, &message->output.data);
}

static void code_progress(codec_t *codec, message_t *message)
{
    CODE_ENUM(codec, message->progress, PROGRESS_KINDS);
}

static void code_times(codec_t *codec, message_t *message)
{
    for (size_t i = 0; i < JOB_TIMES; i++)
        code_seconds(codec, &message->times.at[i]);
    code_u64(codec, &message->times.collectives);
    code_u64(codec, &message->times.messages);
    code_u64(codec, &message->times.bytes);
}

static void code_spawn(codec_t *codec, message_t *message)
{
    code_u32(codec, &message->spawn.rank);
    code_request(codec, &message->spawn.request);
}

static void code_name(codec_t *codec, name_t *name)
{
    code_text(codec, &name->key);
    code_blob(codec, &name->value);
    code_proc(codec, &name->owner);
}

static void code_names(codec_t *codec, message_t *message)
{
    names_request_t *names = &message->names;
    code_u32(codec, &names->rank);
    CODE_ARRAY(codec, names->items, names->count, code_name);
    code_bool(codec, &names->until_read);
    code_bool(codec, &names->waits);
    code_seconds(codec, &names->seconds);
}

static void code_reply(codec_t *codec, message_t *message)
{
    reply_t *reply = &message->reply;
    CODE_ENUM(codec, reply->status, REPLY_KINDS);
    code_u32(codec, &reply->spawned);
    code_u32(codec, &reply->spawned_size);
    CODE_ARRAY(codec, reply->names, reply->name_count, code_name);
    code_tail(codec, &reply->data);
}

static void code_offer(codec_t *codec, message_t *message)
{
    link_offer_t *offer = &message->offer;
    code_u64(codec, &offer->attempt);
    code_bool(codec, &offer->is_reply);
    code_blob(codec, &offer->address);
    code_require(codec, (offer->address.size == 0) == (offer->attempt % ROUTES == ROUTE_RELAY));
}

static void code_relay(codec_t *codec, message_t *message)
{
    code_blob(codec, &message->relay.head);
    code_tail(codec, &message->relay.body);
}

static void code_step(codec_t *codec, message_t *message)
{
    code_envelope(codec, &message->step.envelope);
    code_tail(codec, &message->step.blocks);
}

static void code_event(codec_t *codec, message_t *message)
{
    CODE_ENUM(codec, message->event.kind, EVENT_KINDS);
    code_u32(codec, &message->event.rank);
    code_int(codec, &message->event.code);
    code_text(codec, &message->event.text);
}

static void code_fence_request(codec_t *codec, message_t *message)
{
    code_text(codec, &message->fence.purpose);
    CODE_ARRAY(codec, message->fence.procs, message->fence.proc_count, code_proc);
    code_seconds(codec, &message->fence.seconds);
    code_tail(codec, &message->fence.contribution);
}

static void code_notification(codec_t *codec, message_t *message)
{
    notification_t *event = &message->notification;
    code_int(codec, &event->code);
    code_proc(codec, &event->source);
    CODE_ENUM(codec, event->range, RANGES);
    CODE_ARRAY(codec, event->targets, event->target_count, code_proc);
    code_bool(codec, &event->is_death);
    code_tail(codec, &event->infos);
}

static void code_collective(codec_t *codec, message_t *message)
{
    code_group(codec, &message->collective.group);
    code_u64(codec, &message->collective.sequence);
}

typedef void body_fn(codec_t *codec, message_t *message);

/* clang-format off */
static body_fn *const bodies[MESSAGE_TYPES] = {
    [MSG_INVITATION] = code_invitation,   [MSG_HELLO] = code_hello,
    [MSG_CHALLENGE] = code_challenge,     [MSG_PROOF] = code_proof,
    [MSG_WELCOME] = code_welcome,         [MSG_HEARTBEAT] = code_nothing,
    [MSG_NOTICE] = code_line,             [MSG_STATUS] = code_inquiry,
    [MSG_SUBMIT] = code_submit,           [MSG_AWAIT] = code_nothing,
    [MSG_STOP] = code_nothing,            [MSG_FINISHED] = code_finished,
    [MSG_INTERRUPT] = code_signal,        [MSG_PASS_SIGNAL] = code_signal,
    [MSG_WANT_STDIN] = code_input,        [MSG_STDIN] = code_input,
    [MSG_ASK] = code_ask,                 [MSG_LAUNCH] = code_launch,
    [MSG_SIGNAL] = code_signal,           [MSG_END] = code_end,
    [MSG_FORGET] = code_nothing,          [MSG_CREDIT] = code_number,
    [MSG_INPUT] = code_data,              [MSG_REPLY] = code_reply,
    [MSG_LOST] = code_lost,               [MSG_UP] = code_line,
    [MSG_INVITE] = code_data,             [MSG_LOG] = code_line,
    [MSG_FAILURE] = code_failure_report,  [MSG_SIGNALLED] = code_signal,
    [MSG_OUTPUT] = code_output,           [MSG_INPUT_TAKEN] = code_flag,
    [MSG_PROGRESS] = code_progress,       [MSG_RANK_ENDED] = code_number,
    [MSG_OUTPUT_ENDED] = code_number,
    [MSG_KILLED] = code_ranks,            [MSG_DONE] = code_times,
    [MSG_SPAWN] = code_spawn,             [MSG_PUBLISH] = code_names,
    [MSG_LOOKUP] = code_names,            [MSG_UNPUBLISH] = code_names,
    [MSG_REPORT] = code_inquiry,          [MSG_ANSWER] = code_subtree_answer,
    [MSG_ACK] = code_ack,                 [MSG_RESEND] = code_nothing,
    [MSG_EXIT] = code_exit,               [MSG_LINK_OFFER] = code_offer,
    [MSG_RELAY] = code_relay,             [MSG_STEP] = code_step,
    [MSG_FETCH] = code_number,            [MSG_SERVER_OPEN] = code_welcome,
    [MSG_SERVER_JOB] = code_launch,       [MSG_SERVER_EXPECT] = code_nothing,
    [MSG_RANK_EVENT] = code_event,        [MSG_FENCE] = code_fence_request,
    [MSG_SWITCHES] = code_switches,       [MSG_SERVER_STORE] = code_nothing,
    [MSG_NOTIFY] = code_notification,     [MSG_EVENT] = code_notification,
    [MSG_TIMED_OUT] = code_collective,    [MSG_CANCEL] = code_collective,
    [MSG_PROCESSES] = code_nothing,       [MSG_DEATHS] = code_ranks,
    [MSG_REROUTED] = code_nothing,        [MSG_RECONNECTED] = code_nothing,
    [MSG_ADMISSION] = code_admission,     [MSG_PROCESS_TABLE] = code_process_table,
    [MSG_RECORD] = code_line,             [MSG_KILL] = code_kill,
    [MSG_FILE] = code_file,               [MSG_DIAGNOSE] = code_nothing,
    [MSG_ATTACH] = code_attach,           [MSG_KEYS] = code_data,
    [MSG_HANG_UP] = code_nothing,         [MSG_PIDS] = code_pids,
    [MSG_ACCOUNTS] = code_accounts,       [MSG_SCREEN] = code_data,
    [MSG_DETACHED] = code_finished,       [MSG_UNHEARD] = code_nothing,
    [MSG_WARNING] = code_line,            [MSG_BENCH] = code_nothing,
    [MSG_BENCH_READY] = code_number,      [MSG_TRIAL] = code_trial_request,
    [MSG_TRIED] = code_tried,
};
/* clang-format on */

static void code_common_fields(codec_t *codec, message_t *message)
{
    if (message->type < MSG_INTERRUPT)
        return;
    code_u64(codec, &message->sequence);
    code_u32(codec, &message->job);
    code_u32(codec, &message->request);
}

frame_t message_encode(const message_t *message)
{
    codec_t codec = {.mode = ENCODING};
    uint8_t header[FRAME_HEADER_BYTES] = {
        [AT_VERSION] = PROTOCOL_VERSION, [AT_TYPE] = (uint8_t) message->type};
    store_u32(header + AT_SOURCE, message->source);
    store_u32(header + AT_DESTINATION, message->destination);
    pack_raw(&codec.out, header, sizeof header);
    code_common_fields(&codec, (message_t *) message);
    bodies[message->type](&codec, (message_t *) message);
    if (!codec.tail.owner || codec.tail.size <= LONGEST_COPIED_TAIL) {
        pack_raw(&codec.out, codec.tail.data, codec.tail.size);
        codec.tail = (span_t){0};
    }
    frame_t frame = {packer_finish(&codec.out), codec.tail};
    bytes_ref(frame.tail.owner);
    store_u32(frame.head->data + AT_SIZE, (uint32_t) (frame_size(frame) - FRAME_HEADER_BYTES));
    return frame;
}

static bool is_type(uint8_t type)
{
    return type < MESSAGE_TYPES && bodies[type];
}

static bool decode_header(codec_t *codec, message_t *message)
{
    span_t header = unpack_span(&codec->in, FRAME_HEADER_BYTES);
    memset(message, 0, sizeof *message);
    message->type = MSG_HEARTBEAT; /* which has nothing to release */
    if (codec->in.failed || !is_type(header.data[AT_TYPE]))
        return false;
    message->type = header.data[AT_TYPE];
    message->source = load_u32(header.data + AT_SOURCE);
    message->destination = load_u32(header.data + AT_DESTINATION);
    code_common_fields(codec, message);
    return !codec->in.failed;
}

bool message_decode(span_t head, span_t tail, uint32_t hosts, message_t *message)
{
    codec_t codec = {.mode = DECODING, .in.rest = head, .tail = tail, .hosts = hosts};
    if (!decode_header(&codec, message))
        return false;
    bodies[message->type](&codec, message);
    return !codec.in.failed;
}

void message_release(message_t *message)
{
    bodies[message->type](RELEASER, message);
}

bool payload_check_size(uint64_t size, problem_t *problem)
{
    return size <= MAX_PAYLOAD_BYTES ||
           fail_with(problem, STATUS_RUNTIME,
                     "a message of %" PRIu64
                     " MB is past the limit of %d MB; have the ranks publish less",
                     size >> 20, MAX_FRAME_BYTES >> 20);
}

bool message_check_size(const message_t *message, problem_t *problem)
{
    frame_t frame = message_encode(message);
    size_t size = frame_size(frame);
    frame_unref(frame);
    return payload_check_size(size, problem);
}

bool frame_peek(frame_t frame, message_t *message)
{
    return decode_header(&(codec_t){.mode = DECODING, .in.rest = span_of(frame.head)}, message);
}

frame_t frame_ref(frame_t frame)
{
    bytes_ref(frame.head);
    bytes_ref(frame.tail.owner);
    return frame;
}

void frame_unref(frame_t frame)
{
    bytes_unref(frame.head);
    bytes_unref(frame.tail.owner);
}

size_t frame_size(frame_t frame)
{
    return frame.head->size + frame.tail.size;
}

bool frame_check_header(const uint8_t *header, size_t limit, size_t *frame_size)
{
    size_t body = load_u32(header + AT_SIZE);
    *frame_size = FRAME_HEADER_BYTES + body;
    return header[AT_VERSION] == PROTOCOL_VERSION && is_type(header[AT_TYPE]) && body <= limit;
}

static bool read_fully(int fd, uint8_t *data, size_t size)
{
    while (size > 0) {
        ssize_t got = read(fd, data, size);
        if (got == 0 || (got < 0 && errno != EINTR))
            return false;
        data += MAX(got, 0);
        size -= (size_t) MAX(got, 0);
    }
    return true;
}

bytes_t *frame_read(int fd)
{
    uint8_t header[FRAME_HEADER_BYTES];
    size_t size;
    if (!read_fully(fd, header, sizeof header) ||
        !frame_check_header(header, MAX_FRAME_BYTES, &size))
        return NULL;
    bytes_t *frame = bytes_create(size);
    memcpy(frame->data, header, sizeof header);
    if (read_fully(fd, frame->data + sizeof header, size - sizeof header))
        return frame;
    bytes_unref(frame);
    return NULL;
}
