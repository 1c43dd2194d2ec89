/* Both transports between real processes on loopback, with sizes mixed to tempt reordering. */
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "opal/mca/params.h"
#include "opal/sys/files.h"
#include "orte/mca/dataplane/base/dataplane.h"
#include "orte/mca/dataplane/base/payloads.h"
#include "orte/mca/dataplane/base/ucx_settings.h"
#include "orte/mca/dataplane/base/ucx_switches.h"
#include "orte/net/stream.h"
#include "test/unit/suites.h"

enum { DAEMONS = 3 };
typedef enum { GATHER, SCATTER, ALL_TO_ALL, PATTERNS } pattern_t;

/* A message with 100 bytes is the longest that fits a transport's head. Past 1024 they are not
 * copied into the frame. */
static const size_t sizes[] = {0,  64 << 20, 1,   300000, 0,    8192, 4 << 20,
                               17, 99,       100, 101,    1024, 1025};

static struct {
    uint32_t self;
    pattern_t pattern;
    overlay_t *overlay;
    dataplane_t *plane;
    size_t received[DAEMONS];
    size_t awaited, finished;
} me;

static bool sends(uint32_t from, uint32_t to)
{
    return from != to && (me.pattern == ALL_TO_ALL || (me.pattern == GATHER ? to : from) == 1);
}

static void report_if_finished(void)
{
    if (me.awaited == 0)
        overlay_tell_head(me.overlay, &(message_t){.type = MSG_UP});
}

static void on_deliver(void *context, message_t *message)
{
    uint32_t peer = message->source;
    span_t data = message->reply.data;
    size_t index = me.received[peer]++;
    ck_assert_uint_eq(message->request, index);
    ck_assert_uint_eq(data.size, sizes[index]);
    size_t wrong = 0;
    for (size_t i = 0; i < data.size; i += 61)
        wrong += data.data[i] != (uint8_t) (i + peer);
    ck_assert_uint_eq(wrong, 0);
    me.awaited--;
    report_if_finished();
}

static void on_fault(void *context, uint32_t peer, const problem_t *problem)
{
    ck_assert_msg(me.awaited == 0, "%s", problem->text);
}

static void on_warning(void *context)
{
}

static transport_choice_t choose(void *context, problem_t *problem)
{
    ucx_tune_this_process(&(strv_t){0});
    transport_choice_t choice = transport_choose(param_text("dataplane"), problem);
    choice.interface = "lo";
    return choice;
}

static void on_exit_message(void *context, message_t *message)
{
    loop_stop(overlay_loop(me.overlay));
}

static void on_finished(void *context, message_t *message)
{
    if (++me.finished == DAEMONS)
        overlay_send(me.overlay, DAEMON_ALL, &(message_t){.type = MSG_EXIT});
}

static void on_closed(void *context, uint32_t daemon, link_ending_t ending, const char *why)
{
    ck_assert_uint_eq(me.awaited, 0);
}

static void send_all(void)
{
    bytes_t *data = bytes_create(64 << 20);
    for (size_t i = 0; i < data->size; i += 61)
        data->data[i] = (uint8_t) (i + me.self);
    for (uint32_t peer = 0; peer < DAEMONS; peer++) {
        me.awaited += sends(peer, me.self) ? COUNT_OF(sizes) : 0;
        for (uint32_t i = 0; sends(me.self, peer) && i < COUNT_OF(sizes); i++) {
            dataplane_send(
                me.plane, peer,
                &(message_t){MSG_REPLY, .request = i, .reply.data = {data, data->data, sizes[i]}});
        }
    }
    bytes_unref(data);
}

