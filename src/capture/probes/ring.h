/* One of the kernel's ring buffers, from the reader's side. */
#pragma once

#include <stddef.h>

typedef void ring_callback(const void *record, size_t size, void *context);

struct ring;

/* Sets errno and gives NULL on failure. The ring keeps a descriptor of its own. */
struct ring *ring_open(int map, ring_callback *take, void *context);
void ring_close(struct ring *ring);
/* For edge-triggered epoll, to which it reports the probes' wake-ups. */
int ring_descriptor(const struct ring *ring);
/* Passes on every record that was begun before now, and returns even if more keep coming. */
void ring_drain(struct ring *ring);
