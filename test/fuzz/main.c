/* One libFuzzer program for every decoder and parser. FUZZ_TARGET names the one to run, and
 * FUZZ_SEED a file to write its valid input to first. With no target, the names are listed. */
#include "opal/util/log.h"
#include "opal/util/text.h"
#include "orte/runtime/params.h"
#include "test/fuzz/targets.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const target_t *target;

static void keep_quiet(void *context, const char *line)
{
}

static void look_through(const target_t *targets, const char *wanted)
{
    for (; targets->name; targets++) {
        if (!wanted)
            puts(targets->name);
        else if (same_text(wanted, targets->name))
            target = targets;
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    look_through(decoders, getenv("FUZZ_TARGET"));
    look_through(parsers, getenv("FUZZ_TARGET"));
    if (!target)
        exit(getenv("FUZZ_TARGET") != NULL);
    log_set_sink(keep_quiet, NULL);
    runtime_declare_params();
    FILE *file = target->seed && getenv("FUZZ_SEED") ? fopen(getenv("FUZZ_SEED"), "w") : NULL;
    if (file) {
        packer_t out = {0};
        target->seed(&out);
        fwrite(out.bytes->data, 1, out.bytes->size, file);
        fclose(file);
        bytes_unref(out.bytes);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bytes_t *bytes = bytes_copy(data, size);
    char *text = xstrndup((const char *) data, size);
    if (target->decode)
        target->decode(&(unpacker_t){.rest = span_of(bytes)});
    else
        target->parse(text);
    free(text);
    bytes_unref(bytes);
    return 0;
}