static void run_daemon(int ends[DAEMONS][2])
{
    static const overlay_handlers_t overlay_handlers = {.closed = on_closed};
    static const handler_t by_tree[] = {{MSG_EXIT, on_exit_message}, {MSG_UP, on_finished}, {0}},
                           by_plane[] = {{MSG_REPLY, on_deliver}, {0}};
    static const dataplane_handlers_t plane_handlers = {on_fault, on_warning, choose};
    static fleet_host_t hosts[DAEMONS];
    static fleet_t fleet = {
        .size = DAEMONS, .radix = DAEMONS, .hosts = hosts, .params.dataplane_link_timeout = 60};
    fleet.params.oob_seal_payloads = me.pattern == GATHER;
    loop_t *loop = loop_create();
    me.overlay = overlay_create(loop, &fleet, me.self, &overlay_handlers, NULL);

    if (me.self != DAEMON_HEAD)
        overlay_attach_parent(me.overlay, DAEMON_HEAD, stream_link(loop, ends[me.self][1]));
    for (uint32_t child = 1; me.self == DAEMON_HEAD && child < DAEMONS; child++)
        overlay_attach_child(me.overlay, child, stream_link(loop, ends[child][0]));
    me.plane = dataplane_create(me.overlay, &plane_handlers, NULL);
    overlay_listen(me.overlay, by_tree, NULL);
    dataplane_listen(me.plane, by_plane, NULL);
    send_all();
    report_if_finished();
    loop_run(loop);
    link_flush(neighbours_link(overlay_neighbours(me.overlay), 1));
    link_flush(neighbours_link(overlay_neighbours(me.overlay), 2));
}

START_TEST(messages_arrive_whole_and_in_order)
{
    load_settings(_i < PATTERNS ? "dataplane=oob" : "dataplane=ucx");
    me.pattern = (pattern_t) (_i % PATTERNS);
    int ends[DAEMONS][2];
    for (uint32_t child = 1; child < DAEMONS; child++)
        ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends[child]), 0);
    for (me.self = DAEMONS - 1; me.self > 0; me.self--) {
        if (check_fork() == 0) {
            run_daemon(ends);
            _exit(0);
        }
    }
    run_daemon(ends);
    for (int status; wait(&status) > 0;)
        ck_assert_int_eq(status, 0);
    char *maps = file_read("/proc/self/maps", NULL);
    ck_assert(me.pattern != ALL_TO_ALL || (strstr(maps, "libucp") != NULL) == (_i >= PATTERNS));
    free(maps);
}
END_TEST

START_TEST(a_stamp_proves_the_secret)
{
    stamp_key_t key = stamp_key_derive(&(secret_t){{1}}),
                other = stamp_key_derive(&(secret_t){{2}});
    packer_t out = {0};
    stamp_pack(&out, &(stamp_t){.source = 5}, &key);
    bytes_t *bytes = packer_finish(&out);
    stamp_t stamp;
    ck_assert(stamp_unpack(&(unpacker_t){.rest = span_of(bytes)}, &stamp, &key) &&
              stamp.source == 5);
    ck_assert(!stamp_unpack(&(unpacker_t){.rest = span_of(bytes)}, &stamp, &other));
    bytes->data[4]++;
    ck_assert(!stamp_unpack(&(unpacker_t){.rest = span_of(bytes)}, &stamp, &key));
    bytes_unref(bytes);
}
END_TEST

static bool opens(payloads_t *payloads, const bytes_t *sealed, stamp_t stamp)
{
    frame_t frame;
    bool ok = payloads_open(payloads, span_of((bytes_t *) sealed), &stamp, &frame);
    if (ok)
        frame_unref(frame);
    return ok;
}

