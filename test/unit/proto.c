#include "orte/net/seal.h"
#include "orte/proto/requests.h"
#include "test/unit/samples.h"
#include "test/unit/suites.h"

#include <signal.h>

START_TEST(every_message_comes_back_as_it_was)
{
    message_type_t type;
    for (size_t i = 0; (type = message_type_at(i)); i++) {
        message_t sample = sample_message(type), decoded;
        frame_t first = message_encode(&sample);
        ck_assert(message_decode(span_of(first.head), first.tail, SAMPLE_HOSTS, &decoded));
        ck_assert_ptr_eq(decoded.type, type);
        frame_t second = message_encode(&decoded);
        ck_assert_uint_eq(first.head->size, second.head->size);
        ck_assert_mem_eq(first.head->data, second.head->data, first.head->size);
        message_release(&decoded);
        frame_unref(first);
        frame_unref(second);
    }
}
END_TEST

START_TEST(a_cut_message_is_refused)
{
    static const message_type_t types[] = {MSG_BOOTSTRAP, MSG_SUBMIT, MSG_LAUNCH, MSG_STATUS,
                                           MSG_SPAWN,     MSG_LOOKUP, MSG_FAILURE};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        message_t message = sample_message(types[i]);
        frame_t frame = message_encode(&message);
        for (size_t size = 0; size < frame.head->size; size++) {
            ck_assert(!message_decode((span_t){frame.head, frame.head->data, size}, (span_t){0},
                                      SAMPLE_HOSTS, &message));
            message_release(&message);
        }
        frame_unref(frame);
    }
}
END_TEST

static void check_payload(const payload_type_t *type, const void *value)
{
    bytes_t *first = payload_encode(type, value);
    for (size_t size = 0; size < first->size; size++)
        ck_assert_ptr_null(payload_decode(type, (span_t){first, first->data, size}, SAMPLE_HOSTS));
    void *decoded = payload_decode(type, span_of(first), SAMPLE_HOSTS);
    ck_assert_ptr_nonnull(decoded);
    bytes_t *second = payload_encode(type, decoded);
    ck_assert_uint_eq(first->size, second->size);
    ck_assert_mem_eq(first->data, second->data, first->size);
    payload_destroy(type, decoded);
    bytes_unref(first);
    bytes_unref(second);
}

START_TEST(questions_and_answers_come_back_whole_or_not_at_all)
{
    for (const question_sample_t *sample = question_samples; sample->type; sample++) {
        check_payload(&sample->type->question, sample->question);
        check_payload(&sample->type->answer, sample->answer);
    }
}
END_TEST

START_TEST(a_range_of_hosts_takes_the_space_of_one)
{
    enum { SIZE = 10000 };
    fleet_t fleet = {.size = SIZE, .hosts = NEW_ARRAY(fleet_host_t, SIZE)},
            copy = {.size = SIZE, .hosts = NEW_ARRAY(fleet_host_t, SIZE)};
    for (uint32_t i = 0; i < SIZE; i++)
        fleet.hosts[i] = (fleet_host_t){.name = xasprintf("n%03u", i), .port = i == 77};
    bytes_t *encoded = fleet_encode_hosts(&fleet, 0, SIZE);
    ck_assert_uint_lt(encoded->size, 100);
    ck_assert(fleet_decode_hosts(&copy, span_of(encoded)));
    for (uint32_t i = 0; i < SIZE; i++)
        ck_assert(same_text(copy.hosts[i].name, fleet.hosts[i].name) &&
                  copy.hosts[i].port == (i == 77));
    bytes_unref(encoded);
    fleet_clear(&fleet);
    fleet_clear(&copy);
}
END_TEST

static const struct {
    failure_t failure;
    uint32_t job_number;
    int status;
    const char *words;
} failures[] = {
    {{FAILURE_EXIT, .rank = 2, .host = 1, .status = 3}, 1, 3, "rank 2 on n1 exited with status 3"},
    {{FAILURE_EXIT_IN_MPI, .host = 1},
     2,
     1,
     "in spawned job 2, rank 0 on n1 exited with status 0 without calling MPI_Finalize"},
    {{FAILURE_SIGNAL, .host = 1, .signal = SIGSEGV}, 1, 139, "rank 0 on n1 was killed by SIGSEGV"},
    {{FAILURE_ABORT, .host = 1, .status = 256},
     1,
     1,
     "rank 0 on n1 called MPI_Abort with code 256"},
    {{FAILURE_ABORT, .host = 1}, 1, 0, "rank 0 on n1 called MPI_Abort with code 0"},
    {{FAILURE_HOST_LOST, .host = 1, .detail = "why"}, 1, 125, "lost the daemon on n1: why"},
};

START_TEST(failures_have_words_and_a_status)
{
    fleet_t fleet = {.size = 2, .hosts = (fleet_host_t[]){{.name = "head"}, {.name = "n1"}}};
    ck_assert_str_eq(failure_describe(&failures[_i].failure, &fleet, failures[_i].job_number).text,
                     failures[_i].words);
    ck_assert_int_eq(failure_exit_status(&failures[_i].failure), failures[_i].status);
}
END_TEST

static void count_reply(void *counts, const reply_t *reply)
{
    ((unsigned *) counts)[reply->status]++;
}

