/* What each type of message looks like on the wire. One function encodes, decodes and releases a
 * body, as opal/util/codec.h explains. */
#include "opal/util/text.h"
#include "orte/proto/message.h"

/* False if the rest is another release's, and so cannot be read. */
static bool code_version(codec_t *codec, const char **version)
{
    const char *ours = PACKAGE_VERSION;
    code_text(codec, codec->mode == DECODING ? version : &ours);
    return codec->mode != DECODING || same_text(*version, ours);
}

static void code_bootstrap(codec_t *codec, message_t *message)
{
    bootstrap_t *bootstrap = &message->bootstrap;
    if (!code_version(codec, &bootstrap->version))
        return;
    char empty_lines[BOOTSTRAP_EMPTY_LINES];
    code_raw(codec, memset(empty_lines, '\n', sizeof empty_lines), sizeof empty_lines);
    code_raw(codec, &bootstrap->secret, sizeof bootstrap->secret);
    code_strv(codec, &bootstrap->endpoints);
    code_seconds(codec, &bootstrap->dial_seconds);
    code_u32(codec, &bootstrap->first);
    code_text(codec, &bootstrap->node_variable);
    code_strv(codec, &bootstrap->nodes);
    code_raw(codec, bootstrap->running.text, sizeof bootstrap->running.text - 1);
    code_raw(codec, &bootstrap->parent_key, sizeof bootstrap->parent_key);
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

void code_text_body(codec_t *codec, message_t *message)
{
    code_text(codec, &message->text);
}

void code_data_body(codec_t *codec, message_t *message)
{
    code_tail(codec, &message->data);
}

static void code_input(codec_t *codec, message_t *message)
{
    code_u64(codec, &message->input.offset);
    code_text(codec, &message->input.loss);
    code_tail(codec, &message->input.data);
}

static void code_input_taken(codec_t *codec, message_t *message)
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
    code_features(codec, &inquiry->features);
}

static void code_kill(codec_t *codec, message_t *message)
{
    code_u32(codec, &message->kill.session);
    code_below(codec, (uint32_t *) &message->kill.signal, NSIG);
}

static void code_signal(codec_t *codec, message_t *message)
{
    code_below(codec, (uint32_t *) &message->signal, NSIG);
}

static void code_rank(codec_t *codec, message_t *message)
{
    code_u32(codec, &message->rank);
}

static void code_bytes_body(codec_t *codec, message_t *message)
{
    code_u32(codec, &message->bytes);
}

static void code_ack(codec_t *codec, message_t *message)
{
    code_u64(codec, &message->acknowledged);
}

static void code_rejoin_reply(codec_t *codec, message_t *message)
{
    CODE_ENUM(codec, message->rejoin_reply, REJOIN_REPLIES);
}

static void code_submit(codec_t *codec, message_t *message)
{
    if (code_version(codec, &message->submit.version))
        CODE_OBJECT(codec, message->submit.submission, code_submission);
}

void code_finished(codec_t *codec, message_t *message)
{
    code_below(codec, (uint32_t *) &message->finished.status, 256);
    code_tail(codec, &message->finished.output);
}

static void code_question(codec_t *codec, message_t *message)
{
    code_text(codec, &message->question.name);
    code_seconds(codec, &message->question.seconds);
    code_tail(codec, &message->question.payload);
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

static void code_joined(codec_t *codec, message_t *message)
{
    code_host(codec, &message->joined.daemon);
    code_text(codec, &message->joined.name);
}

static void code_ranks(codec_t *codec, message_t *message)
{
    CODE_ARRAY(codec, message->ranks.items, message->ranks.count, code_u32);
}

static void code_members(codec_t *codec, message_t *message)
{
    uint32_t count = (uint32_t) message->ranks.count;
    code_below(codec, &count, codec->hosts + 1);
    code_series(codec, &message->ranks.items, count, codec->hosts);
    if (codec->mode == DECODING && message->ranks.items)
        message->ranks.count = count;
}

static void code_switches(codec_t *codec, message_t *message)
{
    uint32_t count = (uint32_t) message->switches.count;
    code_below(codec, &count, codec->hosts + 1);
    code_require(codec, count == codec->hosts);
    code_series(codec, &message->switches.items, count, count);
    message->switches.count = count;
}

static void code_failure_body(codec_t *codec, message_t *message)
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
    code_job_spec(codec, &message->spawn.spec);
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

static void code_arrival(codec_t *codec, message_t *message)
{
    code_text(codec, &message->arrival.switch_name);
    code_text(codec, &message->arrival.address);
    code_text(codec, &message->arrival.parent_address);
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

#define ROW DEFINE_MESSAGE
#define FIXED_ROW(type, fixed, code)                                                               \
    DEFINE_MESSAGE_ROW(type, .code_body = (code), .is_fixed = true, .number = (fixed))
#include "orte/proto/message_table.h"

#include <signal.h>
