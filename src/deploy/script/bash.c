#include "deploy/script/bash.h"

#include "base/embed.h"

#define PART(name) EMBED(bash_##name, EMBEDDED_FILE("deploy/script/bash/" #name ".bash"))

/* Each is the text of one file in bash/. */
PART(inputs);
PART(downloads);
PART(outputs);
PART(uploads);
PART(outputs_in_place);
PART(first_failure);
PART(as_in_batch);
PART(writable);
PART(separate_ranks);
