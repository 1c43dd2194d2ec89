#include "orte/hardware/gpus.h"

#include <strings.h>

#include "opal/util/text.h"
#include "orte/hardware/gpu_cards.h"

const char *const gpu_variables[] = {[GPUS_ROCR] = "ROCR_VISIBLE_DEVICES",
                                     [GPUS_HIP] = "HIP_VISIBLE_DEVICES",
                                     [GPUS_CUDA] = "CUDA_VISIBLE_DEVICES",
                                     [GPUS_ZE] = "ZE_AFFINITY_MASK",
                                     NULL};

static void add(gpus_t *gpus, const char *id, hwloc_const_cpuset_t nearby)
{
    *APPEND(gpus->items, gpus->count) = (gpu_t){
        .id = xstrdup(id), .nearby = nearby ? hwloc_bitmap_dup(nearby) : NULL, .uuid = NULL};
}

void gpus_clear(gpus_t *gpus)
{
    for (size_t i = 0; i < gpus->count; i++) {
        free(gpus->items[i].id);
        free(gpus->items[i].uuid);
        hwloc_bitmap_free(gpus->items[i].nearby);
    }
    free(gpus->items);
    *gpus = (gpus_t){0};
}

/* Like the drivers, this stops at an entry that names no device. Slurm writes NoDevFiles. */
static strv_t parse_ids(const char *text)
{
    strv_t words = strv_split(text ? text : "", ", "), ids = {0};
    for (size_t i = 0; i < words.count && ids.count < MAX_GPUS; i++) {
        if (words.items[i][0] == '-' || same_text(words.items[i], "NoDevFiles"))
            break;
        if (!strv_contains(&ids, words.items[i]))
            strv_add(&ids, words.items[i]);
    }
    strv_clear(&words);
    return ids;
}

/* What is left of ROCr's list after `inner`. Schedulers often write the same devices into both
 * lists, and that is taken as they mean it. */
static strv_t compose(const char *outer_text, const char *inner_text)
{
    strv_t outer = parse_ids(outer_text);
    if (!inner_text || same_text(inner_text, outer_text))
        return outer;
    strv_t inner = parse_ids(inner_text), ids = {0};
    uint32_t index;
    for (size_t i = 0; i < inner.count; i++) {
        if (outer.count > 0 && parse_count(inner.items[i], 0, (uint32_t) outer.count - 1, &index))
            strv_add(&ids, outer.items[index]);
        else if (strv_contains(&outer, inner.items[i]))
            strv_add(&ids, inner.items[i]);
    }
    strv_clear(&inner);
    strv_clear(&outer);
    return ids;
}

/* Returns the variable to narrow, or NULL if nothing is reserved. */
static const char *read_reservation(const strv_t *env, const gpus_t *found, strv_t *ids)
{
    const char *rocr = env_get(env, gpu_variables[GPUS_ROCR]);
    const char *hip = env_get(env, gpu_variables[GPUS_HIP]);
    const char *cuda = env_get(env, gpu_variables[GPUS_CUDA]);
    const char *ze = env_get(env, gpu_variables[GPUS_ZE]);
    if (ze && *ze &&
        (found->variable == gpu_variables[GPUS_ZE] ||
         (!rocr && !hip && !cuda && found->count == 0))) {
        *ids = parse_ids(ze);
        return gpu_variables[GPUS_ZE];
    }
    bool is_amd = found->variable == gpu_variables[GPUS_ROCR];
    /* With no hardware to go by, CUDA's variable is the one that both vendors' runtimes read. */
    bool use_cuda = cuda && (found->count > 0 ? !is_amd || (!rocr && !hip)
                             : rocr           ? same_text(cuda, rocr)
                                              : !hip || same_text(cuda, hip));
    if (!use_cuda && !rocr && !hip)
        return NULL;
    *ids = use_cuda ? parse_ids(cuda) : rocr ? compose(rocr, hip ? hip : cuda) : parse_ids(hip);
    return gpu_variables[use_cuda ? GPUS_CUDA : rocr ? GPUS_ROCR : GPUS_HIP];
}

static strv_t read_listed(const char *listed)
{
    uint32_t count;
    if (!parse_count(listed, 0, MAX_GPUS, &count))
        return parse_ids(listed);
    strv_t ids = {0};
    for (uint32_t i = 0; i < count; i++)
        strv_addf(&ids, "%u", i);
    return ids;
}

/* An id is an index, perhaps with a tile as in 0.1, or the start of a UUID. */
static hwloc_const_cpuset_t locate(const gpus_t *found, const char *id)
{
    char *end;
    size_t index = strtoul(id, &end, 10);
    if (end > id && (!*end || *end == '.'))
        return index < found->count ? found->items[index].nearby : NULL;
    id = after_prefix(id, "MIG-GPU-") ? id + strlen("MIG-") : id;
    for (size_t i = 0; i < found->count; i++)
        if (found->items[i].uuid && strncasecmp(found->items[i].uuid, id, strcspn(id, "/")) == 0)
            return found->items[i].nearby;
    return NULL;
}

gpus_t gpus_find(const strv_t *env, const char *listed, hwloc_topology_t hwloc)
{
    gpu_variable_t vendors;
    gpus_t found = gpu_cards_discover(hwloc, &vendors);
    found.variable = gpu_variables[vendors];
    strv_t ids = {0};
    const char *variable = read_reservation(env, &found, &ids);
    if (!variable && !listed)
        return found;
    if (!variable)
        ids = read_listed(listed);
    gpus_t gpus = {.variable = variable ? variable : found.variable, .reserved = variable != NULL};
    for (size_t i = 0; i < ids.count; i++)
        add(&gpus, ids.items[i], locate(&found, ids.items[i]));
    strv_clear(&ids);
    gpus_clear(&found);
    return gpus;
}

void gpus_narrow(const gpus_t *gpus, const char *ids, strv_t *env)
{
    const char *own = gpus->variable ? gpus->variable : gpu_variables[GPUS_CUDA],
               *ze = env_get(env, gpu_variables[GPUS_ZE]), *list = env_get(env, own);
    if (ze && list && same_text(ze, list)) /* a scheduler that does not know the vendor sets both */
        env_set(env, gpu_variables[GPUS_ZE], ids);
    for (size_t i = 0; i < GPUS_ZE; i++)
        env_unset(env, gpu_variables[i]);
    env_unset(env,
              "GPU_DEVICE_ORDINAL"); /* one more list that indexes into ROCr's; Slurm sets it */
    env_set(env, own, ids);
    if (!gpus->reserved && gpus->variable == gpu_variables[GPUS_CUDA])
        env_set(env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    if (!gpus->reserved && gpus->variable == gpu_variables[GPUS_ZE]) {
        env_set(env, "ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1");
        env_default(env, "ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE"); /* so that it counts cards */
    }
}

void gpus_pack(packer_t *out, const gpus_t *gpus)
{
    pack_u32(out, (uint32_t) gpus->count);
    for (size_t i = 0; i < gpus->count; i++) {
        char *nearby = cpuset_to_text(gpus->items[i].nearby);
        pack_text(out, gpus->items[i].id);
        pack_text(out, nearby);
        free(nearby);
    }
}

gpus_t gpus_unpack(unpacker_t *in)
{
    gpus_t gpus = {0};
    for (uint32_t count = unpack_below(in, MAX_GPUS + 1); count > 0 && !in->failed; count--) {
        const char *id = unpack_text(in);
        hwloc_cpuset_t nearby = cpuset_from_text(unpack_text(in));
        add(&gpus, id, nearby);
        hwloc_bitmap_free(nearby);
    }
    return gpus;
}
