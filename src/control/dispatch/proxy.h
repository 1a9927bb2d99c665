/* The HTTP proxy. It has its own thread, so that reading and writing cgroups never delays it. */
#pragma once

#include "control/dispatch/routes.h"

struct proxy;

struct proxy *proxy_start(struct routes *routes, struct error *error);
/* Refuses new requests, and returns once all accepted ones have been answered. */
void proxy_stop(struct proxy *proxy);