START_TEST(a_sealed_payload_opens_only_as_it_was_sent)
{
    stamp_key_t key = stamp_key_derive(&(secret_t){{1}});
    payloads_t *payloads = payloads_create(&key);
    stamp_t stamp = {STAMP_DATA, 1, 2, .number = 3};
    frame_t sealed = payloads_seal(
        payloads, (frame_t){bytes_copy("private", 7), span_of(bytes_copy("secret", 6))}, &stamp);
    bytes_t *whole = bytes_join(span_of(sealed.head), sealed.tail);
    ck_assert(!memmem(whole->data, whole->size, "private", 7) &&
              !memmem(whole->data, whole->size, "secret", 6));
    ck_assert(opens(payloads, whole, stamp));
    ck_assert(!opens(payloads, whole, (stamp_t){STAMP_DATA, 2, 1, .number = 3}));
    ck_assert(!opens(payloads, whole, (stamp_t){STAMP_DATA, 1, 2, .number = 4}));
    ck_assert(!opens(payloads, sealed.head, stamp));
    for (size_t i = 0; i < whole->size; i++) {
        whole->data[i] ^= 1;
        ck_assert(!opens(payloads, whole, stamp));
        whole->data[i] ^= 1;
    }
    bytes_unref(whole);
    frame_unref(sealed);
    payloads_destroy(payloads);
}
END_TEST

START_TEST(a_broadcast_is_sealed_once)
{
    stamp_key_t key = stamp_key_derive(&(secret_t){{1}});
    payloads_t *root = payloads_create(&key), *middle = payloads_create(&key);
    frame_t plain = {bytes_copy("head", 4), span_of(bytes_copy("blocks", 6))}, opened;
    stamp_t stamp = {STAMP_DATA, 0, .destination = 1};
    frame_t first = payloads_seal(root, frame_ref(plain), &stamp),
            second = payloads_seal(root, plain, &(stamp_t){STAMP_DATA, 0, .destination = 2});
    ck_assert_ptr_eq(first.tail.data, second.tail.data);
    bytes_t *arrived = bytes_join(span_of(first.head), first.tail);
    ck_assert(payloads_open(middle, span_of(arrived), &stamp, &opened));
    ck_assert_mem_eq(opened.tail.data, "blocks", 6);
    frame_t passed_on = payloads_seal(middle, opened, &(stamp_t){STAMP_DATA, 1, .destination = 3});
    ck_assert_ptr_eq(passed_on.tail.data, arrived->data + first.head->size);
    bytes_unref(arrived);
    frame_unref(first);
    frame_unref(second);
    frame_unref(passed_on);
    payloads_destroy(root);
    payloads_destroy(middle);
}
END_TEST

static const struct {
    ucx_switches_t switches;
    const char *list, *wanted;
} amendments[] = {
    {{0}, "rc,sm", "rc,sm"},
    {{.cuda_copy = true}, "all", "all"},
    {{.cuda_copy = true}, "tcp,self", "tcp,self,cuda_copy"},
    {{.cuda_copy = true}, "^cuda,knem", "^knem,gdr_copy,cuda_ipc"},
    {{.cuda_copy = true, .cuda_ipc = true}, "^cuda_ipc", "all"},
    {{.verbs = true}, "all", "all"},
    {{.verbs = true}, "ud,rocm,sm", "rocm,sm,ib"},
    {{.verbs = true}, "^rc_x,\\dc_mlx5,tcp", "^tcp"},
    {{.tcp = true}, "all", "^ib"},
    {{.tcp = true}, "^tcp,knem", "^knem,ib"},
    {{.tcp = true}, "rc,ud:aux,rocm,sm", "rocm,sm,tcp"},
    {{.tcp = true, .verbs = true}, "all", "all"},
};

START_TEST(a_switch_amends_the_list_of_transports)
{
    assert_text(ucx_apply_switches(amendments[_i].switches, amendments[_i].list),
                amendments[_i].wanted);
}
END_TEST

void add_dataplane_tests(TCase *tests)
{
    tcase_add_loop_test(tests, messages_arrive_whole_and_in_order, 0,
                        (HAVE_UCX ? 2 : 1) * PATTERNS);
    tcase_add_loop_test(tests, a_switch_amends_the_list_of_transports, 0, COUNT_OF(amendments));
    tcase_add_test(tests, a_stamp_proves_the_secret);
    tcase_add_test(tests, a_broadcast_is_sealed_once);
    tcase_add_test(tests, a_sealed_payload_opens_only_as_it_was_sent);
}
