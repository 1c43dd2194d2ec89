/* Host files, rank files, Slurm's texts and GPU reservations. */
#include "orte/hardware/gpus.h"
#include "orte/job/hostfile.h"
#include "orte/mca/ras/slurm/allocation.h"
#include "test/unit/suites.h"

static char *describe(hosts_t *hosts)
{
    strv_t parts = {0};
    for (size_t i = 0; i < hosts->count; i++) {
        const host_entry_t *host = hosts->items[i];
        strv_addf(&parts, "%s%s%s:%u/%u", host->user ? host->user : "", host->user ? "@" : "",
                  host->name, host->slots, host->max_slots);
    }
    char *text = strv_join(&parts, " ");
    strv_clear(&parts);
    hosts_clear(hosts);
    return text;
}

static const char *const host_files[][2] = {
    {"a\nb slots=2", "a:0/0 b:2/0"},
    {"a\na\na", "a:3/0"},
    {"a:2\r\nb : 3\r\n", "a:2/0 b:3/0"},
    {"\xef\xbb\xbf a SLOTS = 2 Max-Slots=4 # c\r", "a:2/4"},
    {"me@a cpu=2\na slots=1", "me@a:3/0"},
    {"n[01-02].x max_slots=2", "n01.x:2/2 n02.x:2/2"},
    {"fd00::1 slots=2\n[fd00::2]:3", "fd00::1:2/0 fd00::2:3/0"},
    {"a\xc2\xa0slots=2", "a:2/0"},
    {"a slots=2\nb slots=two", "f:2: slots must be a whole number, not \"two\""},
    {"a slots=3 max_slots=2", "f:1: slots=3 is more than max_slots=2"},
    {"# nothing", "the host file f names no hosts"},
    {"-oProxyCommand", "f:1: the host name \"-oProxyCommand\" starts with a dash, so ssh would "
                       "take it for an option"}};

START_TEST(host_files_are_read_or_explained)
{
    char *text = xstrdup(host_files[_i][0]);
    hosts_t hosts = {0};
    problem_t problem;
    assert_text(hostfile_parse("f", text, &hosts, &problem) ? describe(&hosts)
                                                            : xstrdup(problem.text),
                host_files[_i][1]);
    hosts_clear(&hosts);
    free(text);
}
END_TEST

START_TEST(rank_files_must_be_whole)
{
    char good[] = "RANK 1 = b Slot = 1:0-2\r\nrank 0=a slot=3 # c\n", gap[] = "rank 1=a slot=0";
    job_spec_t spec = {0};
    problem_t problem;
    ck_assert(rankfile_parse("f", good, &spec, &problem) && spec.pin_count == 2);
    ck_assert(same_text(spec.pins[0].host, "a") && same_text(spec.pins[1].cores, "1:0-2"));
    job_spec_clear(&spec);
    ck_assert(!rankfile_parse("f", gap, &spec, &problem));
    ck_assert_contains(problem.text, "no line for rank 0");
    job_spec_clear(&spec);
}
END_TEST

START_TEST(slurm_counts_are_read)
{
    uint32_t *counts = slurm_parse_counts("5,1(x2),3", 4);
    ck_assert_mem_eq(counts, ((uint32_t[]){5, 1, 1, 3}), 16);
    free(counts);
    ck_assert(!slurm_parse_counts("2(x3)", 2) && !slurm_parse_counts("2", 2) &&
              !slurm_parse_counts("2(x", 1));
    hosts_t nodes = {0};
    slurm_parse_gpu_counts(
        "   NumNodes=3\n     Nodes=n[1-2] CPU_IDs=0-1 Mem=1 "
        "GRES=gpu:a100:2(IDX:0,3),gpu:t4:1(IDX:1)\n     Nodes=n3 CPU_IDs=0 GRES=\n",
        &nodes);
    assert_text(describe(&nodes), "n1:3/0 n2:3/0 n3:0/0");
}
END_TEST

/* The environment, the host file's gpus=, and what a rank with the last device is left with. */
static const char *const reservations[][3] = {
    {"CUDA_VISIBLE_DEVICES=GPU-a,GPU-b", "8", "CUDA_VISIBLE_DEVICES=GPU-b"},
    {"ROCR_VISIBLE_DEVICES=4,6,7 HIP_VISIBLE_DEVICES=0,1", NULL, "ROCR_VISIBLE_DEVICES=6"},
    {"HIP_VISIBLE_DEVICES=2,3", NULL, "HIP_VISIBLE_DEVICES=3"},
    {"CUDA_VISIBLE_DEVICES=2,3 ROCR_VISIBLE_DEVICES=2,3 GPU_DEVICE_ORDINAL=2,3", NULL,
     "CUDA_VISIBLE_DEVICES=3"},
    {"CUDA_VISIBLE_DEVICES=0,-1,2", NULL, "CUDA_VISIBLE_DEVICES=0"},
    {"", "3", "CUDA_VISIBLE_DEVICES=2 CUDA_DEVICE_ORDER=PCI_BUS_ID"},
    {"CUDA_VISIBLE_DEVICES=", "4", "CUDA_VISIBLE_DEVICES="}};

START_TEST(one_gpu_variable_is_narrowed)
{
    strv_t env = strv_split(reservations[_i][0], " ");
    gpus_t gpus = gpus_find(&env, reservations[_i][1], NULL);
    gpus_narrow(&gpus, gpus.count ? gpus.items[gpus.count - 1].id : "", &env);
    assert_text(strv_join(&env, " "), reservations[_i][2]);
    gpus_clear(&gpus);
    strv_clear(&env);
}
END_TEST

void add_hosts_tests(TCase *tests)
{
    tcase_add_loop_test(tests, host_files_are_read_or_explained, 0, COUNT_OF(host_files));
    tcase_add_test(tests, rank_files_must_be_whole);
    tcase_add_test(tests, slurm_counts_are_read);
    tcase_add_loop_test(tests, one_gpu_variable_is_narrowed, 0, COUNT_OF(reservations));
}
