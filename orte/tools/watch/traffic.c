#include "orte/tools/watch/traffic.h"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/idset.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"

enum { ESTABLISHED = 1 << 1 };

static uint64_t read_counter(const char *text, const char *label)
{
    const char *line = text ? strstr(text, label) : NULL;
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

static void add_sockets(idset_t *inodes, pid_t pid)
{
    strv_t links = find_files(xasprintf("/proc/%d/fd/*", pid));
    for (size_t i = 0; i < links.count; i++) {
        char target[32] = "";
        if (readlink(links.items[i], target, sizeof target - 1) > 0 &&
            after_prefix(target, "socket:["))
            idset_add(inodes, (uint32_t) read_counter(target, "["));
    }
    strv_clear(&links);
}

static uint64_t bytes_of_socket(struct nlmsghdr *message, const idset_t *inodes)
{
    struct inet_diag_msg *socket = NLMSG_DATA(message);
    int left = (int) message->nlmsg_len - (int) NLMSG_LENGTH(sizeof *socket);
    if (left < 0 || !ids_find(inodes->items, inodes->count, socket->idiag_inode))
        return 0;
    struct tcp_info info = {0};
    for (struct rtattr *part = (struct rtattr *) (socket + 1); RTA_OK(part, left);
         part = RTA_NEXT(part, left))
        if (part->rta_type == INET_DIAG_INFO)
            memcpy(&info, RTA_DATA(part), MIN(RTA_PAYLOAD(part), sizeof info));
    return info.tcpi_bytes_acked + info.tcpi_bytes_received;
}

/* /proc/PID/io leaves out what send and recv have moved. */
static uint64_t count_tcp_bytes(uint8_t family, const idset_t *inodes)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {.header = {.nlmsg_len = sizeof request,
                            .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                            .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
                 .body = {.sdiag_family = family,
                          .sdiag_protocol = IPPROTO_TCP,
                          .idiag_ext = 1 << (INET_DIAG_INFO - 1),
                          .idiag_states = ESTABLISHED}};
    static _Alignas(struct nlmsghdr) char reply[32 << 10];
    int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    uint64_t bytes = 0;
    bool has_more = send(fd, &request, sizeof request, 0) == sizeof request;
    for (ssize_t left; has_more && (left = recv(fd, reply, sizeof reply, 0)) > 0;)
        for (struct nlmsghdr *message = (struct nlmsghdr *) reply;
             has_more && NLMSG_OK(message, (size_t) left); message = NLMSG_NEXT(message, left))
            if ((has_more = message->nlmsg_type == SOCK_DIAG_BY_FAMILY))
                bytes += bytes_of_socket(message, inodes);
    fd_close(&fd);
    return bytes;
}

traffic_t traffic_measure(const pid_t *pids, size_t count)
{
    traffic_t traffic = {0};
    idset_t inodes = {0};
    for (size_t i = 0; i < count; i++) {
        char *counters = proc_file_read(pids[i], "io", NULL);
        traffic.written += read_counter(counters, "wchar:");
        traffic.moved += read_counter(counters, "rchar:");
        free(counters);
        add_sockets(&inodes, pids[i]);
    }
    idset_sort(&inodes);
    if (inodes.count > 0)
        traffic.moved += count_tcp_bytes(AF_INET, &inodes) + count_tcp_bytes(AF_INET6, &inodes);
    idset_clear(&inodes);
    return traffic;
}
