/*
 * Loads an object's programs on several threads, since the kernel's verifier takes most of whorl's
 * start-up time. libbpf relocates them, but would load them one by one, and all or none.
 */
#pragma once

#include <bpf/libbpf.h>

#include "capture/probes/kernel_types.h"

struct verifier;

/* `types`, and the object whose programs it gets, must outlive it. */
struct verifier *verifier_start(const struct kernel_types *types);
/* Closes the programs that nobody took. It may be NULL. */
void verifier_stop(struct verifier *verifier);

/*
 * While diverted, an object that is opened and loaded gives its programs to the verifier, and keeps
 * empty ones. NULL ends that. Only one verifier at a time may divert.
 */
void verifier_divert(struct verifier *verifier);
/* Call it before loading the object. The program is loaded after all that are not postponed. */
void verifier_postpone(struct verifier *verifier, const char *name);
/* Waits for the program, and returns its descriptor or a negative errno. The caller owns it. */
int verifier_take(struct verifier *verifier, const char *name);
