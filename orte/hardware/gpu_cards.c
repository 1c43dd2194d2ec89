#include "orte/hardware/gpu_cards.h"

#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"

#define NVIDIA_FOLDER "/proc/driver/nvidia/gpus"
#define PCI_FORMAT "%04x:%02x:%02x.%x"
#define PCI_FIELDS(pci) (unsigned) (pci)->domain, (pci)->bus, (pci)->dev, (pci)->func

enum { NVIDIA = 0x10de, AMD = 0x1002, INTEL = 0x8086 };
enum { CLASS_DISPLAY = 0x03, CLASS_ACCELERATOR = 0x12 };

/* Takes the UUID, which may be NULL. */
static void add(gpus_t *gpus, hwloc_topology_t hwloc, hwloc_obj_t card, char *uuid)
{
    gpu_t gpu = {.id = xasprintf("%zu", gpus->count),
                 .nearby = hwloc_bitmap_dup(hwloc_get_non_io_ancestor_obj(hwloc, card)->cpuset),
                 .uuid = uuid};
    *APPEND(gpus->items, gpus->count) = gpu;
}

/* What follows a key at the start of a line, or "". */
static const char *field_of(const char *text, const char *key)
{
    for (const char *at = text; at && (at = strstr(at, key)); at++)
        if (at == text || at[-1] == '\n')
            return at + strlen(key) + strspn(at + strlen(key), " \t");
    return "";
}

static uint64_t number_of(const char *text, const char *key)
{
    return strtoull(field_of(text, key), NULL, 10);
}

static bool may_open(const char *prefix, uint64_t minor)
{
    char *path = xasprintf("%s%ju", prefix, (uintmax_t) minor);
    bool may = access(path, R_OK) == 0;
    free(path);
    return may;
}

/* A container sees every card on the bus, but only its own in the driver's folder. A cgroup sees
 * all there too, and cannot open them. False if there is no driver to ask. */
static bool ask_nvidia_driver(gpus_t *gpus, hwloc_topology_t hwloc, hwloc_obj_t card)
{
    char *path = xasprintf(NVIDIA_FOLDER "/" PCI_FORMAT "/information",
                           PCI_FIELDS(&card->attr->pcidev)),
         *text = file_read(path, NULL);
    const char *uuid = field_of(text, "GPU UUID:");
    if (text && (!*field_of(text, "Device Minor:") ||
                 may_open("/dev/nvidia", number_of(text, "Device Minor:"))))
        add(gpus, hwloc, card, xstrndup(uuid, strcspn(uuid, " \n")));
    free(text);
    free(path);
    return access(NVIDIA_FOLDER, F_OK) == 0;
}

/* The driver has a node for each partition of a card, with the partition's number in the place of
 * the PCI function. False if it has none for this card. */
static bool ask_amd_driver(gpus_t *gpus, hwloc_topology_t hwloc, hwloc_obj_t card)
{
    const struct hwloc_pcidev_attr_s *pci = &card->attr->pcidev;
    strv_t nodes = find_files(xstrdup("/sys/class/kfd/kfd/topology/nodes/*/properties"));
    bool is_known = false;
    for (size_t i = 0; i < nodes.count && pci->func == 0; i++) {
        char *text = file_read(nodes.items[i], NULL);
        bool is_of_card =
            number_of(text, "simd_count ") > 0 && number_of(text, "domain ") == pci->domain &&
            number_of(text, "location_id ") >> 3 == (uint64_t) (pci->bus << 5 | pci->dev);
        if (is_of_card && may_open("/dev/dri/renderD", number_of(text, "drm_render_minor ")))
            add(gpus, hwloc, card,
                xasprintf("GPU-%016jx", (uintmax_t) number_of(text, "unique_id ")));
        is_known |= is_of_card;
        free(text);
    }
    strv_clear(&nodes);
    return is_known;
}

static bool has_closed_render_node(hwloc_obj_t card)
{
    strv_t nodes = find_files(xasprintf("/sys/bus/pci/devices/" PCI_FORMAT "/drm/renderD*",
                                        PCI_FIELDS(&card->attr->pcidev)));
    bool is_closed = nodes.count > 0 &&
                     !may_open("/dev/dri/renderD", number_of(basename(nodes.items[0]), "renderD"));
    strv_clear(&nodes);
    return is_closed;
}

/* hwloc has a child for each device, if it was built with the vendor's management library. */
static void add_as_described(gpus_t *gpus, hwloc_topology_t hwloc, hwloc_obj_t card)
{
    size_t before = gpus->count;
    for (hwloc_obj_t child = card->io_first_child; child; child = child->next_sibling) {
        const char *nvidia = hwloc_obj_get_info_by_name(child, "NVIDIAUUID"),
                   *amd = hwloc_obj_get_info_by_name(child, "AMDUUID");
        if (child->name && (after_prefix(child->name, "rsmi") || after_prefix(child->name, "nvml")))
            add(gpus, hwloc, card,
                nvidia ? xstrdup(nvidia)
                : amd  ? xasprintf("GPU-%s", amd)
                       : NULL);
    }
    if (gpus->count == before)
        add(gpus, hwloc, card, NULL);
}

static void add_card(gpus_t *gpus, hwloc_topology_t hwloc, hwloc_obj_t card)
{
    unsigned vendor = card->attr->pcidev.vendor_id;
    bool is_settled = hwloc_topology_is_thissystem(hwloc) &&
                      (vendor == NVIDIA ? ask_nvidia_driver(gpus, hwloc, card)
                                        : (vendor == AMD && ask_amd_driver(gpus, hwloc, card)) ||
                                              has_closed_render_node(card));
    if (!is_settled)
        add_as_described(gpus, hwloc, card);
}

/* Intel's accelerators are no GPUs, and its graphics on bus 0 is the processor's own. */
static bool is_gpu_of(const struct hwloc_pcidev_attr_s *pci, unsigned vendor)
{
    unsigned class = pci->class_id >> 8;
    if (pci->vendor_id != vendor)
        return false;
    return vendor == INTEL ? class == CLASS_DISPLAY && pci->bus > 0
                           : class == CLASS_DISPLAY || class == CLASS_ACCELERATOR;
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
    hwloc_obj_t *cards = NULL;
    size_t count = 0;
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(hwloc, device));)
        if (is_gpu_of(&device->attr->pcidev, vendor))
            *APPEND(cards, count) = device;
    if (count > 0)
        qsort(cards, count, sizeof *cards, in_pci_order);
    gpus_t gpus = {0};
    for (size_t i = 0; i < count; i++)
        add_card(&gpus, hwloc, cards[i]);
    free(cards);
    return gpus;
}

gpus_t gpu_cards_discover(hwloc_topology_t hwloc, gpu_variable_t *variable)
{
    static const struct {
        unsigned id;
        gpu_variable_t variable;
    } vendors[] = {{NVIDIA, GPUS_CUDA}, {AMD, GPUS_ROCR}, {INTEL, GPUS_ZE}};
    for (size_t i = 0; hwloc && i < COUNT_OF(vendors); i++) {
        gpus_t gpus = discover_vendor(hwloc, vendors[i].id);
        *variable = vendors[i].variable;
        if (gpus.count > 0)
            return gpus;
    }
    *variable = GPUS_CUDA;
    return (gpus_t){0};
}
