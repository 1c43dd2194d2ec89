/* hwloc brings libm and libudev with it, and a job that binds no rank needs none of the three. */
#include "opal/sys/on_demand.h"
#include "orte/hardware/topology.h"

_Static_assert(HWLOC_VERSION_MAJOR == 2, "another major version has another soname");

/* clang-format off */
#define FUNCTIONS(ROW) \
    ROW(hwloc_bitmap_t, hwloc_bitmap_alloc, (void), ()) \
    ROW(hwloc_bitmap_t, hwloc_bitmap_alloc_full, (void), ()) \
    ROW(int, hwloc_bitmap_and, \
        (hwloc_bitmap_t to, hwloc_const_bitmap_t a, hwloc_const_bitmap_t b), (to, a, b)) \
    ROW(int, hwloc_bitmap_andnot, \
        (hwloc_bitmap_t to, hwloc_const_bitmap_t a, hwloc_const_bitmap_t b), (to, a, b)) \
    ROW(int, hwloc_bitmap_copy, (hwloc_bitmap_t to, hwloc_const_bitmap_t from), (to, from)) \
    ROW(hwloc_bitmap_t, hwloc_bitmap_dup, (hwloc_const_bitmap_t set), (set)) \
    ROW(void, hwloc_bitmap_fill, (hwloc_bitmap_t set), (set)) \
    ROW(int, hwloc_bitmap_first, (hwloc_const_bitmap_t set), (set)) \
    ROW(void, hwloc_bitmap_free, (hwloc_bitmap_t set), (set)) \
    ROW(int, hwloc_bitmap_intersects, (hwloc_const_bitmap_t a, hwloc_const_bitmap_t b), (a, b)) \
    ROW(int, hwloc_bitmap_isequal, (hwloc_const_bitmap_t a, hwloc_const_bitmap_t b), (a, b)) \
    ROW(int, hwloc_bitmap_isincluded, (hwloc_const_bitmap_t part, hwloc_const_bitmap_t whole), \
        (part, whole)) \
    ROW(int, hwloc_bitmap_isset, (hwloc_const_bitmap_t set, unsigned id), (set, id)) \
    ROW(int, hwloc_bitmap_iszero, (hwloc_const_bitmap_t set), (set)) \
    ROW(int, hwloc_bitmap_last, (hwloc_const_bitmap_t set), (set)) \
    ROW(int, hwloc_bitmap_list_asprintf, (char **text, hwloc_const_bitmap_t set), (text, set)) \
    ROW(int, hwloc_bitmap_next, (hwloc_const_bitmap_t set, int prev), (set, prev)) \
    ROW(int, hwloc_bitmap_nr_ulongs, (hwloc_const_bitmap_t set), (set)) \
    ROW(int, hwloc_bitmap_only, (hwloc_bitmap_t set, unsigned id), (set, id)) \
    ROW(int, hwloc_bitmap_or, \
        (hwloc_bitmap_t to, hwloc_const_bitmap_t a, hwloc_const_bitmap_t b), (to, a, b)) \
    ROW(int, hwloc_bitmap_set, (hwloc_bitmap_t set, unsigned id), (set, id)) \
    ROW(int, hwloc_bitmap_set_range, (hwloc_bitmap_t set, unsigned begin, int end), \
        (set, begin, end)) \
    ROW(int, hwloc_bitmap_taskset_sscanf, (hwloc_bitmap_t set, const char *string), (set, string)) \
    ROW(int, hwloc_bitmap_to_ulongs, \
        (hwloc_const_bitmap_t set, unsigned nr, unsigned long *masks), (set, nr, masks)) \
    ROW(int, hwloc_bitmap_weight, (hwloc_const_bitmap_t set), (set)) \
    ROW(void, hwloc_bitmap_zero, (hwloc_bitmap_t set), (set)) \
    ROW(void, hwloc_free_xmlbuffer, (hwloc_topology_t topology, char *xmlbuffer), \
        (topology, xmlbuffer)) \
    ROW(int, hwloc_get_cpubind, (hwloc_topology_t topology, hwloc_cpuset_t set, int flags), \
        (topology, set, flags)) \
    ROW(hwloc_obj_t, hwloc_get_obj_by_depth, \
        (hwloc_topology_t topology, int depth, unsigned idx), (topology, depth, idx)) \
    ROW(int, hwloc_get_type_depth, (hwloc_topology_t topology, hwloc_obj_type_t type), \
        (topology, type)) \
    ROW(void, hwloc_topology_destroy, (hwloc_topology_t topology), (topology)) \
    ROW(int, hwloc_topology_dup, (hwloc_topology_t *to, hwloc_topology_t from), (to, from)) \
    ROW(int, hwloc_topology_export_xml, \
        (hwloc_topology_t topology, const char *xmlpath, unsigned long flags), \
        (topology, xmlpath, flags)) \
    ROW(int, hwloc_topology_export_xmlbuffer, \
        (hwloc_topology_t topology, char **xmlbuffer, int *buflen, unsigned long flags), \
        (topology, xmlbuffer, buflen, flags)) \
    ROW(hwloc_const_nodeset_t, hwloc_topology_get_topology_nodeset, (hwloc_topology_t topology), \
        (topology)) \
    ROW(int, hwloc_topology_init, (hwloc_topology_t *topology), (topology)) \
    ROW(int, hwloc_topology_is_thissystem, (hwloc_topology_t topology), (topology)) \
    ROW(int, hwloc_topology_load, (hwloc_topology_t topology), (topology)) \
    ROW(int, hwloc_topology_restrict, \
        (hwloc_topology_t topology, hwloc_const_bitmap_t set, unsigned long flags), \
        (topology, set, flags)) \
    ROW(int, hwloc_topology_set_components, \
        (hwloc_topology_t topology, unsigned long flags, const char *name), \
        (topology, flags, name)) \
    ROW(int, hwloc_topology_set_io_types_filter, \
        (hwloc_topology_t topology, enum hwloc_type_filter_e filter), (topology, filter)) \
    ROW(int, hwloc_topology_set_synthetic, (hwloc_topology_t topology, const char *description), \
        (topology, description)) \
    ROW(int, hwloc_topology_set_xml, (hwloc_topology_t topology, const char *xmlpath), \
        (topology, xmlpath)) \
    ROW(int, hwloc_topology_set_xmlbuffer, \
        (hwloc_topology_t topology, const char *buffer, int size), (topology, buffer, size))
/* clang-format on */

ON_DEMAND(hardware_load_hwloc, "libhwloc.so.15", FUNCTIONS)