START_TEST(every_request_is_answered_once)
{
    unsigned counts[REPLY_KINDS] = {0};
    requests_t *requests = requests_create();
    uint32_t numbers[4];
    for (uint32_t i = 0; i < 4; i++)
        numbers[i] = requests_add(requests, i, i, (replier_t){count_reply, counts});
    requests_fail_peer(requests, 0);
    requests_fail_job(requests, 1);
    ck_assert_uint_eq(counts[REPLY_FAILED], 2);
    for (uint32_t i = 0; i < 6; i++)
        requests_settle(requests, &(message_t){MSG_REPLY, .request = numbers[i % 3]});
    requests_destroy(requests);
    ck_assert(counts[REPLY_OK] == 1 && counts[REPLY_FAILED] == 3);
}
END_TEST

static seal_t *seal_for(role_t role)
{
    return seal_create(&(handshake_t){handshake_own_key(), handshake_own_key(), .daemon = 1}, "n1",
                       role);
}

/* This process stands for a third party, which has heard the whole handshake of two others. */
START_TEST(an_eavesdropper_gets_other_keys)
{
    handshake_t heard = {0};
    uint8_t child_private[crypto_kx_SECRETKEYBYTES], parent_private[crypto_kx_SECRETKEYBYTES];
    secret_t shared, unused;
    crypto_kx_keypair(heard.child_key.bytes, child_private);
    crypto_kx_keypair(heard.parent_key.bytes, parent_private);
    for (int is_parent = 0; is_parent < 2; is_parent++) {
        if (is_parent)
            heard.parent_key = handshake_own_key();
        ck_assert_int_eq(crypto_kx_client_session_keys(unused.key, shared.key,
                                                       heard.child_key.bytes, child_private,
                                                       heard.parent_key.bytes),
                         0);
        secret_t own = handshake_exchange(&heard, ROLE_PARENT);
        ck_assert_int_eq(memcmp(&own, &shared, sizeof own) == 0, is_parent);
    }
    proof_t proof = handshake_prove(&heard, &(secret_t){{1}}, ROLE_CHILD);
    heard.child_key = handshake_own_key();
    ck_assert(!handshake_verify(&heard, &(secret_t){{1}}, ROLE_CHILD, &proof));
}
END_TEST

/* It works on a copy. */
static bool opens(seal_t *seal, frame_t sealed)
{
    bytes_t *wire = bytes_copy(sealed.head->data, sealed.head->size);
    uint8_t header[FRAME_HEADER_BYTES];
    bool is_sound = seal_open_prefix(seal, wire->data, header) &&
                    seal_open_body(seal, wire->data + SEAL_PREFIX_BYTES,
                                   frame_size(sealed) - SEAL_PREFIX_BYTES);
    bytes_unref(wire);
    return is_sound;
}

START_TEST(a_sealed_frame_cannot_be_read_changed_replayed_or_reflected)
{
    seal_t *parent = seal_for(ROLE_PARENT), *child = seal_for(ROLE_CHILD);
    frame_t plain = message_encode(&(message_t){MSG_INPUT, .data = span_of_text("private")}),
            sealed = seal_frame(parent, plain);
    ck_assert_ptr_null(memmem(sealed.head->data, sealed.head->size, "private", 7));
    for (size_t i = 0; i < sealed.head->size; i++) {
        seal_t *fresh = seal_for(ROLE_CHILD);
        sealed.head->data[i] ^= 1;
        ck_assert(!opens(fresh, sealed));
        sealed.head->data[i] ^= 1;
        seal_destroy(fresh);
    }
    ck_assert(opens(child, sealed));
    ck_assert(!opens(child, sealed) && !opens(parent, sealed));
    frame_unref(plain);
    frame_unref(sealed);
    seal_destroy(parent);
    seal_destroy(child);
}
END_TEST

START_TEST(only_payloads_are_ever_left_clear)
{
    seal_t *parent = seal_for(ROLE_PARENT), *child = seal_for(ROLE_CHILD);
    seal_leave_payloads_clear(parent);
    bytes_t *data = bytes_create(5000);
    memset(data->data, 'x', data->size);
    message_t messages[] = {{MSG_OUTPUT, .output.data = span_of(data)},
                            {MSG_INPUT, .data = span_of(data)}};
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        frame_t plain = message_encode(&messages[i]), sealed = seal_frame(parent, plain);
        ck_assert_uint_eq(sealed.tail.size, i == 0 ? data->size : 0);
        ck_assert(opens(child, sealed));
        frame_unref(plain);
        frame_unref(sealed);
    }
    bytes_unref(data);
    seal_destroy(parent);
    seal_destroy(child);
}
END_TEST

void add_proto_tests(TCase *tests)
{
    tcase_add_test(tests, an_eavesdropper_gets_other_keys);
    tcase_add_test(tests, a_sealed_frame_cannot_be_read_changed_replayed_or_reflected);
    tcase_add_test(tests, only_payloads_are_ever_left_clear);
    tcase_add_test(tests, every_message_comes_back_as_it_was);
    tcase_add_test(tests, a_cut_message_is_refused);
    tcase_add_test(tests, questions_and_answers_come_back_whole_or_not_at_all);
    tcase_add_test(tests, a_range_of_hosts_takes_the_space_of_one);
    tcase_add_loop_test(tests, failures_have_words_and_a_status, 0, COUNT_OF(failures));
    tcase_add_test(tests, every_request_is_answered_once);
}
