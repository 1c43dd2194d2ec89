#include "orte/hardware/gpus.h"

#include <glob.h>
#include <unistd.h>

#include "opal/util/files.h"
#include "opal/util/text.h"

enum { NVIDIA = 0x10de, AMD = 0x1002 };
enum { CLASS_DISPLAY = 0x03, CLASS_ACCELERATOR = 0x12 };
enum { ROCR, HIP, CUDA };

const char *const gpu_variables[] = {[ROCR] = "ROCR_VISIBLE_DEVICES",
                                     [HIP] = "HIP_VISIBLE_DEVICES",
                                     [CUDA] = "CUDA_VISIBLE_DEVICES",
                                     NULL};

static void add(gpus_t *gpus, const char *id, hwloc_const_cpuset_t nearby)
{
    *APPEND(gpus->items, gpus->count) =
        (gpu_t){xstrdup(id), nearby ? hwloc_bitmap_dup(nearby) : NULL};
}

void gpus_clear(gpus_t *gpus)
{
    for (size_t i = 0; i < gpus->count; i++) {
        free(gpus->items[i].id);
        hwloc_bitmap_free(gpus->items[i].nearby);
    }
    free(gpus->items);
    *gpus = (gpus_t){0};
}

static char *nvidia_device_file(const struct hwloc_pcidev_attr_s *pci)
{
    char *path = xasprintf("/proc/driver/nvidia/gpus/%04x:%02x:%02x.%x/information",
                           (unsigned) pci->domain, pci->bus, pci->dev, pci->func);
    char *information = file_read(path, NULL);
    const char *minor = information ? strstr(information, "Device Minor:") : NULL;
    char *device =
        minor ? xasprintf("/dev/nvidia%ld", strtol(strchr(minor, ':') + 1, NULL, 10)) : NULL;
    free(information);
    free(path);
    return device;
}

static char *amd_device_file(const struct hwloc_pcidev_attr_s *pci)
{
    char *pattern = xasprintf("/sys/bus/pci/devices/%04x:%02x:%02x.%x/drm/renderD*",
                              (unsigned) pci->domain, pci->bus, pci->dev, pci->func);
    glob_t found = {0};
    char *device = glob(pattern, 0, NULL, &found) == 0
                       ? xasprintf("/dev/dri/%s", basename(found.gl_pathv[0]))
                       : NULL;
    globfree(&found);
    free(pattern);
    return device;
}

/* A container or a cgroup sees every card on the bus, but CUDA and ROCr count only those that they
 * may open. */
static bool is_withheld(const struct hwloc_pcidev_attr_s *pci)
{
    char *device = pci->vendor_id == AMD ? amd_device_file(pci) : nvidia_device_file(pci);
    bool withheld = device && access(device, R_OK) != 0;
    free(device);
    return withheld;
}

static uint64_t bus_address(const void *device)
{
    const struct hwloc_pcidev_attr_s *pci = &(*(const hwloc_obj_t *) device)->attr->pcidev;
    return (uint64_t) pci->domain << 24 | (uint64_t) pci->bus << 16 | (uint64_t) pci->dev << 8 |
           pci->func;
}

static int in_pci_order(const void *a, const void *b)
{
    return (bus_address(a) > bus_address(b)) - (bus_address(a) < bus_address(b));
}

static gpus_t discover_vendor(hwloc_topology_t hwloc, unsigned vendor)
{
    hwloc_obj_t *devices = NULL;
    size_t count = 0;
    for (hwloc_obj_t device = NULL; hwloc && (device = hwloc_get_next_pcidev(hwloc, device));) {
        const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
        unsigned class = pci->class_id >> 8;
        if (pci->vendor_id == vendor && (class == CLASS_DISPLAY || class == CLASS_ACCELERATOR) &&
            !(hwloc_topology_is_thissystem(hwloc) && is_withheld(pci)))
            *APPEND(devices, count) = device;
    }
    if (count > 0)
        qsort(devices, count, sizeof *devices, in_pci_order);
    gpus_t gpus = {.variable = gpu_variables[vendor == AMD ? ROCR : CUDA]};
    for (size_t i = 0; i < count; i++) {
        char id[24];
        snprintf(id, sizeof id, "%zu", i);
        add(&gpus, id, hwloc_get_non_io_ancestor_obj(hwloc, devices[i])->cpuset);
    }
    free(devices);
    return gpus;
}

static gpus_t discover(hwloc_topology_t hwloc)
{
    gpus_t nvidia = discover_vendor(hwloc, NVIDIA);
    if (nvidia.count > 0)
        return nvidia;
    gpus_t amd = discover_vendor(hwloc, AMD);
    return amd.count > 0 ? amd : nvidia;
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
    const char *rocr = env_get(env, gpu_variables[ROCR]);
    const char *hip = env_get(env, gpu_variables[HIP]);
    const char *cuda = env_get(env, gpu_variables[CUDA]);
    bool is_amd = found->variable == gpu_variables[ROCR];
    /* With no hardware to go by, CUDA's variable is the one that both vendors' runtimes read. */
    bool use_cuda = cuda && (found->count > 0 ? !is_amd || (!rocr && !hip)
                             : rocr           ? same_text(cuda, rocr)
                                              : !hip || same_text(cuda, hip));
    if (!use_cuda && !rocr && !hip)
        return NULL;
    *ids = use_cuda ? parse_ids(cuda) : rocr ? compose(rocr, hip ? hip : cuda) : parse_ids(hip);
    return gpu_variables[use_cuda ? CUDA : rocr ? ROCR : HIP];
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

gpus_t gpus_find(const strv_t *env, const char *listed, hwloc_topology_t hwloc)
{
    gpus_t found = discover(hwloc);
    strv_t ids = {0};
    const char *variable = read_reservation(env, &found, &ids);
    if (!variable && !listed)
        return found;
    if (!variable)
        ids = read_listed(listed);
    gpus_t gpus = {.variable = variable ? variable : found.variable, .reserved = variable != NULL};
    for (size_t i = 0; i < ids.count; i++) {
        uint32_t index;
        bool located =
            found.count > 0 && parse_count(ids.items[i], 0, (uint32_t) found.count - 1, &index);
        add(&gpus, ids.items[i], located ? found.items[index].nearby : NULL);
    }
    strv_clear(&ids);
    gpus_clear(&found);
    return gpus;
}

void gpus_narrow(const gpus_t *gpus, const char *ids, strv_t *env)
{
    for (size_t i = 0; gpu_variables[i]; i++)
        env_unset(env, gpu_variables[i]);
    env_unset(env,
              "GPU_DEVICE_ORDINAL"); /* one more list that indexes into ROCr's; Slurm sets it */
    env_set(env, gpus->variable ? gpus->variable : gpu_variables[CUDA], ids);
    if (!gpus->reserved && gpus->variable == gpu_variables[CUDA])
        env_set(env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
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
