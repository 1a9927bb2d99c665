/* Serves the requests of a client. Nothing in a request is trusted, and none names a path. */
#pragma once

#include "service/daemon/state.h"

void client_serve(struct client *client);
