/* What component.c and others.c send each other: a size, and that many bytes. */
#pragma once

#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "opal/util/wire.h"

static inline void send_all(int fd, const uint8_t *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, data + done, size - done);
        if (count < 0 && errno != EINTR)
            err(1, "cannot send blocks");
        done += count < 0 ? 0 : (size_t) count;
    }
}

static inline void receive_all(int fd, uint8_t *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read(fd, data + done, size - done);
        if (count == 0 || (count < 0 && errno != EINTR))
            errx(1, "the blocks did not all arrive");
        done += count < 0 ? 0 : (size_t) count;
    }
}

static inline void send_sized(int fd, span_t message)
{
    send_all(fd, (const uint8_t *) &message.size, sizeof message.size);
    send_all(fd, message.data, message.size);
}

static inline bytes_t *receive_sized(int fd)
{
    size_t size;
    receive_all(fd, (uint8_t *) &size, sizeof size);
    bytes_t *message = bytes_create(size);
    receive_all(fd, message->data, size);
    return message;
}
