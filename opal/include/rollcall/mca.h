/* What every Rollcall component says about itself.
 *
 * A component is a file named mca_FRAMEWORK_NAME.so with one descriptor and one module:
 *
 *     ROLLCALL_DESCRIPTOR = {ROLLCALL_COMPONENT("grpcomm", "ring"), .priority = 10};
 *     ROLLCALL_MODULE(rollcall_grpcomm_module_t) = {.allgather = {start, receive}};
 *
 * The descriptor holds no pointers and has a section of its own, so Rollcall reads it from the
 * file. The file is loaded, and its code run, only once the component has been chosen. It is
 * never unloaded, both objects stay the component's, and one thread makes all calls into it.
 */
#ifndef ROLLCALL_MCA_H
#define ROLLCALL_MCA_H

#include <stdbool.h>
#include <stdint.h>

/* A component that was built for another version is refused. */
#define ROLLCALL_ABI_VERSION 2
#define ROLLCALL_NAME_SIZE 32
#define ROLLCALL_MAX_PARAMS 10

typedef enum {
    ROLLCALL_TEXT,
    ROLLCALL_BOOL,
    ROLLCALL_INT,     /* a whole number from `min` to `max` */
    ROLLCALL_SECONDS, /* a duration, which may have a fraction */
    ROLLCALL_OPTIONS, /* text that adds up: the values from all sources, joined by blanks */
} rollcall_param_type_t;

typedef struct {
    char name[48]; /* in a descriptor, "radix" makes the parameter FRAMEWORK_NAME_radix */
    uint32_t type; /* a rollcall_param_type_t */
    char default_value[28];
    int64_t min, max;
    char description[256];
} rollcall_param_t;

/* A parameter's value. */
typedef struct {
    const char *text;
    int64_t integer; /* of an int or a bool */
    double seconds;
    bool is_set; /* by the user, even if to its default */
} rollcall_value_t;

typedef struct {
    uint32_t abi_version;
    char framework[ROLLCALL_NAME_SIZE];
    char name[ROLLCALL_NAME_SIZE];
    int32_t priority; /* of the components that may be used, the highest is tried first */
    bool enabled;     /* whether it may be used without being named */
    char description[128];
    rollcall_param_t params[ROLLCALL_MAX_PARAMS];
} rollcall_descriptor_t;

#define ROLLCALL_COMPONENT(framework_name, component_name)                                         \
    .abi_version = ROLLCALL_ABI_VERSION, .framework = {framework_name}, .name = {component_name}

#define ROLLCALL_DESCRIPTOR                                                                        \
    __attribute__((used, section(".rollcall"), visibility("default")))                             \
    const rollcall_descriptor_t rollcall_descriptor

#define ROLLCALL_MODULE(type) __attribute__((visibility("default"))) const type rollcall_module

#endif
